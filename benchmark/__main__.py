"""Runs the races that the modules of this folder register."""

import argparse
import importlib
import pkgutil

import benchmark
from benchmark.harness import RACES

for found in pkgutil.iter_modules(benchmark.__path__):
    if not found.name.startswith("_"):
        importlib.import_module(f"benchmark.{found.name}")

listing = "\n".join(f"  {name:14}{race.__doc__}" for name, race in RACES.items())
parser = argparse.ArgumentParser(
    "scripts/benchmark", description=f"races:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("races", nargs="+", choices=RACES, metavar="RACE")
parser.add_argument("--megabytes", type=int, help="the size of each input; each race has its own default")
parser.add_argument("--runs", type=int, default=3, help="the median counts")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", default="", metavar="REGEX", help="which generated shapes, or features of the wide races")
parser.add_argument("--data", help="a folder of public dumps, for the races on real records")
options = parser.parse_args()
for name in options.races:
    print(f"\n{name}: {RACES[name].__doc__}", flush=True)
    RACES[name](options)
