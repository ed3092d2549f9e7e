"""A sorted dictionary for more URIs than fit in memory."""

import marshal
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from recordreaders.errors import StorageError

_PAGE = 2000
_MOST_VALUES = 999  # in a statement, for any build of SQLite


class DiskMap:
    """Values are plain tuples, numbers and strings. Its file has no name, and so a killed run leaves none."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;"
            "CREATE TABLE map (key blob PRIMARY KEY, value blob) WITHOUT ROWID; BEGIN"
        )
        self._turn = threading.Lock()

    def get(self, key: str) -> Any:
        rows = self._execute("SELECT value FROM map WHERE key = ?", _encoded(key))
        return marshal.loads(rows[0][0]) if rows else None

    def find(self, keys: Sequence[str]) -> dict[str, Any]:
        """Those that it has, in the order given."""
        encoded, found = [_encoded(key) for key in keys], dict[bytes, bytes]()
        for page in (encoded[start : start + _MOST_VALUES] for start in range(0, len(encoded), _MOST_VALUES)):
            found.update(
                self._execute(f"SELECT key, value FROM map WHERE key IN ({', '.join('?' * len(page))})", *page)
            )
        return {key: marshal.loads(found[one]) for key, one in zip(keys, encoded, strict=True) if one in found}

    def add(self, key: str, value: Any) -> Any:
        """Returns None; or else the value that the key has, and keeps."""
        is_new = self._execute("INSERT OR IGNORE INTO map VALUES (?, ?)", _encoded(key), marshal.dumps(value))
        return None if is_new else self.get(key)

    def add_all(self, items: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any, Any]]:
        """Yields each item whose key has another value already, with that value, which it keeps."""
        items = iter(items)
        while page := list(islice(items, _MOST_VALUES // 2)):
            statement = f"INSERT OR IGNORE INTO map VALUES {', '.join(['(?, ?)'] * len(page))}"
            values = [one for key, value in page for one in (_encoded(key), marshal.dumps(value))]
            if self._execute(statement, *values) < len(page):
                kept = self.find([key for key, _ in page])
                yield from ((key, value, kept[key]) for key, value in page if kept[key] != value)

    def put(self, key: str, value: Any) -> None:
        self._execute("REPLACE INTO map VALUES (?, ?)", _encoded(key), marshal.dumps(value))

    def remove(self, key: str) -> None:
        self._execute("DELETE FROM map WHERE key = ?", _encoded(key))

    def items(self, start: str = "") -> Iterator[tuple[str, Any]]:
        """From `start` on. The map may be changed meanwhile."""
        first = _encoded(start)
        while rows := self._execute(f"SELECT key, value FROM map WHERE key >= ? ORDER BY key LIMIT {_PAGE}", first):
            yield from ((key.decode(errors="surrogatepass"), marshal.loads(value)) for key, value in rows)
            first = rows[-1][0] + b"\0"

    def close(self) -> None:
        with self._turn:
            self._database.close()

    def _execute(self, statement: str, *values: bytes) -> Any:
        """The rows of a query, or how many a change has touched."""
        try:
            with self._turn:
                cursor = self._database.execute(statement, values)
                return cursor.fetchall() if cursor.description else cursor.rowcount
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"a temporary index cannot be kept: {error}", "Free some space, or set TMPDIR."
            ) from None


def _encoded(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
