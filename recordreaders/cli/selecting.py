"""The arguments that name a store, and choose among its documents."""

import argparse
from typing import Any


def add_store_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="x.db, postgresql://..., x.zip or x/")


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which documents").add_argument
    add("--collection", dest="collections", action="append", default=[], metavar="NAME", help="those in any of these")
    add("--directory", metavar="URI", help="those at any depth below it")


def selection_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("collections", "directory")}
