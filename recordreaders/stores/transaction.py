"""Changes to a store, and a run's notes of its progress, that commit together or not at all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from recordreaders.sinks.sql.connection import Connection, RefusedError, Row
from recordreaders.stores.columns import as_json, is_storable, metadata_from
from recordreaders.stores.document import Document, Entry


class Mark(NamedTuple):
    """A run's note that it has met a URI."""

    source: str | None = None
    record: int | None = None
    content_hash: bytes | None = None


def entry_from(row: Row) -> Entry:
    return Entry(row[0], row[1], row[2], metadata_from(*row[6:]), *row[3:6])


class Transaction:
    """To compare and set: `lock`, look at the versions, then `put` or `delete`."""

    # SQL that differs between the databases.
    metadata_columns: str
    content_column: str  # as bytes
    is_listed: str  # follows a column, and takes `listed` texts
    in_collections: str
    for_update = ""

    version: int  # that of all that it writes; later transactions have greater ones

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._added = self._changed = 0

    @staticmethod
    def listed(texts: Iterable[str]) -> str:
        texts = list(texts)
        return as_json(texts if is_storable("".join(texts)) else list(filter(is_storable, texts)))

    @classmethod
    def size_column(cls) -> str:
        """A user's own SQL leaves no note of the size, or of the hash."""
        return f"coalesce(size, length({cls.content_column}))"

    @classmethod
    def entry_columns(cls) -> str:
        """For `entry_from`."""
        content_hash = f"coalesce(content_hash, sha256({cls.content_column}))"
        return f"uri, {content_hash}, {cls.size_column()}, version, source, record, {cls.metadata_columns}"

    def begin(self, writer: str) -> None:
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def find(self, uris: Sequence[str], suffix: str = "") -> dict[str, Entry]:
        statement = f"SELECT {self.entry_columns()} FROM documents WHERE uri {self.is_listed} {suffix}"
        return {row[0]: entry_from(row) for row in self._connection.execute(statement, [self.listed(uris)])}

    def lock(self, uris: Sequence[str]) -> dict[str, Entry]:
        """Those that exist, which nobody else can now change. If another adds one of the rest, `put` starts over."""
        return self.find(uris, self.for_update)

    def fetch(self, uris: Sequence[str]) -> list[Document]:
        columns = f"uri, {self.content_column}, version, source, record, {self.metadata_columns}"
        rows = self._connection.execute(
            f"SELECT {columns} FROM documents WHERE uri {self.is_listed}", [self.listed(uris)]
        )
        rows.sort(key=lambda row: row[0])
        return [Document(row[0], row[1], metadata_from(*row[5:]), *row[2:5]) for row in rows]

    def put(self, documents: Sequence[Document], locked: Mapping[str, Entry] | None = None) -> dict[str, str]:
        """Adds or replaces them; of several with one URI, the last. Returns why any was refused, by URI.

        `locked` is what `lock` has returned for them, if it was called and they have not been written since.
        """
        by_uri = {document.uri: document for document in documents}
        locked = self.lock(list(by_uri)) if locked is None else locked
        refused = {}
        if not is_storable("".join(by_uri)):
            refused = {uri: "its URI holds a NUL, or is not UTF-8" for uri in by_uri if not is_storable(uri)}
        new = [document for uri, document in by_uri.items() if uri not in locked and uri not in refused]
        self._added += self._all_but_refused(self._insert, new, refused)
        old = [document for uri, document in by_uri.items() if uri in locked]
        self._changed += self._all_but_refused(self._update, old, refused)
        return refused

    def delete(self, uris: Sequence[str]) -> int:
        """Returns how many there were."""
        statement = f"DELETE FROM documents WHERE uri {self.is_listed}"
        count = self._connection.change(statement, [self.listed(uris)]) if uris else 0
        self._changed += count
        return count

    def writers(self, versions: Iterable[int]) -> dict[int, str]:
        """Which run made each version, if any did."""
        numbers = ", ".join(f"{version:d}" for version in set(versions))
        statement = f"SELECT version, writer FROM store_writes WHERE version IN ({numbers})"
        return dict(self._connection.execute(statement)) if numbers else {}

    def claim(self, run: str, step: str, state: str = "") -> str | None:
        """Records a step and returns None; or returns the state that it has, which nobody else can now change."""
        insert = "INSERT INTO store_progress VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        select = f"SELECT state FROM store_progress WHERE run = ? AND step = ? {self.for_update and 'FOR UPDATE'}"
        while not self._connection.change(insert, [run, step, state]):
            if rows := self._connection.execute(select, [run, step]):
                return str(rows[0][0])
        return None

    def record(self, run: str, step: str, state: str) -> None:
        """Records a step, in place of any of that name."""
        upsert = "ON CONFLICT (run, step) DO UPDATE SET state = excluded.state"
        self._connection.change(f"INSERT INTO store_progress VALUES (?, ?, ?) {upsert}", [run, step, state])

    def marks(self, run: str, uris: Sequence[str]) -> dict[str, Mark]:
        statement = f"SELECT uri, source, record, content_hash FROM store_marks WHERE run = ? AND uri {self.is_listed}"
        return {row[0]: Mark(*row[1:]) for row in self._connection.execute(statement, [run, self.listed(uris)])}

    def mark(self, run: str, marks: Mapping[str, Mark]) -> None:
        if marks:
            statement = f"DELETE FROM store_marks WHERE run = ? AND uri {self.is_listed}"
            self._connection.change(statement, [run, self.listed(marks)])
            self._insert_marks([(run, uri, *mark) for uri, mark in marks.items()])

    def forget(self, run: str) -> None:
        """Removes a run's steps and marks."""
        for table in ("store_progress", "store_marks"):
            self._connection.change(f"DELETE FROM {table} WHERE run = ?", [run])

    def take_turn(self, run: str, is_alone: bool) -> None:
        """Waits, so that no transaction of the run overlaps one that `is_alone`."""

    def _insert(self, documents: Sequence[Document]) -> None:
        raise NotImplementedError

    def _update(self, documents: Sequence[Document]) -> None:
        raise NotImplementedError

    def _insert_marks(self, rows: list[Row]) -> None:
        raise NotImplementedError

    def _all_but_refused(
        self, write: Callable[[Sequence[Document]], None], documents: Sequence[Document], refused: dict[str, str]
    ) -> int:
        """Halves a batch that is refused, until the documents at fault are found. Returns how many were written."""
        if not documents:
            return 0
        try:
            with self._connection.savepoint():
                try:
                    write(documents)
                except (UnicodeError, OverflowError) as error:  # of metadata, on its way to the database
                    raise RefusedError(str(error), reason=str(error)) from None
            return len(documents)
        except RefusedError as error:
            if len(documents) == 1:
                refused[documents[0].uri] = error.reason
                return 0
        half = len(documents) // 2
        return sum(self._all_but_refused(write, part, refused) for part in (documents[:half], documents[half:]))
