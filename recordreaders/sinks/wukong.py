"""Wukong's TSV: a struct's name, then its fields. Text is ASCII with XHTML entities, and times are 14 digits in UTC."""

import re
from html.entities import codepoint2name, name2codepoint

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.model.arrays import joined_bytes, text
from recordreaders.sinks.spelling import as_text, concat, flat_columns, replace_characters

_ASCII_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\\": "&#x5C;"}
_ASCII_ENTITIES |= {chr(code): f"&#{code};" for code in (*range(32), 127)}
_NAMES = {b"&#%d;" % code: f"&{name};".encode() for code, name in codepoint2name.items() if code > 127}
_MAY_HAVE_A_NAME = re.compile(rb"(&#(?:\d{3}|[89]\d{3});)")
_CODES = name2codepoint | {"apos": ord("'")}
_ENTITY = re.compile(r"(&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w+);)", re.ASCII)


def snake_case(name: str) -> str:
    """`HackernewsComment` is `hackernews_comment`, and `XMLRow` is `xml_row`."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\W", "_", name).lower()


def encode_rows(name: str, rows: pa.RecordBatch, timezone: str | None) -> bytes:
    cells = [_cells(column, timezone) for column in flat_columns(rows.columns)]
    cells[-1] = concat(cells[-1].fill_null(text("")), "\n")
    lines = pc.binary_join_element_wise(text(snake_case(name)), *cells, text("\t"), null_handling="replace")
    return _in_ascii(joined_bytes(lines).to_pybytes())


def _cells(column: pa.Array, timezone: str | None) -> pa.Array:
    kind = column.type
    if pa.types.is_string(kind):
        return replace_characters(column, _ASCII_ENTITIES)
    if not pa.types.is_temporal(kind):
        return as_text(column)
    if pa.types.is_timestamp(kind):
        if timezone and not kind.tz:
            column = _in_utc(column, timezone)
        column = column.view(pa.timestamp(kind.unit))
    digits = column.cast(pa.string())
    # From the right: the fraction, then the separators of `2011-02-03 04:05:06.789`.
    for start, stop in ((19, 99), (16, 17), (13, 14), (10, 11), (7, 8), (4, 5)):
        digits = pc.binary_replace_slice(digits, start, stop, "")
    return digits


def _in_utc(times: pa.Array, timezone: str) -> pa.Array:
    """A time that a change of the clocks repeats or skips is read with the offset from before the change."""
    earliest = pc.assume_timezone(times, timezone, ambiguous="earliest", nonexistent="earliest")
    return pc.add(earliest, pc.subtract(times, pc.local_timestamp(earliest)))


def _in_ascii(lines: bytes) -> bytes:
    if lines.isascii():
        return lines
    pieces = _MAY_HAVE_A_NAME.split(lines.decode().encode("ascii", "xmlcharrefreplace"))
    pieces[1::2] = map(_NAMES.get, pieces[1::2], pieces[1::2])
    return b"".join(pieces)


def decode_text(encoded: str) -> str:
    """Reverses the encoding of a cell. What is no entity stays as it is."""
    pieces = _ENTITY.split(encoded)
    pieces[1::2] = map(_characters.__getitem__, pieces[1::2])
    return "".join(pieces)


class _Characters(dict[str, str]):
    def __missing__(self, entity: str) -> str:
        name = entity[1:-1]
        code = int(name[2:], 16) if name[:2] in ("#x", "#X") else int(name[1:]) if name[0] == "#" else _CODES.get(name)
        if code is None or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            return entity
        return self.setdefault(entity, chr(code))


_characters = _Characters()
