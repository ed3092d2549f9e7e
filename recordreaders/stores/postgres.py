"""A store in a PostgreSQL database, in the first schema of the search path."""

import copy
import logging
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import cast

from psycopg import sql

from recordreaders.errors import StorageError
from recordreaders.sinks.sql.connection import Connection, PassingError, RefusedError, Row, connect, retried
from recordreaders.sinks.sql.postgres import PostgresConnection
from recordreaders.stores.columns import WRITTEN_COLUMNS, content_values, metadata_values
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.document import Document, Metadata
from recordreaders.stores.postgres_layout import LAYOUT
from recordreaders.stores.store import Selection, Store
from recordreaders.stores.transaction import Transaction

_PAGE = 2000
_CHUNK = 1 << 18
_TEXT_OID = 25
_LOCK_KEY = "hashtextextended(current_schema() || ?, 0)"
_COPY_INTO = f"COPY {{}} ({', '.join(WRITTEN_COLUMNS)}, created) FROM STDIN (FORMAT binary)"
# Metadata is the same for many documents, and so is put in the server's binary form once, and sent as bytea is.
_TYPES = ["text", *["bytea"] * 6, "int8", "text", "int8", "int8", "bytea", "bytea", "bytea", "int8"]
_ASSIGNMENTS = ", ".join(f"{name} = incoming.{name}" for name in WRITTEN_COLUMNS[1:])


class PostgresTransaction(Transaction):
    _connection: PostgresConnection
    metadata_columns = "format, array_to_json(collections)::text, permissions::text, properties, quality, extras::text"
    content_column = "coalesce(textsend(content), bytes, '')"
    is_listed = "= ANY (ARRAY(SELECT json_array_elements_text(?::json)))"
    in_collections = "collections && ARRAY(SELECT json_array_elements_text(?::json))"
    for_update = "ORDER BY uri FOR UPDATE"

    def begin(self, writer: str) -> None:
        # A table that was empty a moment ago looks small to the planner.
        settings = "set_config('recordreaders.writer', 'yes', true), set_config('enable_seqscan', 'off', true)"
        self.version = self._connection.execute(f"SELECT nextval('store_versions'), {settings}")[0][0]
        self._writer = writer

    def end(self) -> None:
        if self._added or self._changed:
            counts = [self.version, self._writer, self._added, self._changed]
            self._connection.execute("INSERT INTO store_writes VALUES (?, ?, ?, ?)", counts)

    def take_turn(self, run: str, is_alone: bool) -> None:
        function = "pg_advisory_xact_lock" if is_alone else "pg_advisory_xact_lock_shared"
        self._connection.execute(f"SELECT {function}({_LOCK_KEY})", [f"turn of {run}"])

    def pipe(self, source: PostgresConnection, uris: Sequence[str]) -> bool:
        """Adds them all, as the server's own binary rows; or none, if one of them is here already."""
        listed = self.listed(uris)
        if self._connection.execute(f"SELECT 1 FROM documents WHERE uri {self.is_listed} LIMIT 1", [listed]):
            return False
        version = f"{self.version:d}::bigint"
        values = ", ".join([*(version if name == "version" else name for name in WRITTEN_COLUMNS), version])
        is_listed = self.is_listed.replace("?", sql.Literal(listed).as_string(source.driver))  # COPY takes no values
        source.execute("SET enable_seqscan = off")
        with (
            self._connection.copy(_COPY_INTO.format("documents")) as copying,
            source.copy(
                f"COPY (SELECT {values} FROM documents WHERE uri {is_listed}) TO STDOUT (FORMAT binary)"
            ) as rows,
        ):
            chunk = bytearray()
            for row in rows:
                chunk += row
                if len(chunk) >= _CHUNK:
                    copying.write(chunk)
                    chunk = bytearray()
            copying.write(chunk)
        self._added += len(uris)
        return True

    def _insert(self, documents: Sequence[Document], table: str = "documents") -> None:
        version = self.version
        with self._connection.copy(_COPY_INTO.format(table)) as copying:
            copying.set_types(_TYPES)
            for one in documents:
                stamps = version, one.source, one.record, len(one.content), one.content_hash
                copying.write_row((one.uri, *_binary(one.metadata), *stamps, *content_values(one), version))

    def _update(self, documents: Sequence[Document]) -> None:
        execute = self._connection.execute
        execute("CREATE TEMP TABLE IF NOT EXISTS incoming (LIKE documents INCLUDING STORAGE INCLUDING COMPRESSION)")
        self._insert(documents, "pg_temp.incoming")
        execute(
            f"UPDATE documents SET {_ASSIGNMENTS} FROM pg_temp.incoming"
            f" WHERE documents.uri = incoming.uri AND documents.uri {self.is_listed}",
            [self.listed(one.uri for one in documents)],
        )
        execute("TRUNCATE pg_temp.incoming")

    def _insert_marks(self, rows: list[Row]) -> None:
        with self._connection.copy("COPY store_marks FROM STDIN (FORMAT binary)") as copying:
            copying.set_types(["text", "text", "text", "int8", "bytea"])
            for row in rows:
                copying.write_row(row)


