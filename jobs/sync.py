"""spark-submit jobs/sync.py ARGUMENTS, which are those of `recordreaders sync`."""

import sys

from recordreaders.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sync", "--engine", "spark", *sys.argv[1:]]))
