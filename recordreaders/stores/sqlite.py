"""A store in a SQLite file."""

import logging
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import Any

from recordreaders.errors import StorageError
from recordreaders.sinks.sql.connection import Connection, PassingError, Row
from recordreaders.sinks.sql.sqlite import SqliteConnection
from recordreaders.stores.columns import METADATA_COLUMNS, WRITTEN_COLUMNS, content_values, metadata_values
from recordreaders.stores.database import DatabaseStore, NoStoreError
from recordreaders.stores.document import Document, hash_of
from recordreaders.stores.sqlite_layout import LAYOUT, NOTE_WRITE
from recordreaders.stores.store import Selection, Store
from recordreaders.stores.transaction import Transaction

_PAGE = 2000
_KEPT = attrgetter("uri", "metadata", "source", "record", "content_hash")
_INCOMING = ", ".join(f"CAST(c{n} AS text)" if name == "content" else f"c{n}" for n, name in enumerate(WRITTEN_COLUMNS))
_INSERT = f"""INSERT INTO documents ({", ".join(WRITTEN_COLUMNS)}, created)
    SELECT {_INCOMING}, c{WRITTEN_COLUMNS.index("version")} FROM incoming"""
_ASSIGNMENTS = ", ".join(f"{name} = excluded.{name}" for name in WRITTEN_COLUMNS[1:])
_UPDATE = f"{_INSERT} WHERE TRUE ON CONFLICT (uri) DO UPDATE SET {_ASSIGNMENTS}"  # UPDATE FROM needs SQLite 3.33


class SqliteTransaction(Transaction):
    _connection: SqliteConnection
    metadata_columns = ", ".join(METADATA_COLUMNS)
    content_column = "coalesce(CAST(content AS blob), CAST(bytes AS blob), x'')"
    is_listed = "IN (SELECT value FROM json_each(?))"
    in_collections = f"EXISTS (SELECT 1 FROM json_each(collections) AS one WHERE one.value {is_listed})"

    def begin(self, writer: str) -> None:
        self._connection.execute("UPDATE store_format SET is_writing = 1")
        self._connection.execute(f"{NOTE_WRITE} (?, 0, 0)", [writer])
        self.version = self._connection.execute("SELECT last_insert_rowid()")[0][0]

    def end(self) -> None:
        self._connection.execute("UPDATE store_format SET is_writing = 0")
        if self._added or self._changed:
            statement = "UPDATE store_writes SET added = ?, changed = ? WHERE version = ?"
            self._connection.execute(statement, [self._added, self._changed, self.version])
        else:
            self._connection.execute("DELETE FROM store_writes WHERE version = ?", [self.version])

    def _insert(self, documents: Sequence[Document]) -> None:
        in_order = sorted(documents, key=attrgetter("uri"))  # so that each page of an index is written once
        self._connection.execute_over(_INSERT, self._columns(in_order))

    def _update(self, documents: Sequence[Document]) -> None:
        self._connection.execute_over(_UPDATE, self._columns(documents))

    def _insert_marks(self, rows: list[Row]) -> None:
        columns = list(zip(*sorted(rows, key=itemgetter(1)), strict=True))
        self._connection.execute_over("INSERT INTO store_marks SELECT * FROM incoming", columns)

    def _columns(self, documents: Sequence[Document]) -> list[Sequence[Any]]:
        """In the order of `WRITTEN_COLUMNS`."""
        uris, metadata, *stamps, hashes = zip(*map(_KEPT, documents), strict=True)
        return [
            uris,
            *zip(*map(metadata_values, metadata), strict=True),
            [self.version] * len(documents),
            *stamps,
            [len(one.content) for one in documents],
            hashes,
            *zip(*map(content_values, documents), strict=True),
        ]


class SqliteStore(DatabaseStore):
    session, writers = SqliteTransaction, 1

    def __init__(self, path: str, may_create: bool) -> None:
        if not (may_create or os.path.exists(path)):
            raise NoStoreError(f"there is no store {path}", "Check the path, or make it with: recordreaders load")
        self._path = os.path.realpath(path)  # for processes with another working directory
        super().__init__(path, may_create)

    @contextmanager
    def snapshot(self, is_shared: bool = False) -> Iterator[Store]:
        """One that is shared is a temporary copy, because a transaction cannot leave its process."""
        if is_shared:
            with tempfile.TemporaryDirectory(prefix="recordreaders-") as folder:
                self._query("VACUUM INTO ?", [f"{folder}/snapshot.db"])
                with SqliteStore(f"{folder}/snapshot.db", False) as copied:
                    copied.name = self.name
                    yield copied
            return
        with closing(self._connect()) as connection:
            connection.execute("BEGIN")
            connection.execute("SELECT * FROM store_format")
            yield _Snapshot(self, connection)

    @contextmanager
    def exclusively(self, run: str) -> Iterator[None]:
        """The lock is that of an empty database beside the store."""
        path, is_waiting = f"{self._path}-{hash_of(run.encode()).hex()[:16]}.lock", False
        while True:
            with closing(SqliteConnection(path, True)) as lock:
                try:
                    identity = os.stat(path).st_ino
                    lock.execute("PRAGMA journal_mode = OFF")
                    lock.execute("BEGIN EXCLUSIVE")
                    if os.stat(path).st_ino != identity:
                        continue
                except FileNotFoundError:  # its last holder has removed it
                    continue
                except PassingError:
                    if not is_waiting:
                        logging.getLogger("recordreaders").info("waiting for the same command in another process")
                    is_waiting = True
                    continue
                try:
                    yield
                finally:
                    os.remove(path)
                return

    def close(self) -> None:
        """Workers may still have the file open, and then SQLite would leave the newest documents in its log."""
        if self._idle and self._process == os.getpid():
            with suppress(StorageError):
                self._idle[-1].execute("PRAGMA wal_checkpoint(PASSIVE)")
        super().close()

    def _connect(self, may_create: bool = False) -> Connection:
        connection = SqliteConnection(self._path, may_create)
        connection.name = self.name
        connection.execute("PRAGMA temp_store = MEMORY")  # for a savepoint's journal, which one batch bounds
        connection.driver.create_function("sha256", 1, hash_of, deterministic=True)
        return connection

    def _has_tables(self, connection: Connection) -> bool:
        return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'store_format'"))

    def _create_tables(self, connection: Connection) -> None:
        connection.execute("PRAGMA page_size = 32768")  # several documents to a page
        connection.execute("PRAGMA journal_mode = WAL")  # readers and a writer do not wait for each other
        with connection.transaction():
            for statement in [] if self._has_tables(connection) else LAYOUT.split("\n\n"):
                connection.execute(statement)

    def _stream(self, columns: str, selection: Selection) -> Iterator[Row]:
        """A page at a time, because the log cannot be emptied while a query is open."""
        while True:
            condition, values = self._condition(selection)
            rows = self._query(f"SELECT {columns} FROM documents WHERE {condition} ORDER BY uri LIMIT {_PAGE}", values)
            yield from rows
            if len(rows) < _PAGE:
                return
            selection = replace(selection, after=rows[-1][0])


class _Snapshot(SqliteStore):
    """Its threads take turns on the one connection that has the transaction."""

    def __init__(self, store: SqliteStore, connection: Connection) -> None:
        vars(self).update(store.__getstate__())
        self._connection, self._turn = connection, threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        raise TypeError("this snapshot is not shared")

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        with self._turn:
            yield self._connection
