"""The interfaces between the pipelines and their outputs."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Literal, NamedTuple, Protocol

import pyarrow as pa

from recordreaders.errors import JobError

Mode = Literal["create", "overwrite", "append", "overwrite_partitions"]


class Part(NamedTuple):
    """Rows that are written but not published."""

    table: str
    partition: str  # the folders that it belongs in, if any
    name: str  # where it is staged
    rows: int


class PartsWriter(Protocol):
    def write(self, table: str, batch: pa.RecordBatch) -> None: ...

    def finish(self) -> list[Part]: ...

    def close(self) -> None:
        """Frees what it holds, whether or not it has finished."""


class Staging(Protocol):
    """Lets tasks write rows themselves, anywhere and more than once. Picklable."""

    def open(self, helpers: Executor | None) -> PartsWriter: ...


class Sink:
    """Takes the rows of one table or several, in order. Nothing shows before `commit`, unless it is a stream."""

    def __init__(self, tables: Sequence[str]) -> None:
        self.rows = Counter(dict.fromkeys(tables, 0))
        # For the keys of normalized tables: how many earlier runs have used, and how many this one has.
        self.earlier_records = self.records = 0

    def write(self, table: str, batch: pa.RecordBatch) -> None:
        raise NotImplementedError

    def staging(self, is_local: bool) -> Staging | None:
        """None if rows are better, or can only be, passed to `write`. That needs tasks that run in this process."""
        if not is_local:
            raise JobError("a cluster cannot write this output", "Write a folder of parts: -o FOLDER/")
        return None

    def add_parts(self, parts: list[Part]) -> None:
        """Take proven parts from the staging."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Bad data has ended the run. A stream shows exactly the rows before it."""

    def commit(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Removes whatever has not been committed."""
