"""Races into databases, with durability on."""

import argparse
import hashlib
import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmark.harness import COMMAND, compare, race, remove, run, scratch, self_timed, synthetic, timed, usage
from benchmark.postgres_server import Server

_COLUMNS = "uri, collections, version, created, source, record, size, content_hash, content"
_LOOPED = 3000  # records: the loop's rate does not depend on their number


def _records(dump: str) -> Iterator[tuple[str, bytes]]:
    from lxml import etree

    for _, record in etree.iterparse(dump, tag="MedlineCitation"):
        yield f"medline/{record.findtext('PMID')}", etree.tostring(record, encoding="utf-8", with_tail=False)
        record.clear()


def _collections(dump: str) -> list[str]:
    return ["medline", "com.marklogic.ps.RecordLoader.1700000000000", Path(dump).name]


def _rows(dump: str, collections: object) -> list[tuple[Any, ...]]:
    return [
        (uri, collections, 1, 1, dump, number, len(content), hashlib.sha256(content).digest(), content.decode())
        for number, (uri, content) in enumerate(_records(dump), 1)
    ]


def _create(store: str) -> None:
    from recordreaders.stores.opening import open_database

    open_database(store, may_create=True).close()


def upsert_loop(dump: str, store: str) -> float:
    """The seconds for each record, of the usual script: parse it, upsert it, commit."""
    import psycopg

    with psycopg.connect(store) as connection:
        connection.execute("CREATE TABLE records (uri text PRIMARY KEY, content xml)")
        upsert = "INSERT INTO records VALUES (%s, %s) ON CONFLICT (uri) DO UPDATE SET content = excluded.content"
        start, count = time.perf_counter(), 0
        for (uri, content), _ in zip(_records(dump), range(_LOOPED), strict=False):
            connection.execute(upsert, (uri, content.decode()))
            connection.commit()
            count += 1
        return (time.perf_counter() - start) / count


def bare_copy(dump: str, store: str) -> float:
    """Rows that are ready in memory, in one binary COPY."""
    import psycopg

    _create(store)
    rows = _rows(dump, _collections(dump))
    with psycopg.connect(store) as connection:
        start = time.perf_counter()
        with connection.cursor().copy(f"COPY documents ({_COLUMNS}) FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "text[]", "int8", "int8", "text", "int8", "int8", "bytea", "text"])
            for row in rows:
                copy.write_row(row)
        connection.commit()
        return time.perf_counter() - start


def bare_executemany(dump: str, store: str) -> float:
    """Rows that are ready in memory, in one transaction, without the triggers that note a user's own SQL."""
    _create(store)
    rows = _rows(dump, json.dumps(_collections(dump)))
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("DROP TRIGGER documents_inserted")
        start = time.perf_counter()
        connection.executemany(f"INSERT INTO documents ({_COLUMNS}) VALUES ({', '.join('?' * 9)})", rows)
        connection.commit()
    return time.perf_counter() - start


class _Ours:
    """The whole process."""

    def __init__(self, dump: Path, new_store: Callable[[], str]) -> None:
        self._dump, self._new_store = dump, new_store
        with dump.open("rb") as lines:
            self.records = sum(b"</MedlineCitation>" in line for line in lines)
        self.most_memory = 0

    def __call__(self) -> float:
        store = self._new_store()
        arguments = ["load", "medline.properties", str(self._dump), "--to", store, "--collection", "medline", "--quiet"]
        used = usage([*COMMAND, *arguments])
        if int(run([*COMMAND, "list", store, "--count"])) != self.records:
            raise SystemExit("the load has not stored every record")
        self.most_memory = max(self.most_memory, used.megabytes)
        return used.seconds

    def show_memory(self) -> None:
        print(f"  our peak memory  {self.most_memory:.0f} MB", flush=True)


def _fresh_databases(server: Server) -> Callable[[], str]:
    """Each side starts without the last one's pages waiting to be written."""
    made: list[str] = []

    def fresh() -> str:
        while made:
            server.execute(f"DROP DATABASE {made.pop().rpartition('/')[2]} (FORCE)")
        made.append(server.new_database())
        server.execute("CHECKPOINT")
        return made[0]

    return fresh


@race
def load_postgres(options: argparse.Namespace) -> None:
    """MEDLINE documents into PostgreSQL, beside an upsert and commit for each, and beside a bare COPY."""
    dump = synthetic("medline", options.megabytes or 400, options.seed)
    with Server(is_durable=True) as server:
        ours = _Ours(dump, fresh := _fresh_databases(server))
        peers = {
            "upsert loop": lambda: self_timed(upsert_loop, dump, fresh()) * ours.records,
            "bare COPY": lambda: self_timed(bare_copy, dump, fresh()),
        }
        for name, peer in peers.items():
            compare(name, ours, peer, options.runs, ours.records, "documents")
    ours.show_memory()


@race
def load_sqlite(options: argparse.Namespace) -> None:
    """MEDLINE documents into SQLite, beside a bare executemany."""
    dump = synthetic("medline", options.megabytes or 400, options.seed)
    with scratch() as folder:

        def fresh() -> str:
            remove(folder / "race.db")
            return str(folder / "race.db")

        def peer() -> float:
            return self_timed(bare_executemany, dump, fresh())

        compare("executemany", ours := _Ours(dump, fresh), peer, options.runs, ours.records, "documents")
    ours.show_memory()


def table_script(dump: str, store: str) -> float:
    """The best that a script does: lxml's iterparse into one COPY."""
    import psycopg
    from lxml import etree

    start = time.perf_counter()
    with psycopg.connect(store) as connection:
        connection.execute("CREATE TABLE posts (id bigint, score integer, created timestamp, title text, body text)")
        with connection.cursor().copy("COPY posts FROM STDIN") as copy:
            for _, row in etree.iterparse(dump, tag="row"):
                copy.write_row([row.get(name) for name in ("Id", "Score", "CreationDate", "Title", "Body")])
                row.clear()
    return time.perf_counter() - start


@race
def sql_tables(options: argparse.Namespace) -> None:
    """Stack Exchange posts into a typed PostgreSQL table, beside lxml with COPY."""
    dump = synthetic("posts", options.megabytes or 200, options.seed)
    fields = ["id=@Id:int64", "score=@Score:int32", "created=@CreationDate:timestamp", "title=@Title", "body=@Body"]
    command = [*COMMAND, "extract", dump, "--record", "row", *(f"--field={field}" for field in fields), "-o"]
    with Server(is_durable=True) as server:
        fresh = _fresh_databases(server)
        sides = (lambda: timed([*command, fresh()])), (lambda: self_timed(table_script, dump, fresh()))
        compare("lxml and COPY", *sides, options.runs, dump.stat().st_size / 1e6)
