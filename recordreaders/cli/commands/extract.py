"""Turn records into typed rows: Parquet, TSV, CSV or JSON Lines."""

import argparse
from typing import Any

from recordreaders.cli import arguments as shared
from recordreaders.cli.console import Console
from recordreaders.errors import JobError, quoted

_OUTPUT_KEYS = (
    "format",
    "compression",
    "escape",
    "null",
    "header",
    "partition_by",
    "overwrite",
    "append",
    "overwrite_partitions",
    "limit",
    "normalize",
    "table",
    "key",
    "timezone",
    "with_source",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URL; - is stdin")
    parser.add_argument("-o", "--output", help="a file, or a folder of parts if it ends in /; default: TSV on stdout")
    group = parser.add_argument_group("columns")
    group.add_argument("--field", action="append", default=[], metavar="NAME=PATH[:TYPE]", help="default: inferred")
    group.add_argument("--with-source", action="store_true", default=None, help="add _source, _member and _offset")
    group = parser.add_argument_group("output")
    group.add_argument("--format", help="parquet, tsv, csv or jsonl; default: by the suffix, or parquet for a folder")
    group.add_argument("--compression", metavar="CODEC", help="for Parquet, snappy unless given; for text, none")
    group.add_argument("--escape", choices=["backslash", "quote"], default="backslash", help="TSV's dialect")
    group.add_argument("--null", default="", metavar="TEXT", help="stands for null in TSV and CSV; default: nothing")
    group.add_argument("--no-header", dest="header", action="store_false", help="for TSV and CSV")
    group.add_argument(
        "--partition-by", action="append", default=[], metavar="COLUMN", help="or year(c), month(c), day(c)"
    )
    group.add_argument("--normalize", action="store_true", help="make each list a table, with a key to its parent")
    group.add_argument("--table", metavar="NAME", help="the table's name; or which of a job's tables to write")
    group.add_argument("--key", action="append", default=[], metavar="COLUMN", help="in a database: replace rows by it")
    group.add_argument("--timezone", metavar="ZONE", help="for wukong: that of times without one; default: UTC")
    group.add_argument("--limit", type=int, metavar="N", help="stop after so many rows")
    modes = group.add_mutually_exclusive_group()
    modes.add_argument("--overwrite", action="store_true", help="replace the output, if the run succeeds")
    modes.add_argument("--append", action="store_true", help="add to it")
    modes.add_argument("--overwrite-partitions", action="store_true", help="replace only the partitions that get rows")
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    shared.import_arrow_quickly(arguments)
    from recordreaders.api.extract import extract

    options = shared.job_options(arguments) | shared.run_options(arguments, console)
    options |= {key: getattr(arguments, key) for key in _OUTPUT_KEYS}
    fields = _fields(arguments.field, options["namespaces"])
    console.summarize(extract(arguments.inputs, arguments.output, fields=fields or None, **options))


def _fields(options: list[str], namespaces: dict[str, str]) -> dict[str, Any]:
    from recordreaders.model.job_files import parse_field_option

    fields = {}
    for name, field in (parse_field_option(option, namespaces) for option in options):
        if name in fields:
            raise JobError(f"field {quoted(name)} is given twice", "Rename one.")
        fields[name] = field
    return fields
