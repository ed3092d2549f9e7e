"""Print the URIs of a store's documents, one on each line."""

import argparse
import sys

from recordreaders.cli import choosing
from recordreaders.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choosing.add_store_argument(parser)
    parser.add_argument("--count", action="store_true", help="print only how many there are")
    parser.add_argument("-0", "--nul", action="store_true", help="end each with NUL, for URIs that hold line ends")
    parser.add_argument("--workers", type=int, metavar="N", help="for --where; default: all usable cores")
    choosing.add_choice_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    from recordreaders.api.documents import uris

    count, write = 0, sys.stdout.buffer.write
    for uri in uris(arguments.store, workers=arguments.workers, **choosing.choice_options(arguments)):
        count += 1
        if not arguments.count:
            line = f"{uri}\0" if arguments.nul else uri.replace("\n", "\\n").replace("\r", "\\r") + "\n"
            write(line.encode(errors="surrogateescape"))
    write(b"%d\n" % count if arguments.count else b"")
    sys.stdout.flush()
    console.report({"documents": count})
