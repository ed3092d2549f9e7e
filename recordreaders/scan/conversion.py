"""Texts to typed Arrow arrays."""

import pyarrow as pa

from recordreaders.model import arrays
from recordreaders.model.types import ValueType
from recordreaders.scan.native import core


def string_array(spans: "core.Spans") -> pa.Array:
    buffers = [spans.validity(pa.allocate_buffer), *spans.strings(pa.allocate_buffer)]
    return pa.Array.from_buffers(pa.string(), spans.count, buffers)


def convert(spans: "core.Spans", kind: ValueType) -> tuple[pa.Array, dict[int, str]]:
    """The values and, by row, the texts that are none of this type. Those rows are null."""
    if kind.is_text:
        return string_array(spans), {}
    numbers = spans.parse(kind.name, kind.precision, kind.scale, pa.allocate_buffer)
    unfit = spans.unfit_texts(numbers)
    if kind.name == "decimal":
        return string_array(spans).cast(kind.arrow), unfit
    if kind.name == "float64" and spans.has_numerals:
        return _floats(string_array(spans), unfit)
    stored = kind.arrow if kind.arrow.bit_width == 64 else pa.int64()
    values = pa.Array.from_buffers(stored, spans.count, [spans.validity(pa.allocate_buffer), numbers])
    if kind.name == "date":
        return values.cast(pa.int32()).view(kind.arrow), unfit
    return values if stored == kind.arrow else values.cast(kind.arrow), unfit


def convert_strings(texts: pa.Array, kind: ValueType) -> tuple[pa.Array, dict[int, str]]:
    return (texts, {}) if kind.is_text else convert(core.Spans.of_strings(texts), kind)


def _floats(texts: pa.Array, unfit: dict[int, str]) -> tuple[pa.Array, dict[int, str]]:
    import pyarrow.compute as pc

    values = texts.cast(pa.float64())
    infinite = pc.is_inf(values)
    if infinite.true_count:
        overflowed = pc.and_(infinite, pc.match_substring_regex(texts, r"\d"))
        unfit |= {row: texts[row].as_py() for row in pc.indices_nonzero(overflowed).to_pylist()}
        values = pc.if_else(overflowed, arrays.text(None).cast(pa.float64()), values)
    return values, unfit
