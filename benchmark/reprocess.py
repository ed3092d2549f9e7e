"""Reprocessing on PostgreSQL, against the loop that one would write."""

import argparse
import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from benchmark.harness import COMMAND, calling, compare, race, run, synthetic, timed
from benchmark.postgres_server import Server

MODULE = Path(__file__).parent.parent / "jobs/medline_iso8601.py"


def loop(url: str) -> float:
    """Selects, updates and commits each document."""
    import psycopg
    from lxml import etree

    process, started = runpy.run_path(str(MODULE))["process"], time.perf_counter()
    with psycopg.connect(url) as connection:
        for (uri,) in connection.execute("SELECT uri FROM documents ORDER BY uri").fetchall():
            (content,) = connection.execute("SELECT content FROM documents WHERE uri = %s", [uri]).fetchone()
            process(document := SimpleNamespace(root=etree.fromstring(content)))
            changed = etree.tostring(document.root, encoding="unicode")
            connection.execute("UPDATE documents SET content = %s WHERE uri = %s", [changed, uri])
            connection.commit()
    return time.perf_counter() - started


@race
def reprocess(arguments: argparse.Namespace) -> None:
    """The Python MEDLINE module on PostgreSQL with durability on, against a commit for each document."""
    import psycopg

    with Server(is_durable=True) as server:
        loaded, digests = server.new_database(), set()
        dump = synthetic("medline", arguments.megabytes or 200, arguments.seed)
        run([*COMMAND, "load", dump, "--id", "PMID", "--to", loaded])
        with psycopg.connect(loaded) as connection:
            (count,) = connection.execute("SELECT count(*) FROM documents").fetchone()

        def side(command: list[object], is_loop: bool) -> float:
            server.execute(f"CREATE DATABASE copy TEMPLATE {loaded.rpartition('/')[2]} STRATEGY file_copy")
            with psycopg.connect(server.url("copy")) as connection:
                if is_loop:  # which should not pay for the store's triggers
                    connection.execute("ALTER TABLE documents DISABLE TRIGGER USER")
                connection.commit()
                seconds = timed(command)
                digests.add(connection.execute("SELECT sum(hashtext(content)) FROM documents").fetchone())
            server.execute("DROP DATABASE copy WITH (FORCE)")
            return seconds

        ours, peer = [*COMMAND, "reprocess", server.url("copy"), MODULE], calling(loop, server.url("copy"))
        compare("medline", lambda: side(ours, False), lambda: side(peer, True), arguments.runs, count, "documents")
    if len(digests) != 1:
        sys.exit("the two sides' documents differ")
