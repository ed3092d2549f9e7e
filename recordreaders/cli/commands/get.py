"""Print a document's content, byte for byte."""

import argparse
import json
import sys

from recordreaders.cli import choosing
from recordreaders.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choosing.add_store_argument(parser)
    parser.add_argument("uri", metavar="URI")
    parser.add_argument("--metadata", action="store_true", help="print all that is known of it instead, as JSON")


def run(arguments: argparse.Namespace, console: Console) -> None:
    from recordreaders.api.documents import get

    document = get(arguments.store, arguments.uri)
    metadata = document.metadata
    known = {"uri": document.uri, **metadata._asdict(), "extras": dict(metadata.extras)}
    known |= {"permissions": [permission._asdict() for permission in metadata.permissions]}
    known |= {"size": len(document.content), "sha256": document.content_hash.hex(), "version": document.version}
    known |= {"source": document.source, "record": document.record}
    sys.stdout.buffer.write(f"{json.dumps(known, indent=2)}\n".encode() if arguments.metadata else document.content)
    sys.stdout.flush()
    console.report(known)
