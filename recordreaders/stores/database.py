"""A store in a database: what SQLite's and PostgreSQL's have in common."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice, starmap
from typing import Any, NamedTuple

from recordreaders.errors import StorageError
from recordreaders.model.sizes import KB
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.sinks.sql.connection import Connection, Result, Row, retried
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.store import EVERYTHING, Selection, Store, in_batches, outline
from recordreaders.stores.transaction import Transaction, entry_from

FORMAT_VERSION = 1
_SMALL, _PAGE = 8 * KB, 1000


class NoStoreError(StorageError):
    """The database is not there, or has no tables of ours."""


class Writes(NamedTuple):
    """Counts that only grow. A statement of a user's own SQL counts as one document or more."""

    added: int
    changed: int  # or deleted


class DatabaseStore(Store):
    """Whatever loses its connection is tried again."""

    session: type[Transaction]
    writers: int  # how many transactions can write at once

    def __init__(self, address: str, may_create: bool) -> None:
        self.name, self._address = without_password(address), address
        self._idle: list[Connection] = []
        self._process = os.getpid()
        self._idle.append(self._connect(may_create))  # not tried again: a wrong address must fail at once
        try:
            self._use(lambda connection: self._prepare(connection, may_create))
        except BaseException:
            self.close()
            raise

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def write(self, writer: str, work: Callable[[Transaction], Result]) -> Result:
        """Runs `work` in one transaction, under the name of a run.

        It is run again after a clash or a lost connection, and a lost commit may have succeeded: so work that must
        happen once begins with `claim`.
        """

        def attempt(connection: Connection) -> Result:
            with connection.transaction():
                transaction = self.session(connection)
                transaction.begin(writer)
                result = work(transaction)
                transaction.end()
            return result

        return self._use(attempt)

    def copy_new(self, writer: str, source: Store, uris: Sequence[str]) -> bool:
        """Copies all without reading them into documents, where it can and none of them is here. Otherwise none."""
        return False

    def writes(self, except_by: str | None = None) -> Writes:
        """Compare two of these to learn whether anything else has written in between."""
        sums = "CAST(coalesce(sum(added), 0) AS bigint), CAST(coalesce(sum(changed), 0) AS bigint)"
        condition, values = ("", []) if except_by is None else ("WHERE writer <> ?", [except_by])
        return Writes(*self._query(f"SELECT {sums} FROM store_writes {condition}", values)[0])

    def progress(self, run: str) -> Iterator[tuple[str, str]]:
        """Each step that a transaction has recorded, with its state, in the order of their names."""
        page = "SELECT step, state FROM store_progress WHERE run = ? AND step {} ? ORDER BY step LIMIT 100"
        rows = self._query(page.format(">="), [run, ""])
        while rows:
            yield from rows
            rows = self._query(page.format(">"), [run, rows[-1][0]])

    def exclusively(self, run: str) -> AbstractContextManager[None]:
        """Waits until no other process is in such a block for the run. A server's restart lets the next one in."""
        raise NotImplementedError

    def entries(self, selection: Selection = EVERYTHING) -> Iterator[Entry]:
        return map(entry_from, self._stream(self.session.entry_columns(), selection))

    def outlines(self, selection: Selection = EVERYTHING) -> Iterator[Entry]:
        return starmap(outline, self._stream(f"uri, {self.session.size_column()}, format", selection))

    def uris(self, selection: Selection = EVERYTHING) -> Iterator[str]:
        return (row[0] for row in self._stream("uri", selection))

    def contents(self) -> Iterator[tuple[str, str, bytes]]:
        """Of a snapshot: each document's URI and format, and its content if it is XML. Small ones need no `fetch`."""
        size, content = self.session.size_column(), self.session.content_column
        small = f"CASE WHEN format <> 'xml' THEN '' WHEN {size} <= {_SMALL} THEN {content} END"
        rows = self._stream(f"uri, format, {small}, {size}", EVERYTHING)
        while page := list(islice(rows, _PAGE)):
            large = in_batches(outline(row[0], row[3]) for row in page if row[2] is None)
            fetched = (one for batch in large for one in self.fetch([entry.uri for entry in batch]))
            for uri, format, content, _ in page:
                yield ((one := next(fetched)).uri, format, one.content) if content is None else (uri, format, content)

    def count(self, selection: Selection = EVERYTHING) -> int:
        condition, values = self._condition(selection)
        return int(self._query(f"SELECT count(*) FROM documents WHERE {condition}", values)[0][0])

    def find(self, uris: Sequence[str]) -> dict[str, Entry]:
        return self._use(lambda connection: self.session(connection).find(uris))

    def fetch(self, uris: Sequence[str]) -> list[Document]:
        return self._use(lambda connection: self.session(connection).fetch(uris))

    def close(self) -> None:
        while self._idle and self._process == os.getpid():
            self._idle.pop().close()

    def _connect(self, may_create: bool = False) -> Connection:
        raise NotImplementedError

    def _has_tables(self, connection: Connection) -> bool:
        raise NotImplementedError

    def _create_tables(self, connection: Connection) -> None:
        """Unless another process has just done so."""
        raise NotImplementedError

    def _stream(self, columns: str, selection: Selection) -> Iterator[Row]:
        """In URI order. The first column is the URI."""
        raise NotImplementedError

    def _prepare(self, connection: Connection, may_create: bool) -> None:
        if not self._has_tables(connection):
            if not may_create:
                raise NoStoreError(f"{self.name} holds no documents", "Make a store with: recordreaders load")
            try:
                self._create_tables(connection)
            except StorageError as error:
                if "already exists" not in error.problem:
                    raise
                raise StorageError(error.problem, "Rename it, or use another database or schema.") from None
        version = connection.execute("SELECT max(version) FROM store_format")[0][0]
        if version != FORMAT_VERSION:
            problem = f"{self.name} is a store of format {version}, and this release knows format {FORMAT_VERSION}"
            raise StorageError(problem, "Upgrade recordreaders.")

    def _condition(self, selection: Selection) -> tuple[str, list[Any]]:
        is_past_prefix = (selection.after or "") >= selection.prefix  # SQLite may seek by the weaker of two bounds
        tests = {
            "uri > ?": selection.after,
            "uri <= ?": selection.through,
            "uri >= ?": None if is_past_prefix else selection.prefix,
            "uri < ?": _successor(selection.prefix),
            "created < ?": selection.created_before,
            self.session.in_collections: self.session.listed(selection.collections) if selection.collections else None,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(given) or "TRUE", list(given.values())

    def _query(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        return self._use(lambda connection: connection.execute(statement, values))

    def _use(self, work: Callable[[Connection], Result]) -> Result:
        def attempt() -> Result:
            with self._borrowed() as connection:
                return work(connection)

        return retried(attempt)

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        if self._process != os.getpid():  # after a fork, the connections are the parent's
            self._inherited, self._idle, self._process = self._idle, [], os.getpid()
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)


def _successor(prefix: str) -> str | None:
    """The first string after all that have the prefix."""
    prefix = prefix.rstrip(chr(sys.maxunicode))
    return prefix[:-1] + ("\ue000" if prefix[-1] == "\ud7ff" else chr(ord(prefix[-1]) + 1)) if prefix else None
