"""Show TSV in aligned columns."""

import argparse
import sys

from recordreaders.cli.console import Console
from recordreaders.errors import StorageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", default="-", metavar="FILE", help="default: stdin")


def run(arguments: argparse.Namespace, console: Console) -> None:
    from recordreaders.sinks.aligning import aligned

    file = sys.stdin.fileno() if arguments.input == "-" else arguments.input
    try:
        # Bytes that are not UTF-8 pass through as they are.
        lines = open(file, encoding="utf-8-sig", errors="surrogateescape", newline="\n")  # noqa: SIM115
    except OSError as error:
        raise StorageError(f"{arguments.input} cannot be read: {error.strerror}", "Check the path.") from None
    with lines:
        sys.stdout.buffer.writelines(line.encode(errors="surrogateescape") for line in aligned(lines))
    sys.stdout.buffer.flush()