@lru_cache(maxsize=256)
def _binary(metadata: Metadata) -> tuple[bytes | None, ...]:
    format, _, permissions, properties, quality, extras = metadata_values(metadata)
    names = [name.encode() for name in metadata.collections]
    array = struct.pack("!5i", 1, 0, _TEXT_OID, len(names), 1) + b"".join(len(one).to_bytes(4) + one for one in names)
    values = format, array, permissions, properties, quality.to_bytes(4, signed=True), extras
    return tuple(value.encode() if isinstance(value, str) else value for value in values)


class PostgresStore(DatabaseStore):
    session, writers = PostgresTransaction, 8
    _snapshot: str | None = None

    @contextmanager
    def snapshot(self, is_shared: bool = False) -> Iterator[Store]:
        with closing(retried(self._connect)) as holder, copy.copy(self) as frozen:
            holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            frozen._snapshot = holder.execute("SELECT pg_export_snapshot()")[0][0]
            yield frozen

    @contextmanager
    def exclusively(self, run: str) -> Iterator[None]:
        def locked() -> Connection:
            connection = self._connect()
            try:
                if not connection.execute(f"SELECT pg_try_advisory_lock({_LOCK_KEY})", [run])[0][0]:
                    logging.getLogger("recordreaders").info("waiting for the same command in another process")
                    connection.execute(f"SELECT pg_advisory_lock({_LOCK_KEY})", [run])
            except BaseException:
                connection.close()
                raise
            return connection

        with closing(retried(locked)):
            yield

    def copy_new(self, writer: str, source: Store, uris: Sequence[str]) -> bool:
        if not isinstance(source, PostgresStore):
            return False

        def work(transaction: Transaction) -> bool:
            with source._borrowed() as reading:
                return cast(PostgresTransaction, transaction).pipe(cast(PostgresConnection, reading), uris)

        try:
            return self.write(writer, work)
        except RefusedError:
            return False

    def _connect(self, may_create: bool = False) -> Connection:
        connection = cast(PostgresConnection, connect(self._address, may_create))
        connection.contested = "documents_uri"
        connection.execute("SET jit = off")
        if self._snapshot:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            try:
                connection.execute(f"SET TRANSACTION SNAPSHOT '{self._snapshot}'")
            except StorageError:
                connection.close()
                raise StorageError(f"{self.name}: the snapshot is lost", "Run the command again.") from None
        return connection

    def _has_tables(self, connection: Connection) -> bool:
        statement = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'store_format'"
        return bool(connection.execute(statement))

    def _create_tables(self, connection: Connection) -> None:
        with connection.transaction():
            connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})", ["store_format"])
            # The triggers' functions keep this path, so that they reach this schema's tables and no others.
            connection.execute("SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true)")
            for statement in [] if self._has_tables(connection) else LAYOUT.split("\n\n"):
                connection.execute(statement)

    def _stream(self, columns: str, selection: Selection) -> Iterator[Row]:
        """One query, whose rows wait on the server. If the connection is lost, another takes up after the last row."""
        while True:
            connection = retried(partial(self._declared, columns, selection))
            with closing(connection), suppress(PassingError):
                while rows := connection.execute(f"FETCH {_PAGE} FROM selected"):
                    yield from rows
                    selection = replace(selection, after=rows[-1][0])
                return

    def _declared(self, columns: str, selection: Selection) -> Connection:
        condition, values = self._condition(selection)
        connection = self._connect()
        try:
            query = f"SELECT {columns} FROM documents WHERE {condition} ORDER BY uri"
            connection.execute(f"DECLARE selected NO SCROLL CURSOR WITH HOLD FOR {query}", values)
        except BaseException:
            connection.close()
            raise
        return connection
