"""From what a field's path found to its Arrow array, and the problems with its values."""

import bisect
from typing import NamedTuple

import pyarrow as pa

from recordreaders.errors import JobError, quoted
from recordreaders.model import arrays
from recordreaders.model.job import Field
from recordreaders.model.types import TIME_TYPES
from recordreaders.scan.conversion import convert, convert_strings, string_array
from recordreaders.scan.found import Found


class Problem(NamedTuple):
    row: int
    field: str
    reason: str | None = None  # without one, the value was made null, as the field asks
    remedy: str = ""


def build_field(
    name: str, field: Field, found: Found, matched: set[str], has_owner: pa.Array | None = None
) -> tuple[pa.Array, list[Problem]]:
    """`matched` gains the names of fields that had a match. `has_owner` is false where a struct above is null."""
    if found.match_count:
        matched.add(name)
    if field.type == "exists":
        return found.presence(True), []
    offsets = found.offsets
    if field.fields:
        values, problems = _struct(name, field, found, matched)
    else:
        values, offsets, problems = _values(name, field, found)
    if offsets is not None:
        values = pa.ListArray.from_arrays(offsets, values)
    if field.join is not None:
        from recordreaders.scan.shaping import join

        values = join(values, field.join)
    repeats = "Make it a list (list = true), or take the first with [1]."
    problems = [Problem(row, name, "has several matches", repeats) for row in found.repeated] + problems
    if field.default is not None:
        values = values.fill_null(default_of(name, field))
    if field.required and (values.null_count or field.gives_list):
        problems += [
            Problem(row, name, "is required, but has no value", "Give it a default.")
            for row in _lacking(values, has_owner)
        ]
    return values, problems


def default_of(name: str, field: Field) -> pa.Scalar:
    values, unfit = convert_strings(arrays.strings([field.default_text]), field.value_type)
    if unfit or values.null_count:
        reason = f"field {quoted(name)} is {field.type}, but its default is {quoted(str(field.default_text))}"
        raise JobError(reason, "Give a default of that type; a date or time in ISO 8601.")
    return values[0]


def _struct(name: str, field: Field, found: Found, matched: set[str]) -> tuple[pa.Array, list[Problem]]:
    present = found.presence(False)
    built = [
        build_field(f"{name}.{key}", member, found.child(key, member), matched, present)
        for key, member in field.fields.items()
    ]
    kind = field.arrow_type.value_type if field.is_list else field.arrow_type
    values = pa.Array.from_buffers(kind, found.count, present.buffers()[1:], children=[array for array, _ in built])
    return values, _to_owners([problem for _, problems in built for problem in problems], found.offsets)


def _values(name: str, field: Field, found: Found) -> tuple[pa.Array, pa.Array | None, list[Problem]]:
    """The values, the offsets of their lists, and the problems by row of the owner."""
    (spans, mixed), offsets = found.texts(), found.offsets
    problems = [Problem(row, name, "has both text and children", 'Read "." as inner_xml.') for row in mixed]
    if field.extract is None and field.split is None and field.format is None:
        values, unfit = convert(spans, field.value_type)
        return values, offsets, _to_owners(problems + _unfit_problems(name, field, unfit), offsets)
    from recordreaders.scan import shaping

    texts = string_array(spans)
    if field.extract is not None:
        texts, unmatched = shaping.extract(texts, field.extract)
        problems += [Problem(row, name) for row in unmatched]
    problems = _to_owners(problems, offsets)
    if field.split is not None:
        texts, starts = shaping.split(texts, field.split)
        offsets = starts if offsets is None else starts.take(offsets)
    if field.format is None:
        values, unfit = convert_strings(texts, field.value_type)
    else:
        values, unfit = shaping.parse_times(texts, field.format, field.value_type)
    return values, offsets, problems + _to_owners(_unfit_problems(name, field, unfit), offsets)


def _unfit_problems(name: str, field: Field, unfit: dict[int, str]) -> list[Problem]:
    if field.on_error == "null":
        return [Problem(row, name) for row in unfit]
    return [
        Problem(row, name, f"is {field.type}, but the value is {quoted(text)}", _remedy(field, text))
        for row, text in unfit.items()
    ]


def _remedy(field: Field, text: str) -> str:
    if field.type in TIME_TYPES and field.format is None:
        for other in TIME_TYPES:
            if not convert_strings(arrays.strings([text]), Field(path=".", type=other).value_type)[1]:
                return f"Change the field's type to {other}."
    if field.type in TIME_TYPES:
        return 'Give the field a format that fits, such as "%d/%m/%Y", or set on_error = "null".'
    return "Change the field's type."


def _to_owners(problems: list[Problem], offsets: pa.Array | None) -> list[Problem]:
    """From rows of a list's items to rows of the lists."""
    if offsets is None or not problems:
        return problems
    starts = offsets.to_pylist()
    return [problem._replace(row=bisect.bisect_right(starts, problem.row) - 1) for problem in problems]


def _lacking(values: pa.Array, has_owner: pa.Array | None) -> list[int]:
    import pyarrow.compute as pc

    lacks = (
        pc.equal(pc.list_value_length(values), arrays.integer(0)) if pa.types.is_list(values.type) else values.is_null()
    )
    return list(pc.indices_nonzero(lacks if has_owner is None else pc.and_(lacks, has_owner)).to_pylist())
