"""The options that several commands have, and their meaning for the public functions."""

import argparse
import sys
from typing import Any

from recordreaders.cli.console import Console
from recordreaders.errors import JobError, quoted

_LIMITS = {
    "record_size": ("--max-record-size", str, "BYTES", "default: 1GB"),
    "depth": ("--max-depth", int, "N", "levels of nesting; default: 1000"),
    "columns": ("--max-columns", int, "N", "inferred columns; default: 10000"),
    "inferred_depth": ("--max-inferred-depth", int, "N", "deeper elements stay markup; default: 8"),
    "expansion_ratio": ("--max-expansion", int, "N", "times a record's size that entities may add; default: 100"),
}


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("records")
    group.add_argument("--job", metavar="FILE", help="a job file, or the name of a shipped one, such as medline")
    group.add_argument("--record", "--split_on_xml_tag", metavar="NAME", help="a name, a|b, or /a/path; default: found")
    group.add_argument("--namespace", action="append", default=[], metavar="PREFIX=URI", help="for names with a prefix")
    group.add_argument("--where", metavar="XPATH", help="skip the records for which this is false")
    group.add_argument("--begin", metavar="TEXT", help="cut records out of other text, from this marker")
    group.add_argument("--end", metavar="TEXT", help="to this one")
    group = parser.add_argument_group("inputs")
    group.add_argument("--pattern", metavar="GLOB", help="which files of a folder or an archive to read")
    group.add_argument("--encoding", metavar="NAME", help="default: as the byte order mark or the declaration says")
    group.add_argument("--dtd", metavar="FILE", help="use this DTD, in place of the one that the input names")
    group.add_argument("--on-bad-bytes", choices=["fail", "replace", "drop"], help="default: fail")
    for key, (flag, kind, metavar, meaning) in _LIMITS.items():
        group.add_argument(flag, dest=f"max_{key}", type=kind, metavar=metavar, help=meaning)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--workers", type=int, metavar="N", help="default: all usable cores")
    group.add_argument("--split-size", metavar="BYTES", help="how much input a task takes, such as 64MB")
    group.add_argument("--engine", choices=["local", "spark"], default="local", help="default: local")
    group.add_argument("--rejects", metavar="FILE", help="set bad records aside there, as JSON lines, and go on")
    group.add_argument("--max-rejects", type=int, metavar="N", help="fail if there are more")


def job_options(arguments: argparse.Namespace) -> dict[str, Any]:
    keys = ("job", "record", "where", "begin", "end", "pattern", "encoding", "dtd", "on_bad_bytes")
    limits = {key: getattr(arguments, f"max_{key}") for key in _LIMITS}
    return {key: getattr(arguments, key) for key in keys} | {
        "namespaces": namespaces_of(arguments),
        "limits": {key: value for key, value in limits.items() if value is not None},
    }


def namespaces_of(arguments: argparse.Namespace) -> dict[str, str]:
    for declaration in arguments.namespace:
        if "=" not in declaration:
            raise JobError(f"--namespace {quoted(declaration)} is not PREFIX=URI", "For example: --namespace m=urn:x")
    return dict(declaration.split("=", 1) for declaration in arguments.namespace)


def run_options(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    keys = ("workers", "split_size", "engine", "rejects", "max_rejects")
    return {key: getattr(arguments, key) for key in keys} | {"on_progress": console.progress}


def import_arrow_quickly(arguments: argparse.Namespace) -> None:
    """For commands that run no code of the user's. pyarrow works without NumPy, which is most of its start-up."""
    if arguments.engine == "local" and not {"numpy", "pyarrow"} & sys.modules.keys():
        sys.modules["numpy"] = None  # type: ignore[assignment]
        try:
            import pyarrow._compute  # noqa: F401
        finally:
            del sys.modules["numpy"]
