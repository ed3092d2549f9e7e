"""File formats, and writing rows in one to a stream."""

from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

import pyarrow as pa

from recordreaders.errors import JobError, quoted, suggest

FORMATS = ("parquet", "tsv", "csv", "jsonl", "wukong")
RECORD_LINES = "lines"  # what `split` writes: its one column is the records' XML
_FORMAT_OF_SUFFIX = {name: name for name in FORMATS} | {
    "pq": "parquet",
    "tab": "tsv",
    "ndjson": "jsonl",
    "json": "jsonl",
}
TEXT_CODECS = {"gzip": "gz", "zstd": "zst", "bz2": "bz2"}
PARQUET_CODECS = ("snappy", "zstd", "gzip", "brotli", "lz4", "none")


@dataclass(frozen=True)
class Format:
    name: str
    compression: str | None = None
    escape: str = "backslash"  # TSV's dialect
    null: str = ""
    header: bool = True
    table: str = ""
    timezone: str | None = None

    def __post_init__(self) -> None:
        codecs = PARQUET_CODECS if self.name == "parquet" else (*TEXT_CODECS, "none")
        for what, word, choices in (
            ("format", self.name, (RECORD_LINES,) if self.name == RECORD_LINES else FORMATS),
            (f"compression for {self.name}", self.compression or "none", codecs),
            ("escape", self.escape, ("backslash", "quote")),
        ):
            if word not in choices:
                raise JobError(f"unknown {what}: {quoted(word)}", suggest(word, choices))
        if set(self.null) & set('\t\r\n",'):
            raise JobError("the text for null cannot hold a separator, a quote or a line end", r"Use one like \N.")
        if self.name == "wukong" and self.null:
            raise JobError("in Wukong's TSV, null is an empty field", "Leave --null out, or use --format tsv.")
        if self.timezone is not None:
            self._check_timezone(self.timezone)

    def _check_timezone(self, zone: str) -> None:
        import zoneinfo

        if self.name != "wukong":
            raise JobError(f"{self.name} keeps times as they are", "Leave --timezone out, or use --format wukong.")
        if zone not in zoneinfo.available_timezones():
            raise JobError(f"unknown time zone {quoted(zone)}", "Give its IANA name, such as America/Chicago.")

    @property
    def suffix(self) -> str:
        is_wrapped = self.name != "parquet" and self.compression in TEXT_CODECS
        return f".{self.name}.{TEXT_CODECS[str(self.compression)]}" if is_wrapped else f".{self.name}"

    def encoder(self, schema: pa.Schema) -> "Encoder":
        if self.name == "parquet":
            from recordreaders.sinks.parquet import ParquetEncoder

            return ParquetEncoder(schema, self.compression or "snappy")
        from recordreaders.sinks.text import TextEncoder

        return TextEncoder(schema, self)

    def on_terminal(self, schema: pa.Schema) -> "Encoder":
        """The encoder for rows that a person reads as they come."""
        from recordreaders.sinks.text import AligningEncoder

        if self.name == "parquet" or self.compression in TEXT_CODECS:
            raise JobError(f"{self.suffix} is not for a terminal", "Name an output with -o.")
        is_a_row_a_line = self.name == "wukong" or (self.name == "tsv" and self.escape == "backslash")
        return AligningEncoder(schema, self) if is_a_row_a_line else self.encoder(schema)


def format_of(path: str) -> tuple[str | None, str | None]:
    """The format and the compression that a file's name implies."""
    *words, last = path.lower().rpartition("/")[2].split(".")
    codec = next((name for name, suffix in TEXT_CODECS.items() if suffix == last), None)
    name = _FORMAT_OF_SUFFIX.get(words[-1] if codec and words else last) if words else None
    return name, codec


class Encoder(Protocol):
    """`encode` is called from any thread; the rest in order."""

    group_bytes: int
    group_rows: int

    def head(self) -> bytes: ...

    def encode(self, rows: pa.Table) -> Any: ...

    def body(self, encoded: Any) -> bytes | memoryview: ...

    def tail(self) -> bytes: ...


class RowWriter:
    """Gathers rows into groups of the format's size, has helpers encode those, and writes them in order."""

    def __init__(self, stream: BinaryIO, encoder: Encoder, helpers: Executor | None) -> None:
        self._stream, self._encoder, self._helpers = stream, encoder, helpers
        self._at_once = getattr(helpers, "_max_workers", 0)
        self._gathered: list[pa.RecordBatch] = []
        self._gathered_bytes = self._gathered_rows = 0
        self._encoding: deque[Future[Any]] = deque()
        self._has_head = False

    def write(self, batch: pa.RecordBatch, size: int | None = None) -> None:
        """`size` is the batch's `nbytes`, which takes long to find."""
        if batch.num_rows:
            self._gathered.append(batch)
            self._gathered_bytes += size or batch.nbytes
            self._gathered_rows += batch.num_rows
        if self._gathered_bytes >= self._encoder.group_bytes or self._gathered_rows >= self._encoder.group_rows:
            self._encode_group()
        while self._encoding and (len(self._encoding) >= self._at_once + 1 or self._encoding[0].done()):
            self._append(self._encoder.body(self._encoding.popleft().result()))

    def flush(self) -> None:
        if self._gathered:
            self._encode_group()
        while self._encoding:
            self._append(self._encoder.body(self._encoding.popleft().result()))

    def finish(self) -> None:
        self.flush()
        self._append(self._encoder.tail())

    def _encode_group(self) -> None:
        rows = pa.Table.from_batches(self._gathered)
        self._gathered, self._gathered_bytes, self._gathered_rows = [], 0, 0
        if self._helpers:
            self._encoding.append(self._helpers.submit(self._encoder.encode, rows))
        else:
            self._append(self._encoder.body(self._encoder.encode(rows)))

    def _append(self, data: bytes | memoryview) -> None:
        if not self._has_head:
            self._has_head = True
            self._stream.write(self._encoder.head())
        self._stream.write(data)
