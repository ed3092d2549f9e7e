"""The formats that are lines of text."""

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.errors import JobError
from recordreaders.model import arrays
from recordreaders.model.arrays import joined_bytes, text
from recordreaders.model.sizes import MB
from recordreaders.scan.native import core
from recordreaders.sinks.aligning import Alignment
from recordreaders.sinks.spelling import as_text, concat, flat_columns, flat_schema, json_object, replace_characters

if TYPE_CHECKING:
    from recordreaders.sinks.formats import Format

ENCODED = pa.schema([("lines", pa.binary())])  # rows that a task has already encoded, any number to a value
_BACKSLASHES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def encoded_rows(lines: bytes) -> pa.RecordBatch:
    offsets = arrays.integers([0, len(lines)], pa.int32()).buffers()[1]
    values = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(lines)])
    return pa.RecordBatch.from_arrays([values], schema=ENCODED)


class TextEncoder:
    group_bytes = MB
    group_rows = 1 << 16

    def __init__(self, schema: pa.Schema, options: "Format") -> None:
        self._schema, self._options = schema, options
        self._separator, self._line_end = (",", "\r\n") if options.name == "csv" else ("\t", "\n")
        self._quotes = options.name == "csv" or options.escape == "quote"

    def head(self) -> bytes:
        if self._options.name not in ("tsv", "csv") or not self._options.header:
            return self._compressed(b"")
        names = [arrays.strings([name]) for name in flat_schema(self._schema).names]
        return self._compressed(joined_bytes(self._delimited(names)).to_pybytes())

    def encode(self, rows: pa.Table) -> bytes:
        return self._compressed(b"".join(map(self.lines, rows.combine_chunks().to_batches())))

    def body(self, encoded: bytes) -> bytes:
        return encoded

    def tail(self) -> bytes:
        return b""

    def _compressed(self, data: bytes) -> bytes:
        """Each group is a stream of its own: all of these formats allow one after another."""
        if self._options.compression in (None, "none"):
            return data
        if self._options.compression == "gzip":  # Arrow's takes ten times as long as all the rest
            from isal import igzip

            return bytes(igzip.compress(data, 2, mtime=0))
        target = pa.BufferOutputStream()
        with pa.CompressedOutputStream(target, self._options.compression) as compressing:
            compressing.write(data)
        return bytes(target.getvalue())

    def lines(self, batch: pa.RecordBatch) -> pa.Buffer | bytes:
        name = self._options.name
        if self._schema == ENCODED:
            return joined_bytes(batch[0])
        if name in ("tsv", "csv"):
            return joined_bytes(self._delimited(flat_columns(batch.columns)))
        if name == "jsonl":
            return joined_bytes(json_object(batch.schema.names, batch.columns, "}\n"))
        if name == "wukong":
            from recordreaders.sinks.wukong import encode_rows

            return encode_rows(self._options.table, batch, self._options.timezone)
        if batch.num_columns > 1 or batch[0].type != pa.string():
            raise JobError("this format is for whole records", "Use: recordreaders split INPUT")
        _, offsets, texts = batch[0].buffers()
        ends = offsets[4 * batch[0].offset :][: 4 * batch.num_rows + 4]
        return core.record_lines(texts.to_pybytes(), ends, batch.num_rows)

    def _delimited(self, columns: list[pa.Array]) -> pa.Array:
        protect = self._quoted if self._quotes else self._escaped
        # Readers of quoted text skip a blank line, which would lose the record.
        null = '""' if self._quotes and len(columns) == 1 and not self._options.null else self._options.null
        cells = [(protect(column) if pa.types.is_string(column.type) else as_text(column)) for column in columns]
        cells[-1] = concat(cells[-1].fill_null(text(null)), self._line_end)
        return pc.binary_join_element_wise(
            *cells, text(self._separator), null_handling="replace", null_replacement=null
        )

    def _escaped(self, texts: pa.Array) -> pa.Array:
        texts, null = replace_characters(texts, _BACKSLASHES), self._options.null
        is_quoted = pc.starts_with(texts, '"')
        if is_quoted.true_count:
            texts = pc.if_else(is_quoted, concat("\\", texts), texts)
        if null and not null.startswith("\\"):  # text that looks like null is spelled with an octal escape
            spelled = "".join(f"\\{byte:03o}" for byte in null[0].encode()) + null[1:]
            texts = pc.if_else(pc.equal(texts, text(null)), text(spelled), texts)
        return texts

    def _quoted(self, texts: pa.Array) -> pa.Array:
        needs_quotes = pc.or_(
            pc.match_substring_regex(texts, rf'["\r\n{self._separator}]|^(?:$| |\\\.)'),
            pc.equal(texts, text(self._options.null)),
        )
        if not needs_quotes.true_count:
            return texts
        quote = pc.if_else(needs_quotes, text('"'), text(""))
        return concat(quote, replace_characters(texts, {'"': '""'}), quote)


class AligningEncoder(TextEncoder):
    """The header waits for the first rows, which decide the widths."""

    def __init__(self, schema: pa.Schema, options: "Format") -> None:
        super().__init__(schema, options)
        self._waiting = super().head()
        self._align: Alignment | None = None

    def head(self) -> bytes:
        return b""

    def body(self, encoded: bytes) -> bytes:
        lines, self._waiting = (self._waiting + encoded).decode().split("\n")[:-1], b""
        self._align = self._align or Alignment(lines)
        return "".join(map(self._align, lines)).encode()

    def tail(self) -> bytes:
        return self.body(b"")
