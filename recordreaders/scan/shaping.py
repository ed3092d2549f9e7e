"""A field's `extract`, `split`, `format` and `join`, on whole columns."""

import re
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.errors import JobError, quoted
from recordreaders.model import arrays
from recordreaders.model.arrays import integer, text
from recordreaders.model.time_formats import MONTHS, compile_format
from recordreaders.model.types import ValueType
from recordreaders.scan.conversion import convert_strings

_OPENING_OF_GROUP = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^]])*\]|(\((?:\?P?<\w+>|(?!\?)))", re.DOTALL)
_MICROSECONDS_IN_A_DAY = 86_400_000_000


@cache
def _with_one_group(pattern: str) -> str:
    """Arrow wants every group named. The first keeps its capture; without one, the whole match is taken."""
    groups = iter(["(?P<value>"])
    named = _OPENING_OF_GROUP.sub(lambda found: next(groups, "(?:") if found[1] else found[0], pattern)
    return f"(?P<value>{named})" if next(groups, None) else named


def extract(texts: pa.Array, pattern: str) -> tuple[pa.Array, list[int]]:
    """What the pattern finds, and the rows where it finds nothing in a text that is not empty."""
    try:
        found = pc.extract_regex(texts, _with_one_group(pattern)).flatten()[0]
    except pa.ArrowInvalid as error:
        raise _wrong_pattern(pattern, error) from None
    return found, pc.indices_nonzero(pc.and_(found.is_null(), pc.not_equal(texts, text("")))).to_pylist()


def split(texts: pa.Array, pattern: str) -> tuple[pa.Array, pa.Array]:
    """The pieces that are not empty, and for each text the offset of its first."""
    try:
        if pc.match_substring_regex(arrays.strings([""]), pattern)[0].as_py():
            raise pa.ArrowInvalid("it matches where there is no text")
        lists = pc.split_pattern_regex(texts.fill_null(text("")), pattern)
    except pa.ArrowInvalid as error:
        raise _wrong_pattern(pattern, error) from None
    is_kept = pc.not_equal(lists.values, text(""))
    return lists.values.filter(is_kept), counts_before(is_kept).take(lists.offsets)


def counts_before(flags: pa.Array) -> pa.Array:
    """For each place, and for the end, how many flags before it are set."""
    return pc.cumulative_sum(pa.concat_arrays([arrays.integers([0], pa.int32()), flags.cast(pa.int32())]))


def join(lists: pa.Array, separator: str) -> pa.Array:
    """Null for an empty list."""
    filled = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null(text("")))
    is_empty = pc.equal(pc.list_value_length(lists), integer(0))
    return pc.if_else(is_empty, text(None), pc.binary_join(filled, text(separator)))


def _wrong_pattern(pattern: str, error: Exception) -> JobError:
    return JobError(f"the regular expression {quoted(pattern)} cannot be used: {error}", "Write it in RE2's syntax.")


def parse_times(texts: pa.Array, spelling: str, kind: ValueType) -> tuple[pa.Array, dict[int, str]]:
    """As `convert`, for times in a strptime format. They are spelled in ISO 8601, and read as any others are."""
    found = pc.extract_regex(texts, compile_format(spelling, kind.name))
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    if "epoch" in parts:
        values = pc.multiply(parts["epoch"].cast(pa.int64()), integer(1_000_000)).view(kind.arrow)
    else:
        values = convert_strings(_iso_text(parts, kind), kind)[0]
    if "day_of_year" in parts:
        values = _add_days(values, parts["day_of_year"].cast(pa.int64()), kind)
    is_unfit = pc.and_(values.is_null(), pc.not_equal(pc.ascii_trim_whitespace(texts), text("")))
    rows = pc.indices_nonzero(is_unfit)
    return values, dict(zip(rows.to_pylist(), texts.take(rows).to_pylist(), strict=True))


def _iso_text(parts: dict[str, pa.Array], kind: ValueType) -> pa.Array:
    def looked_up(keys: pa.Array, table: dict[str, int]) -> pa.Array:
        places = pc.index_in(pc.ascii_lower(keys), value_set=arrays.strings(list(table)))
        return arrays.strings([f"{number:02}" for number in table.values()]).take(places)

    def padded(name: str, default: str) -> pa.Array | pa.Scalar:
        return pc.ascii_lpad(parts[name], 2, "0") if name in parts else text(default)

    if "short_year" in parts:  # POSIX puts 69 in the last century and 68 in this
        parts["year"] = looked_up(parts["short_year"], {f"{year % 100:02}": year for year in range(1969, 2069)})
    if "month_name" in parts:
        months = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, None)}
        parts["month"] = looked_up(parts["month_name"], months)
    if "half" in parts:
        hours = {f"{hour % 12 or 12:02}{'ap'[hour // 12]}m": hour for hour in range(24)}
        parts["hour"] = looked_up(pc.binary_join_element_wise(padded("clock_hour", ""), parts["half"], text("")), hours)
    words = [parts["year"], text("-"), padded("month", "01"), text("-"), padded("day", "01")]
    if kind.name != "date":
        words += [text("T"), padded("hour", "00"), text(":"), padded("minute", "00"), text(":"), padded("second", "00")]
        words += [text("."), parts.get("fraction", text("0"))]
    if "zone" in parts:
        words.append(pc.replace_substring_regex(parts["zone"], "[A-Za-z]+", "Z"))
    return pc.binary_join_element_wise(*words, text(""))


def _add_days(new_years: pa.Array, days: pa.Array, kind: ValueType) -> pa.Array:
    stored, unit = (pa.int32(), 1) if kind.name == "date" else (pa.int64(), _MICROSECONDS_IN_A_DAY)
    shift = pc.multiply(pc.subtract(days, integer(1)), integer(unit))
    values = pc.add(new_years.view(stored), shift).cast(stored).view(kind.arrow)
    # A hundred days on, it is the same year in every zone.
    is_leap = pc.is_leap_year(pc.add(new_years.view(stored), integer(100 * unit)).cast(stored).view(_naive(kind)))
    fits = pc.and_(pc.greater(days, integer(0)), pc.less_equal(days, pc.if_else(is_leap, integer(366), integer(365))))
    return pc.if_else(fits, values, pa.nulls(1, kind.arrow)[0])


def _naive(kind: ValueType) -> pa.DataType:
    return kind.arrow if kind.name == "date" else pa.timestamp("us")
