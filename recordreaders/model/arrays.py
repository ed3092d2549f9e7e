"""Small Arrow values from Python ones.

`pa.array` and `pa.scalar` import pandas wherever it is installed, which takes longer than most jobs do. So does a
plain Python value given to a compute function.
"""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

import pyarrow as pa


def strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    validity = booleans([text is not None for text in texts]).buffers()[1] if None in texts else None
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def integers(numbers: Iterable[int], kind: pa.DataType | None = None) -> pa.Array:
    packed = array("i" if kind == pa.int32() else "q", numbers)
    return pa.Array.from_buffers(kind or pa.int64(), len(packed), [None, pa.py_buffer(packed)])


def booleans(flags: Sequence[bool]) -> pa.Array:
    bits = int("0" + "".join("1" if flag else "0" for flag in reversed(flags)), 2)
    return pa.Array.from_buffers(
        pa.bool_(), len(flags), [None, pa.py_buffer(bits.to_bytes(len(flags) // 8 + 1, "little"))]
    )


@lru_cache(maxsize=4096)
def text(value: str | None) -> pa.Scalar:
    return strings([value])[0]


def integer(value: int, kind: pa.DataType | None = None) -> pa.Scalar:
    return integers([value], kind)[0]


def boolean(value: bool) -> pa.Scalar:
    return booleans([value])[0]


def joined_bytes(texts: pa.Array) -> pa.Buffer:
    """The values of a string array, one after another, without a copy."""
    _, offsets, data = texts.buffers()
    places = memoryview(offsets)[: 4 * (texts.offset + len(texts) + 1)].cast("i")
    start, end = places[texts.offset], places[texts.offset + len(texts)]
    return data.slice(start, end - start) if end > start else pa.py_buffer(b"")
