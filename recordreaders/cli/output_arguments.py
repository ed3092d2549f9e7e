"""The options of the commands that write rows."""

import argparse
from typing import Any

_KEYS = "format compression escape null header partition_by table key timezone overwrite append overwrite_partitions"


def add_output_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", help="a file, a database, or a folder if it ends in /; default: stdout")
    group.add_argument("--format", help="parquet, tsv, csv, jsonl or wukong; default: by the suffix")
    group.add_argument("--compression", metavar="CODEC", help="for Parquet, snappy unless given; for text, none")
    group.add_argument("--escape", choices=["backslash", "quote"], default="backslash", help="TSV's dialect")
    group.add_argument("--null", default="", metavar="TEXT", help="stands for null in TSV and CSV; default: nothing")
    group.add_argument("--no-header", dest="header", action="store_false", help="for TSV and CSV")
    group.add_argument(
        "--partition-by", action="append", default=[], metavar="COLUMN", help="or year(c), month(c), day(c)"
    )
    group.add_argument("--table", metavar="NAME", help="the table's name; or which of a job file's tables to write")
    group.add_argument("--key", action="append", default=[], metavar="COLUMN", help="in a database: replace rows by it")
    group.add_argument("--timezone", metavar="ZONE", help="for wukong: that of times without one; default: UTC")
    modes = group.add_mutually_exclusive_group()
    modes.add_argument("--overwrite", action="store_true", help="replace the output, if the run succeeds")
    modes.add_argument("--append", action="store_true", help="add to it")
    modes.add_argument("--overwrite-partitions", action="store_true", help="replace only the partitions that get rows")
    return group


def output_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in _KEYS.split()}
