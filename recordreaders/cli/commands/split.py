"""Write one record a line, as XML, for tools that read lines."""

import argparse

from recordreaders.cli import arguments as shared
from recordreaders.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URL; - is stdin")
    parser.add_argument("-o", "--output", help="a file, or a folder of parts if it ends in /; default: stdout")
    group = parser.add_argument_group("output")
    group.add_argument("--compression", metavar="CODEC", help="gzip, zstd or bz2; default: by the suffix")
    group.add_argument("--table", metavar="NAME", help="which of a job's tables to take the records of")
    group.add_argument("--limit", type=int, metavar="N", help="stop after so many records")
    group.add_argument("--overwrite", action="store_true", help="replace the output, if the run succeeds")
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    shared.import_arrow_quickly(arguments)
    from recordreaders.api.split import split

    options = shared.job_options(arguments) | shared.run_options(arguments, console)
    options |= {key: getattr(arguments, key) for key in ("compression", "table", "limit", "overwrite")}
    console.summarize(split(arguments.inputs, arguments.output, **options))
