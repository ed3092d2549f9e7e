"""The race of sync, with durability on."""

import argparse
import shlex
import sys

from benchmark.harness import COMMAND, compare, race, run, synthetic, timed
from benchmark.postgres_server import Server, programs


@race
def sync_postgres(options: argparse.Namespace) -> None:
    """PostgreSQL to PostgreSQL, against one binary COPY piped into another, into the same tables."""
    from recordreaders.stores.opening import open_database

    dump = synthetic("medline", options.megabytes or 200, options.seed)
    with Server(is_durable=True) as server:
        source = server.new_database()
        run([*COMMAND, "load", dump, "--to", source, "--record", "MedlineCitation", "--id", "#AUTO"])
        with open_database(source) as store:
            count = store.count()

        def psql(url: str, direction: str) -> str:
            return shlex.join([f"{programs()}/psql", "-X", url, "-c", f"COPY documents {direction} (FORMAT binary)"])

        def seconds(is_ours: bool) -> float:
            with open_database(target := server.new_database(), may_create=True) as store:
                server.execute("CHECKPOINT")
                piped = ["sh", "-c", f"{psql(source, 'TO STDOUT')} | {psql(target, 'FROM STDIN')}"]
                taken = timed([*COMMAND, "sync", source, target] if is_ours else piped)
                if store.count() != count:
                    sys.exit("documents are missing")
            return taken

        compare("medline", lambda: seconds(True), lambda: seconds(False), options.runs, count, "documents")
