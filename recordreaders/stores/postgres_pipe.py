"""New documents from one PostgreSQL store to another, as the server's own binary rows."""

from collections.abc import Sequence
from typing import cast

from psycopg import sql

from recordreaders.sinks.sql.connection import RefusedError
from recordreaders.sinks.sql.postgres import PostgresConnection
from recordreaders.stores.columns import WRITTEN_COLUMNS
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.target import WRITER
from recordreaders.stores.transaction import Transaction

_CHUNK = 1 << 18


def pipe(source: DatabaseStore, target: DatabaseStore, uris: Sequence[str]) -> bool:
    """Copies all, from a snapshot; or none, if the target has one of them or refuses one."""

    def work(transaction: Transaction) -> bool:
        listed, writing = transaction.listed(uris), cast(PostgresConnection, transaction._connection)
        if writing.execute(f"SELECT 1 FROM documents WHERE uri {transaction.is_listed} LIMIT 1", [listed]):
            return False
        columns, version = [*WRITTEN_COLUMNS, "created"], f"{transaction.version:d}::bigint"
        values = ", ".join(version if name in ("version", "created") else name for name in columns)
        with source._borrowed() as borrowed:
            reading = cast(PostgresConnection, borrowed)
            reading.execute("SET enable_seqscan = off")
            is_listed = transaction.is_listed.replace("?", sql.Literal(listed).as_string(reading.driver))
            query = f"COPY (SELECT {values} FROM documents WHERE uri {is_listed}) TO STDOUT (FORMAT binary)"
            with (
                writing.copy(f"COPY documents ({', '.join(columns)}) FROM STDIN (FORMAT binary)") as copying,
                reading.copy(query) as rows,
            ):
                chunk = bytearray()
                for row in rows:
                    chunk += row
                    if len(chunk) >= _CHUNK:
                        copying.write(chunk)
                        chunk = bytearray()
                copying.write(chunk)
        transaction._added += len(uris)
        return True

    try:
        return target.write(WRITER, work)
    except RefusedError:
        return False
