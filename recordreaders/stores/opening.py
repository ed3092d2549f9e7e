"""From what the user named as a store to the store."""

import os

from recordreaders.errors import JobError, missing_extra, quoted
from recordreaders.sinks.sql.addresses import is_database, is_postgres, without_password
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.files import is_files
from recordreaders.stores.store import Store


def open_store(address: str | os.PathLike[str]) -> Store:
    """Any store that exists, for reading."""
    if is_files(os.fspath(address)):
        from recordreaders.stores.files.opening import open_files

        return open_files(os.fspath(address))
    return open_database(address)


def open_database(address: str | os.PathLike[str], may_create: bool = False) -> DatabaseStore:
    return database_class(os.fspath(address))(os.fspath(address), may_create)


def database_class(address: str) -> type[DatabaseStore]:
    """Imports the driver."""
    if address.lower().startswith(("xcc://", "xccs://")):
        raise JobError(
            f"{without_password(address)} is a MarkLogic server, which this program does not speak to",
            "Documents travel to and from MarkLogic as packages. Load into x.db, run `recordreaders sync x.db x.zip`,"
            " and import that with XQSync or mlcp.",
        )
    if not is_database(address):
        raise JobError(
            f"{quoted(without_password(address), 500)} names no database",
            "Give x.db for SQLite, or postgresql://USER@HOST/DATABASE.",
        )
    if not is_postgres(address):
        from recordreaders.stores.sqlite import SqliteStore

        return SqliteStore
    try:
        from recordreaders.stores.postgres import PostgresStore
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    return PostgresStore
