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
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 5, 7
_CHUNK_METADATA, _CHUNK_OFFSETS, _METADATA_OFFSETS = 3, (2, 4, 6), (9, 10, 11, 14)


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
        groups, rows = [], 0
        for tail, shift in self._tails:
            footer = thrift.read_struct(tail)
            rows += footer[_FILE_ROWS][1]
            kind, listed = footer[_FILE_GROUPS][1]
            groups += [thrift.write(_moved(group, shift)) for group in listed]
        footer[_FILE_ROWS][1], footer[_FILE_GROUPS][1] = rows, (kind, groups)
        written = thrift.write(footer)
        return written + len(written).to_bytes(4, "little") + _MAGIC


def _repeats(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type) or column.nbytes > _LONG_TEXT * len(column):
        return False
    sample: list[str | None] = column.slice(0, _SAMPLE_ROWS).to_pylist()
    return len(set(sample)) * 4 < len(sample) - sample.count(None)


def _moved(group: thrift.Struct, shift: int) -> thrift.Struct:
    group.pop(_GROUP_ORDINAL, None)  # optional, and too short for the largest files
    places: list[tuple[thrift.Struct, tuple[int, ...]]] = [(group, (_GROUP_OFFSET,))]
    for chunk in group[_GROUP_COLUMNS][1][1]:
        places += [(chunk, _CHUNK_OFFSETS), (chunk[_CHUNK_METADATA][1], _METADATA_OFFSETS)]
    for struct, fields in places:
        for field in fields:
            if field in struct and struct[field][1]:  # zero stands for none
                struct[field][1] += shift
    return group
