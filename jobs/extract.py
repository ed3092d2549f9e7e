"""spark-submit jobs/extract.py ARGUMENTS, which are those of `recordreaders extract`."""

import sys

from recordreaders.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["extract", "--engine", "spark", *sys.argv[1:]]))
