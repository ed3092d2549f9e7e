"""Copy documents between databases, zip packages and folders. A second run copies only what has changed."""

import argparse

from recordreaders.cli import arguments as shared
from recordreaders.cli import choosing
from recordreaders.cli.console import Console, log
from recordreaders.errors import Error, quoted

_KEYS = """strip_prefix strip_suffix uri_prefix uri_suffix encode_uris add_collections drop skip_formats transform
    skip_existing delete verify dry_run layout max_size records_per_second bytes_per_second""".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stores = "SOURCE TARGET, each x.db, postgresql://..., x.zip or x/; or XQSync's FILE.properties"
    parser.add_argument("inputs", nargs="*", metavar="STORE", help=stores)
    parser.add_argument("-D", dest="properties", action="append", default=[], metavar="KEY=VALUE", help="a property")
    choosing.add_choice_arguments(parser)
    group = parser.add_argument_group("changes on the way")
    add = group.add_argument
    add("--strip-prefix", metavar="TEXT", help="take it off the URIs that have it")
    add("--strip-suffix", metavar="TEXT", help="likewise")
    add("--uri-prefix", metavar="TEXT", help="then add this, and a slash if neither side has one")
    add("--uri-suffix", metavar="TEXT", help="and this")
    add("--encode-uris", action="store_true", default=None, help="percent-escape what a URI's path may not hold")
    add("--add-collection", dest="add_collections", action="append", metavar="NAME", help="put the copies in it")
    add("--add-permission", action="append", default=[], metavar="ROLE:CAPABILITY", help="kept as data")
    add("--drop", action="append", metavar="WHAT", help="collections, permissions, properties or quality")
    add("--skip-format", dest="skip_formats", action="append", metavar="FORMAT", help="leave out xml, text or binary")
    add("--transform", metavar="MODULE", help="a Python, XSLT or XQuery module, applied to each document")
    choosing.add_parameter_argument(group)
    add = parser.add_argument_group("the target").add_argument
    add("--skip-existing", action="store_true", default=None, help="replace nothing")
    add("--delete", action="store_true", default=None, help="delete what the source does not have")
    add("--dry-run", action="store_true", default=None, help="write nothing, and list what would change")
    add("--verify", action="store_true", default=None, help="write nothing, compare by hash, and fail on a difference")
    add("--layout", choices=["xqsync", "mlcp"], help="of a package; default: as it is, or xqsync")
    add("--max-size", metavar="BYTES", help="write a package in numbered parts of at most this size")
    add("--records-per-second", type=float, metavar="N", help="a cap on the average rate")
    add("--bytes-per-second", metavar="BYTES", help="likewise")
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    from recordreaders.api.sync import sync

    options = choosing.choice_options(arguments) | shared.run_options(arguments, console)
    options |= {key: getattr(arguments, key) for key in _KEYS}
    options["add_permissions"] = [one.rpartition(":")[::2] for one in arguments.add_permission]
    options |= {"parameters": choosing.parameters_from(arguments), "on_difference": _show}
    summary = sync(
        *arguments.inputs, properties=choosing.assignments("-D", arguments.properties, "KEY=VALUE"), **options
    )
    console.summarize(summary)
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(summary.documents.items()))
    log.info(f"{summary.output}{' would have' if arguments.dry_run else ''}: {counts or 'no documents'}")
    if arguments.verify and (count := summary.differences + summary.rejected):
        raise Error(
            f"the stores differ in {count:,} documents", "Run it without --verify; --delete removes extra ones."
        )


def _show(verdict: str, uri: str) -> None:
    print(verdict, uri if uri.isprintable() else quoted(uri, len(uri)), sep="\t")
