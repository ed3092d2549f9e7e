"""Parquet, encoded on all cores.

pyarrow encodes a file's row groups one after another, which takes longer than scanning. So each group is encoded as
a file of its own, in memory, and their pages are joined under one footer.
"""

from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from recordreaders.model.sizes import MB
from recordreaders.sinks import thrift

_MAGIC = b"PAR1"
_SAMPLE_ROWS = 2000
_LONG_TEXT = 256  # bytes; such values are not looked at for repeats

# Field ids, from the Parquet format's parquet.thrift.
_METADATA = dict.fromkeys((9, 10, 11, 14), "offset")
_CHUNK = {2: "offset", 3: _METADATA, 4: "offset", 6: "offset"}
_GROUP = {1: _CHUNK, 5: "offset", 7: "ordinal"}
_FILE = {3: "rows", 4: "groups"}


class ParquetEncoder:
    group_bytes = 32 * MB
    group_rows = 1 << 20

    def __init__(self, schema: pa.Schema, compression: str) -> None:
        self._schema, self._compression = schema, compression
        self._written = 0
        self._tails: list[tuple[bytes, int]] = []  # each group's own footer, and how far its pages have moved

    def head(self) -> bytes:
        return _MAGIC

    def encode(self, rows: pa.Table) -> pa.Buffer:
        size = rows.nbytes
        # A dictionary halves the speed, and pays only where values repeat.
        repeating = [name for name in rows.column_names if _repeats(rows[name])] if size > MB else []
        write = partial(
            pq.write_table,
            rows,
            row_group_size=max(rows.num_rows, 1),
            compression=self._compression,
            use_dictionary=repeating or False,
        )
        # Room that is never touched costs nothing, while a buffer that grows is copied again and again.
        room = pa.allocate_buffer(2 * size + MB)
        try:
            write(fixed := pa.FixedSizeBufferWriter(room))
            return room[: fixed.tell()]
        except OSError:  # the footer, or the levels of many nested columns, can outweigh the rows
            write(growing := pa.BufferOutputStream())
            return growing.getvalue()

    def body(self, encoded: pa.Buffer) -> memoryview:
        whole = memoryview(encoded)
        pages = whole[len(_MAGIC) : -8 - int.from_bytes(whole[-8:-4], "little")]
        self._tails.append((bytes(whole[len(_MAGIC) + len(pages) :]), self._written))
        self._written += len(pages)
        return pages

    def tail(self) -> bytes:
        if not self._tails:
            return bytes(self.encode(pa.Table.from_batches([], self._schema))[len(_MAGIC) :])
        if len(self._tails) == 1:
            return self._tails[0][0]
        first, found = self._tails[0][0][:-8], list[thrift.Found]()
        thrift.find(first, 0, _FILE, found)
        (_, rows_start, rows_end), (_, groups_start, groups_end) = found
        # The footers are alike up to the number of rows, which the list of groups follows.
        groups = [_moved_group(tail, thrift.integer_at(tail, rows_start)[1] + 1, shift) for tail, shift in self._tails]
        rows = sum(thrift.integer_at(tail, rows_start)[0] for tail, _ in self._tails)
        before = first[:rows_start] + thrift.integer(rows) + first[rows_end:groups_start]
        written = b"".join([before, thrift.list_of_structs(len(groups)), *groups, first[groups_end:]])
        return written + len(written).to_bytes(4, "little") + _MAGIC


def _repeats(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type) or column.nbytes > _LONG_TEXT * len(column):
        return False
    sample: list[str | None] = column.slice(0, _SAMPLE_ROWS).to_pylist()
    return len(set(sample)) * 4 < len(sample) - sample.count(None)


def _moved_group(footer: bytes, list_start: int, shift: int) -> bytes:
    (count, done), found, parts = thrift.list_at(footer, list_start), list[thrift.Found](), []
    assert count == 1
    group_end = thrift.find(footer, done, _GROUP, found)
    for name, start, end in found:
        if name == "ordinal" and end + 1 == group_end:  # optional, and too short for the largest files
            parts.append(footer[done : start - 1])
            done = end
        elif name == "offset" and (offset := thrift.integer_at(footer, start)[0]):  # zero stands for none
            parts += footer[done:start], thrift.integer(offset + shift)
            done = end
    return b"".join([*parts, footer[done:group_end]])
