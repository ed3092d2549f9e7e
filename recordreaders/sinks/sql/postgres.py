"""A connection to a PostgreSQL server."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from recordreaders.errors import JobError, StorageError, quoted
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.sinks.sql.connection import Connection, PassingError, RefusedError, Row

# By the beginning of their SQLSTATE.
_PASSING = ("08", "40001", "40P01", "53300", "57P0")
_REFUSALS = ("22", "23", "54000", "P0001")
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 60, "fallback_application_name": "recordreaders"}


class PostgresConnection(Connection):
    # The constraint, if any, under which a duplicate means that another writer was quicker.
    contested = ""

    def __init__(self, url: str) -> None:
        self.name = without_password(url)
        settings: dict[str, Any] = _DEFAULTS | _parsed(url) | {"client_encoding": "UTF8"}
        with self._translated():
            # Statements are planned each time, because a table may grow a millionfold under them.
            self.driver = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._translated():
            cursor = self._run(statement, values)
            return cursor.fetchall() if cursor.description else []

    def change(self, statement: str, values: Sequence[Any] = ()) -> int:
        with self._translated():
            return self._run(statement, values).rowcount

    @contextmanager
    def copy(self, statement: str) -> Iterator[psycopg.Copy]:
        with self._translated(), self.driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            yield copy

    def close(self) -> None:
        self.driver.close()

    def _run(self, statement: str, values: Sequence[Any]) -> psycopg.Cursor[Row]:
        marked = statement.replace("?", "%s") if values else statement
        return self.driver.execute(marked.encode(), values or None, binary=True)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._meaning(error) from None

    def _meaning(self, error: psycopg.Error) -> StorageError:
        state, reason = error.sqlstate or "", error.diag.message_primary or str(error).partition("\n")[0]
        problem = f"{self.name}: {' '.join(reason.split())}"
        if not state and re.search("authentication failed|no password supplied|pg_hba|does not exist", reason):
            return StorageError(problem, "Check the user, the password and the database's name.")
        if state.startswith(_PASSING) or (not state and isinstance(error, psycopg.OperationalError)):
            return PassingError(problem, "Check that the server runs and can be reached, and run the command again.")
        if state == "23505" and error.diag.constraint_name == self.contested:
            return PassingError(problem, "Run the command again.")
        if state.startswith(_REFUSALS):
            which = f" ({quoted(detail, 200)[1:-1]})" if (detail := error.diag.message_detail) else ""
            return RefusedError(
                f"{self.name} refuses a row: {reason}{which}", "Correct the data, or the table.", reason
            )
        return StorageError(problem, error.diag.message_hint or "Check the database and the user's rights in it.")


def _parsed(url: str) -> dict[str, Any]:
    """libpq's own messages would quote pieces of a password that it had taken for something else."""
    if not re.search(r"://[^/@]*[/@][^=]*@", url):
        try:
            settings = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            pass
        else:
            if re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
                return settings
    raise JobError(
        f"{without_password(url)} is not a valid URL",
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / and %25 for % in a password.",
    )
