"""Turn records into typed rows: Parquet, text or a database."""

import argparse
from typing import Any

from recordreaders.cli import arguments as shared
from recordreaders.cli.console import Console
from recordreaders.cli.output_arguments import add_output_arguments, output_options
from recordreaders.errors import JobError, quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URL; - is stdin")
    group = parser.add_argument_group("columns")
    group.add_argument("--field", action="append", default=[], metavar="NAME=PATH[:TYPE]", help="default: inferred")
    group.add_argument("--with-source", action="store_true", default=None, help="add _source, _member and _offset")
    group = add_output_arguments(parser)
    group.add_argument("--normalize", action="store_true", help="make each list a table, with a key to its parent")
    group.add_argument("--limit", type=int, metavar="N", help="stop after so many rows")
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    shared.import_arrow_quickly(arguments)
    from recordreaders.api.extract import extract

    options = shared.job_options(arguments) | shared.run_options(arguments, console)
    options |= output_options(arguments) | {
        key: getattr(arguments, key) for key in ("normalize", "limit", "with_source")
    }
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
