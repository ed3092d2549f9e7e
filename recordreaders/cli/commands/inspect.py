"""Show what an input holds: its records, their paths and types, and the first rows."""

import argparse
import json
from collections.abc import Callable

from recordreaders.cli import arguments as shared
from recordreaders.cli.console import Console, log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URL; - is stdin")
    parser.add_argument("--all", action="store_true", help="survey everything, not just a sample")
    parser.add_argument("--save", metavar="JOB.toml", help="write a job file; surveys everything")
    parser.add_argument("--overwrite", action="store_true", help="replace that file")
    formats = ["tree", "job", "dataclass", "sql", "json"]
    parser.add_argument("--format", choices=formats, default="tree", help="what to print; default: tree")
    parser.add_argument("--normalize", action="store_true", help="for sql: a table for each list")
    parser.add_argument("--rows", type=int, default=3, metavar="N", help="how many to show; default: 3")
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    shared.import_arrow_quickly(arguments)
    from recordreaders.api.inspect import inspect

    options = shared.job_options(arguments) | shared.run_options(arguments, console)
    options |= {key: getattr(arguments, key) for key in ("all", "save", "overwrite", "rows")}
    found = inspect(arguments.inputs, **options)
    console.report(found.as_dict())
    spellings: dict[str, Callable[[], str]] = {
        "tree": found.__str__,
        "job": found.job_file,
        "dataclass": found.dataclass,
        "sql": lambda: found.sql(arguments.normalize),
        "json": lambda: json.dumps(found.as_dict(), indent=2, ensure_ascii=False),
    }
    print(spellings[arguments.format]().rstrip("\n"), flush=True)
    if found.is_sample and arguments.format != "tree":
        log.info(f"this holds for the first {found.records:,} records; --all reads everything")
