"""The options that choose among a store's documents, and those that give a module its parameters."""

import argparse
from typing import Any

from recordreaders.errors import JobError, quoted


def add_store_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="x.db, postgresql://..., x.zip or x/")


def add_choice_arguments(parser: argparse.ArgumentParser, has_xpath_options: bool = False) -> None:
    """`has_xpath_options` is for a parser that has --where and --namespace already."""
    add = parser.add_argument_group("which documents (all, unless given; several must all hold)").add_argument
    add("--collection", dest="collections", action="append", default=[], metavar="NAME", help="those in any of these")
    add("--directory", metavar="URI", help="those at any depth below it")
    if not has_xpath_options:
        add("--where", metavar="XPATH", help="those for which this is true, from the root element")
        add("--namespace", action="append", default=[], metavar="PREFIX=URI", help="for names with a prefix")
    add("--uris", metavar="FILE", help="those listed there, one on each line, or in a file of rejects; - is stdin")
    add("--selector", metavar="MODULE", help="those whose URIs this Python or XQuery module returns")


def choice_options(arguments: argparse.Namespace) -> dict[str, Any]:
    chosen = {key: getattr(arguments, key) for key in ("collections", "directory", "where", "uris", "selector")}
    return chosen | {"namespaces": assignments("--namespace", arguments.namespace, "PREFIX=URI")}


def add_parameter_argument(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--param", action="append", default=[], metavar="NAME=VALUE", help="for the modules")


def parameters_from(arguments: argparse.Namespace) -> dict[str, str]:
    return assignments("--param", arguments.param, "NAME=VALUE")


def assignments(option: str, given: list[str], form: str) -> dict[str, str]:
    for one in given:
        if "=" not in one:
            raise JobError(f"{option} {quoted(one)} has no =", f"Write {option} {form}.")
    return dict(one.split("=", 1) for one in given)
