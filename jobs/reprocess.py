"""spark-submit jobs/reprocess.py ARGUMENTS, which are those of `recordreaders reprocess`."""

import sys

from recordreaders.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reprocess", "--engine", "spark", *sys.argv[1:]]))
