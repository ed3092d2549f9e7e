"""Columns as text: plain values, JSON, and flat tables of those."""

import json
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.model.arrays import joined_bytes, text

_JSON_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_JSON_ESCAPES |= {chr(code): f"\\u{code:04x}" for code in range(32) if chr(code) not in _JSON_ESCAPES}


def concat(*words: pa.Array | str) -> pa.Array:
    """Null wherever a word is."""
    return pc.binary_join_element_wise(*(text(word) if isinstance(word, str) else word for word in words), text(""))


def replace_characters(texts: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """In order. Looking for a character is far quicker than replacing it nowhere."""
    content = joined_bytes(texts).to_pybytes()
    for character, replacement in replacements.items():
        if character.encode() in content:
            texts = pc.replace_substring(texts, character, replacement)
    return texts


def flat_schema(schema: pa.Schema) -> pa.Schema:
    """A struct's fields become columns `struct.field`, and a list becomes a string."""
    fields: dict[str, pa.DataType] = {}

    def add(name: str, kind: pa.DataType) -> None:
        if pa.types.is_struct(kind):
            for member in kind:
                add(f"{name}.{member.name}", member.type)
        elif name in fields:
            add(f"{name}_", kind)
        else:
            fields[name] = pa.string() if pa.types.is_list(kind) else kind

    for column in schema:
        add(column.name, column.type)
    return pa.schema(fields.items())


def flat_columns(columns: list[pa.Array]) -> list[pa.Array]:
    """The columns of `flat_schema`, with lists as JSON."""
    flat = []
    for column in columns:
        if pa.types.is_struct(column.type):
            flat += flat_columns(column.flatten())
        else:
            flat.append(as_json(column) if pa.types.is_list(column.type) else column)
    return flat


def as_text(column: pa.Array) -> pa.Array:
    """Times are in ISO 8601, and a float never looks like an integer."""
    kind = column.type
    if pa.types.is_timestamp(kind):
        spelled = pc.binary_replace_slice(column.view(pa.timestamp(kind.unit)).cast(pa.string()), 10, 11, "T")
        return concat(spelled, "Z") if kind.tz else spelled
    spelled = column.cast(pa.string())
    if pa.types.is_floating(kind):
        return pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(spelled, "-")), concat(spelled, ".0"), spelled)
    return spelled


def as_json(column: pa.Array) -> pa.Array:
    """Null stays null. JSON has no numbers that are not finite, so those are strings."""
    kind = column.type
    if pa.types.is_struct(kind):
        members = json_object([member.name for member in kind], column.flatten())
        return pc.if_else(column.is_valid(), members, text(None)) if column.null_count else members
    if pa.types.is_list(kind):
        start = column.offsets[0]
        items = as_json(column.values[start.as_py() : column.offsets[-1].as_py()]).fill_null(text("null"))
        lists = concat(
            "[", pc.binary_join(pa.ListArray.from_arrays(pc.subtract(column.offsets, start), items), text(",")), "]"
        )
        return pc.if_else(column.is_valid(), lists, text(None)) if column.null_count else lists
    spelled = as_text(column)
    if pa.types.is_string(kind):
        return concat('"', replace_characters(spelled, _JSON_ESCAPES), '"')
    if pa.types.is_floating(kind):
        named = replace_characters(spelled, {"nan": '"NaN"', "-inf": '"-Infinity"'})
        return pc.if_else(pc.equal(named, text("inf")), text('"Infinity"'), named)
    return concat('"', spelled, '"') if pa.types.is_temporal(kind) else spelled


def json_object(names: list[str], columns: list[pa.Array], ending: str = "}") -> pa.Array:
    words: list[pa.Array | str] = []
    for name, column in zip(names, columns, strict=True):
        words += [
            ("," if words else "{") + json.dumps(name, ensure_ascii=False) + ":",
            as_json(column).fill_null(text("null")),
        ]
    return concat(*words, ending)
