"""A connection to a SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, compress, repeat
from operator import is_
from pathlib import Path
from typing import Any

from recordreaders.errors import StorageError
from recordreaders.sinks.sql.connection import Connection, PassingError, RefusedError, Row
from recordreaders.sinks.storage import unwritable

_MOST_VALUES = 2000


class SqliteConnection(Connection):
    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, path: str, may_create: bool) -> None:
        self.name = path
        uri = f"{Path(path).absolute().as_uri()}?mode={'rwc' if may_create else 'rw'}"
        if may_create:
            with unwritable(path):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
        with self._translated():
            # A short wait, because Ctrl-C cannot end it.
            self.driver = sqlite3.connect(uri, uri=True, timeout=2, isolation_level=None, check_same_thread=False)

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._translated():
            return self.driver.execute(statement, values).fetchall()

    def change(self, statement: str, values: Sequence[Any] = ()) -> int:
        with self._translated():
            return self.driver.execute(statement, values).rowcount

    def execute_over(self, statement: str, columns: Sequence[Sequence[Any]]) -> None:
        """The statement reads the table `incoming`, whose columns are c0, c1 and so on.

        It is run for many rows at once, because each run journals the pages that it touches, and gives up the GIL.
        A value that all rows share is bound once: the driver takes longest over None and bytes.
        """
        varies = [not all(map(is_, column, repeat(column[0]))) for column in columns]
        varies[0] = True
        shared = [column[0] for column, is_varied in zip(columns, varies, strict=True) if not is_varied]
        numbers, width = accumulate(varies), sum(varies)
        selected = ", ".join(f"{f'column{n:d}' if varies[at] else '?'} AS c{at}" for at, n in enumerate(numbers))
        values = list(chain.from_iterable(zip(*compress(columns, varies), strict=True)))
        most = min(self.driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER), _MOST_VALUES)
        step, row = max((most - len(shared)) // width, 1) * width, f"({', '.join('?' * width)})"
        for start in range(0, len(values), step):
            part = values[start : start + step]
            rows = ", ".join([row] * (len(part) // width))
            self.execute(f"WITH incoming AS (SELECT {selected} FROM (VALUES {rows})) {statement}", shared + part)

    def close(self) -> None:
        self.driver.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.DataError, OverflowError) as error:
            raise RefusedError(f"{self.name} refuses a row: {error}", "Correct the data.", str(error)) from None
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise PassingError(f"{self.name} is locked", "Wait for the program that writes to it.") from None
            raise StorageError(f"{self.name}: {error}", "Check the file, its permissions and the free space.") from None
