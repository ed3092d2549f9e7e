"""spark-submit jobs/load.py ARGUMENTS, which are those of `recordreaders load`."""

import sys

from recordreaders.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["load", "--engine", "spark", *sys.argv[1:]]))
