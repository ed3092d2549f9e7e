"""Load records, or whole files, as documents into SQLite or PostgreSQL. The same command carries on after a stop."""

import argparse
import sys

from recordreaders.cli import arguments as shared
from recordreaders.cli.choosing import assignments
from recordreaders.cli.console import Console, log
from recordreaders.errors import JobError

_KEYS = """to id keep delete_record default_namespace uri_prefix uri_suffix basename strip_id format collections
    batch_collection file_collection quality language on_existing on_duplicate start_id delete_missing max_file_size
    connections records_per_second bytes_per_second""".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="an input, or RecordLoader's FILE.properties")
    parser.add_argument("--to", metavar="STORE", help="x.db, postgresql://..., x.zip or x/; default: documents.db")
    parser.add_argument("-D", dest="properties", action="append", default=[], metavar="KEY=VALUE", help="a property")
    add = parser.add_argument_group("documents").add_argument
    add("--id", action="append", metavar="PATH", help="an element, @attribute, path, #AUTO or #FILENAME; or several")
    add("--uri-prefix", metavar="TEXT", help="a URI is PREFIX/BASENAME/ID and the suffix")
    add("--uri-suffix", metavar="TEXT", help="such as .xml")
    add("--no-basename", dest="basename", action="store_false", default=None, help="leave the input's name out of URIs")
    add("--strip-id", metavar="REGEX", help="remove its first match from each id")
    add("--keep", action="append", metavar="PATH", help="keep an ancestor's child, such as ../title, around the record")
    add("--default-namespace", metavar="URI", help="in place of the record's own")
    add("--format", choices=["xml", "text", "binary"], help="of whole files; default: xml")
    add("--max-file-size", metavar="BYTES", help="pass over larger files")
    add = parser.add_argument_group("metadata").add_argument
    add("--collection", dest="collections", action="append", metavar="NAME", help="put the documents in it")
    for kind, meaning in (("batch", "the time of the load"), ("file", "the input")):
        flag, key = f"--no-{kind}-collection", f"{kind}_collection"
        add(flag, dest=key, action="store_false", default=None, help=f"add no collection for {meaning}")
    add("--permission", action="append", default=[], metavar="ROLE:CAPABILITY", help="kept as data")
    add("--quality", type=int, metavar="N", help="default: 0")
    add("--language", metavar="CODE", help="kept as data")
    add = parser.add_argument_group("what is written").add_argument
    add("--on-existing", choices=["replace", "skip", "error", "skip-until-miss"], help="default: replace, if changed")
    add("--on-duplicate", choices=["error", "first", "last"], help="for one URI twice in an input; default: error")
    add("--start-id", metavar="ID", help="skip the records before this one")
    add("--delete-record", metavar="NAME", help="records of this name hold the ids of documents to delete")
    add("--delete-missing", action="store_true", default=None, help="then delete the rest of the first collection")
    add("--connections", type=int, metavar="N", help="the most that write at once")
    add("--records-per-second", type=float, metavar="N", help="a cap on the average rate")
    add("--bytes-per-second", metavar="BYTES", help="likewise")
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)


def run(arguments: argparse.Namespace, console: Console) -> None:
    shared.import_arrow_quickly(arguments)
    from recordreaders.api.load import load

    if not arguments.inputs and sys.stdin.isatty() and not arguments.properties:
        raise JobError("there is no input", "Name one, or pipe it in.")
    options = shared.job_options(arguments) | shared.run_options(arguments, console)
    options |= {key: getattr(arguments, key) for key in _KEYS}
    options["permissions"] = [one.rpartition(":")[::2] for one in arguments.permission]
    properties = assignments("-D", arguments.properties, "KEY=VALUE")
    summary = load(arguments.inputs or ([] if properties else ["-"]), properties=properties, **options)
    console.summarize(summary)
    counts = [f"{count:,} {verdict.replace('_', ' ')}" for verdict, count in sorted(summary.documents.items())]
    log.info(f"{summary.output}: {', '.join(counts) or 'no documents'}")
