"""Lines of Wukong's TSV to typed rows."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.errors import quoted
from recordreaders.model import arrays
from recordreaders.model.arrays import integer, text
from recordreaders.model.job import Field, arrow_schema
from recordreaders.model.types import TIME_TYPES
from recordreaders.scan.conversion import convert_strings
from recordreaders.scan.fields import default_of
from recordreaders.sinks.spelling import flat_schema
from recordreaders.sinks.wukong import decode_text

_TIME = r"^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)$"
_DATE = r"^(\d{4})(\d\d)(\d\d)(?:000000)?$"


def typed_rows(lines: pa.Array, fields: dict[str, Field]) -> tuple[pa.RecordBatch, dict[int, str]]:
    """A row for each line, and by row what is wrong with some. Empty fields may be missing from a line's end."""
    schema = arrow_schema(fields)
    width = len(flat_schema(schema))
    cells = pc.split_pattern(pc.ascii_rtrim(lines, "\t"), "\t")
    counts = pc.list_value_length(cells)
    problems = {
        row: f"the line has {counts[row].as_py() - 1} fields, and the struct has {width}"
        for row in pc.indices_nonzero(pc.greater(counts, integer(width + 1))).to_pylist()
    }
    padded = pc.list_slice(cells, 1, width + 1, return_fixed_size_list=True)
    texts = (pc.list_element(padded, integer(place)) for place in range(width))
    present = (pc.if_else(pc.equal(column, text("")), text(None), column) for column in texts)
    columns = [_column(name, field, present, problems) for name, field in fields.items()]
    return pa.RecordBatch.from_arrays(columns, schema=schema), problems


def _column(name: str, field: Field, cells: Iterator[pa.Array], problems: dict[int, str]) -> pa.Array:
    if field.fields and not field.gives_list:
        return _struct(name, field, cells, problems)
    texts = _decoded(next(cells))
    if field.gives_list:
        return _lists(name, field, texts, problems)
    values, unfit = _values(field, texts)
    for row in unfit:
        problems.setdefault(row, f"field {quoted(name)} is {field.type}, but the value is {quoted(texts[row].as_py())}")
    if field.default is not None:
        return values.fill_null(default_of(name, field))
    if field.required and field.value_type.is_text:
        return values.fill_null(text(""))
    if field.required:
        for row in pc.indices_nonzero(values.is_null()).to_pylist():
            problems.setdefault(row, f"field {quoted(name)} is required, but has no value")
    return values


def _struct(name: str, field: Field, cells: Iterator[pa.Array], problems: dict[int, str]) -> pa.Array:
    """One whose cells are all empty is None, if it may be."""
    own = [next(cells) for _ in flat_schema(arrow_schema(field.fields))]
    absent = pc.and_(pc.coalesce(*own).is_null(), arrays.boolean(not field.required))
    rest, inner = iter(own), dict[int, str]()
    children = [_column(f"{name}.{key}", member, rest, inner) for key, member in field.fields.items()]
    problems.update({row: reason for row, reason in inner.items() if not absent[row].as_py()})
    return pa.StructArray.from_arrays(children, fields=list(field.arrow_type), mask=absent)


def _values(field: Field, texts: pa.Array) -> tuple[pa.Array, dict[int, str]]:
    if field.type == "date":
        texts = pc.replace_substring_regex(texts, _DATE, r"\1-\2-\3")
    elif field.type in TIME_TYPES:
        texts = pc.replace_substring_regex(texts, _TIME, r"\1-\2-\3T\4:\5:\6" + "Z" * (field.type == "timestamptz"))
    kind = Field(path=".", type="bool") if field.type == "exists" else field
    return convert_strings(texts, kind.value_type)


def _decoded(texts: pa.Array) -> pa.Array:
    has_entity = pc.match_substring(texts, "&").fill_null(arrays.boolean(False))
    if not has_entity.true_count:
        return texts
    plain = arrays.strings(list(map(decode_text, texts.filter(has_entity).to_pylist())))
    return pc.replace_with_mask(texts, has_entity, plain)


def _lists(name: str, field: Field, texts: pa.Array, problems: dict[int, str]) -> pa.Array:
    """A list is JSON. Where some cannot be read, halving finds them."""
    try:
        parsed = [json.loads(one or "[]", parse_int=str, parse_float=str) for one in texts.to_pylist()]
        return _from_json(parsed, field, True)
    except (ValueError, RecursionError):
        if len(texts) == 1:
            problems.setdefault(0, f"field {quoted(name)} is no JSON list of its type: {quoted(texts[0].as_py())}")
            return pa.nulls(1, field.arrow_type)
    half, later = len(texts) // 2, dict[int, str]()
    halves = [_lists(name, field, texts[:half], problems), _lists(name, field, texts[half:], later)]
    problems.update({half + row: reason for row, reason in later.items()})
    return pa.concat_arrays(halves)


def _from_json(values: list[Any], field: Field, is_list: bool) -> pa.Array:
    expected = list if is_list else dict if field.fields else (str, bool)
    if not all(isinstance(value, expected) for value in values if value is not None):
        raise ValueError
    if is_list:
        offsets, items = [0], list[Any]()
        for value in values:
            items += value or ()
            offsets.append(len(items))
        return pa.ListArray.from_arrays(arrays.integers(offsets, pa.int32()), _from_json(items, field, False))
    if field.fields:
        children = [
            _from_json([(value or {}).get(key) for value in values], member, member.gives_list)
            for key, member in field.fields.items()
        ]
        absent = arrays.booleans([value is None for value in values])
        return pa.StructArray.from_arrays(children, fields=list(arrow_schema(field.fields)), mask=absent)
    column, unfit = _values(
        field, arrays.strings([json.dumps(one) if isinstance(one, bool) else one for one in values])
    )
    if unfit:
        raise ValueError
    return column
