"""A `where` condition on whole columns, with XPath's meaning: a comparison holds if it does for any match."""

from collections.abc import Callable, Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.model import arrays
from recordreaders.model.conditions import Junction, Test
from recordreaders.model.job import Field
from recordreaders.model.types import ValueType
from recordreaders.scan.conversion import convert_strings
from recordreaders.scan.shaping import counts_before

_COMPARE = {
    "=": pc.equal,
    "!=": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}


def tests_in(condition: Test | Junction) -> Iterator[Test]:
    if isinstance(condition, Test):
        yield condition
    else:
        for term in condition.terms:
            yield from tests_in(term)


def field_for(test: Test) -> Field:
    return Field(path=test.path, type="exists") if test.operator == "exists" else Field(path=test.path, is_list=True)


def holds(condition: Test | Junction, column_for: Callable[[Test], pa.Array]) -> pa.Array:
    if isinstance(condition, Junction):
        terms = [holds(term, column_for) for term in condition.terms]
        return (
            pc.invert(*terms)
            if condition.operator == "not"
            else reduce(pc.and_ if condition.operator == "and" else pc.or_, terms)
        )
    operator, _, operand = condition
    lists = column_for(condition)
    if operator == "exists":
        return lists
    texts, starts, ends = lists.values.fill_null(arrays.text("")), lists.offsets[:-1], lists.offsets[1:]
    if operator in ("contains", "starts-with"):  # these look at the first match only
        first = texts.take(pc.if_else(pc.less(starts, ends), starts, pa.nulls(1, pa.int32())[0]))
        search = pc.match_substring if operator == "contains" else pc.starts_with
        return search(first.fill_null(arrays.text("")), operand)
    if isinstance(operand, str):
        passes = _COMPARE[operator](texts, arrays.text(operand))
    else:
        numbers = convert_strings(texts, ValueType("float64"))[0]
        passes = _COMPARE[operator](numbers, arrays.text(repr(operand)).cast(pa.float64()))
    passed = counts_before(passes.fill_null(arrays.boolean(operator == "!=")))
    return pc.less(passed.take(starts), passed.take(ends))
