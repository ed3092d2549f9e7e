"""The spellings of typed values. Only `data[start:end]` counts, but seven bytes more must be there."""

from __future__ import annotations

from array import array
from dataclasses import dataclass
from typing import Final

import cython
from cython import Py_ssize_t as Index
from cython import bint, cast, cfunc, inline, longlong, nogil, p_uchar, ulonglong

from .memory import ALL_BITS, EACH_BYTE, bits_of, load_word, numbers_of

INT64_MAX: Final = cast(ulonglong, 0x7FFFFFFFFFFFFFFF)
EXACT_DIGITS: Final = 15
MICROSECONDS: Final = 1_000_000
SECONDS_IN_A_DAY: Final = 86_400
FIRST_SECOND: Final = -cast(longlong, 62_135_596_800)  # of the year 1
LAST_SECOND: Final = cast(longlong, 253_402_300_799)  # of the year 9999

# Compiled, 10**zeros would be a float.
POWERS_OF_TEN = array("q", [int("1" + "0" * zeros) for zeros in range(EXACT_DIGITS)])
powers_of_ten = cython.declare("long long *", cast("long long *", numbers_of(POWERS_OF_TEN, "q")))

# What a parser found.
NO_VALUE: Final = 0
A_DATE: Final = 1
A_LOCAL_TIME: Final = 2
A_ZONED_TIME: Final = 3
A_NUMBER: Final = 4
A_NUMERAL: Final = 5  # well spelled, and left for Arrow to convert


@dataclass
class Parsed:
    found: cython.int
    number: longlong


@dataclass
class Numeral:
    """A decimal numeral: sign, `whole` digits from `start`, a point and `scale` digits; `end` is where that ends."""

    start: Index
    whole: Index
    scale: Index
    end: Index


@cfunc
@inline
@nogil
def is_digit(byte: cython.uchar) -> bint:
    return ord("0") <= byte <= ord("9")


@cfunc
@inline
@nogil
def skip_digits(data: p_uchar, at: Index, end: Index) -> Index:
    while at < end and is_digit(data[at]):
        at += 1
    return at


@cfunc
@inline
@nogil
def skip_sign(data: p_uchar, at: Index, end: Index) -> Index:
    return at + (at < end and (data[at] == ord("-") or data[at] == ord("+")))


@cfunc
@inline
@nogil
def few_digits(data: p_uchar, at: Index, count: Index) -> longlong:
    """The number that one to eight digits spell, or -1. Neighbours are joined to pairs, then fours, then all."""
    word: ulonglong = (load_word(data, at) ^ EACH_BYTE * 0x30) << (64 - 8 * count) & ALL_BITS
    if (word | word + EACH_BYTE * 0x76) & EACH_BYTE * 0x80:
        return -1
    word = word * 10 + (word >> 8) & cast(ulonglong, 0x00FF00FF00FF00FF)
    word = word * 100 + (word >> 16) & cast(ulonglong, 0x0000FFFF0000FFFF)
    return cast(longlong, word * 10_000 + (word >> 32) & cast(ulonglong, 0xFFFFFFFF))


@cfunc
@inline
@nogil
def read_digits(data: p_uchar, at: Index, end: Index) -> ulonglong:
    """The number that up to nineteen digits spell, or ALL_BITS."""
    number: ulonglong = 0
    count: Index = ((end - at - 1) & 7) + 1
    while at < end:
        digits = few_digits(data, at, count)
        if digits < 0:
            return ALL_BITS
        number, at, count = number * 100_000_000 + digits, at + count, 8
    return number


@cfunc
@inline
@nogil
def parse_integer(data: p_uchar, start: Index, end: Index) -> Parsed:
    negative: bint = data[start] == ord("-")
    at = skip_sign(data, start, end)
    while end - at > 19 and data[at] == ord("0"):
        at += 1
    if at == end or end - at > 19:
        return Parsed(NO_VALUE, 0)
    size = read_digits(data, at, end)
    if size > INT64_MAX + negative:
        return Parsed(NO_VALUE, 0)
    return Parsed(A_NUMBER, -cast(longlong, size - 1) - 1 if negative else cast(longlong, size))


@cfunc
@nogil
def spells(
    data: p_uchar, start: Index, end: Index, word: cython.p_const_uchar, length: Index, case_bit: cython.int
) -> bint:
    """Whether this is `word`, which is in lower case. With a `case_bit` of 32, in any case."""
    if end - start != length:
        return False
    at: Index = 0
    while at < length and data[start + at] | case_bit == word[at]:
        at += 1
    return at == length


@cfunc
@nogil
def parse_boolean(data: p_uchar, start: Index, end: Index) -> Parsed:
    if spells(data, start, end, b"1", 1, 0) or spells(data, start, end, b"true", 4, 32):
        return Parsed(A_NUMBER, 1)
    if spells(data, start, end, b"0", 1, 0) or spells(data, start, end, b"false", 5, 32):
        return Parsed(A_NUMBER, 0)
    return Parsed(NO_VALUE, 0)


@cfunc
@inline
@nogil
def read_numeral(data: p_uchar, start: Index, end: Index) -> Numeral:
    start = skip_sign(data, start, end)
    point = skip_digits(data, start, end)
    if point == end or data[point] != ord("."):
        return Numeral(start, point - start, 0, point)
    last = skip_digits(data, point + 1, end)
    return Numeral(start, point - start, last - point - 1, last)


@cfunc
@nogil
def is_float(data: p_uchar, start: Index, end: Index) -> bint:
    numeral = read_numeral(data, start, end)
    if numeral.whole + numeral.scale == 0:
        at = numeral.start
        return (
            spells(data, at, end, b"inf", 3, 32)
            or spells(data, at, end, b"infinity", 8, 32)
            or spells(data, start, end, b"nan", 3, 32)
        )
    if numeral.end == end:
        return True
    at = skip_sign(data, numeral.end + 1, end)
    return data[numeral.end] | 32 == ord("e") and at < end and skip_digits(data, at, end) == end


@cfunc
@inline
@nogil
def short_float(data: p_uchar, start: Index, end: Index) -> Parsed:
    """The bits of a float with so few digits that they, and their power of ten, are exact; so the division is too."""
    at = skip_sign(data, start, end)
    if end - at > EXACT_DIGITS or at == end or not is_digit(data[end - 1]):
        return Parsed(NO_VALUE, 0)
    digits: longlong = 0
    while at < end and is_digit(data[at]):
        digits, at = digits * 10 + (data[at] - ord("0")), at + 1
    if at < end and data[at] != ord("."):
        return Parsed(NO_VALUE, 0)
    scale = max(end - at - 1, 0)
    fraction = read_digits(data, end - scale, end)
    if fraction == ALL_BITS:
        return Parsed(NO_VALUE, 0)
    digits = digits * powers_of_ten[scale] + cast(longlong, fraction)
    size: cython.double = cast(cython.double, digits) / cast(cython.double, powers_of_ten[scale])
    return Parsed(A_NUMBER, bits_of(-size if data[start] == ord("-") else size))


@cfunc
@nogil
def fit_decimal(data: p_uchar, start: Index, end: Index, precision: Index, scale: Index) -> Index:
    """Where the numeral ends without the zeros that the scale has no room for; 0 if it does not fit."""
    numeral = read_numeral(data, start, end)
    if numeral.end != end or numeral.whole + numeral.scale == 0:
        return 0
    zeros: Index = 0
    while zeros < numeral.whole and data[numeral.start + zeros] == ord("0"):
        zeros += 1
    digits = numeral.scale
    while digits > scale and data[end - 1] == ord("0"):
        digits -= 1
        end -= 1
    if digits > scale or numeral.whole - zeros > precision - scale:
        return 0
    return end if numeral.whole + digits else end + 1


@cfunc
@inline
@nogil
def two_digits(data: p_uchar, at: Index) -> Index:
    """Their number, or one that is too large for any part of a date."""
    if is_digit(data[at]) and is_digit(data[at + 1]):
        return (data[at] - ord("0")) * 10 + data[at + 1] - ord("0")
    return 10_000


@cfunc
@inline
@nogil
def parse_date(data: p_uchar, at: Index) -> Parsed:
    """Ten bytes, as days since 1970."""
    year = two_digits(data, at) * 100 + two_digits(data, at + 2)
    month, day = two_digits(data, at + 5), two_digits(data, at + 8)
    if data[at + 4] != ord("-") or data[at + 7] != ord("-") or not (1 <= year <= 9999 and 1 <= month <= 12):
        return Parsed(NO_VALUE, 0)
    if not 1 <= day <= 28:
        is_leap: bint = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        if day == 0 or day > (28 + is_leap if month == 2 else 30 + (month + month // 8) % 2):
            return Parsed(NO_VALUE, 0)
    # Counted from March, so that the leap day ends the year.
    is_early: Index = month <= 2
    year -= is_early
    day_of_year = (153 * (month - 3 + 12 * is_early) + 2) // 5 + day - 1
    return Parsed(A_DATE, year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719_468)


@cfunc
@nogil
def parse_time(data: p_uchar, start: Index, end: Index) -> Parsed:
    """ISO 8601: a date as days, or a date and a time as microseconds, since 1970."""
    if end - start != 10 and end - start < 16:
        return Parsed(NO_VALUE, 0)
    date = parse_date(data, start)
    if end - start == 10 or date.found == NO_VALUE:
        return date
    hour, minute = two_digits(data, start + 11), two_digits(data, start + 14)
    second: Index = 0
    fraction: Index = 0
    at = start + 16
    if at + 3 <= end and data[at] == ord(":"):
        second = two_digits(data, at + 1)
        at += 3
        if at + 1 < end and data[at] == ord(".") and is_digit(data[at + 1]):
            at += 1
            for _ in range(6):
                fraction *= 10
                if at < end and is_digit(data[at]):
                    fraction += data[at] - ord("0")
                    at += 1
            while at < end and data[at] == ord("0"):
                at += 1
    separated: bint = (data[start + 10] == ord("T") or data[start + 10] == ord(" ")) and data[start + 13] == ord(":")
    zone = parse_zone(data, at, end)
    if not separated or hour > 23 or minute > 59 or second > 59 or zone.found == NO_VALUE:
        return Parsed(NO_VALUE, 0)
    seconds = date.number * SECONDS_IN_A_DAY + hour * 3600 + (minute - zone.number) * 60 + second
    if not FIRST_SECOND <= seconds <= LAST_SECOND:
        return Parsed(NO_VALUE, 0)
    return Parsed(zone.found, seconds * MICROSECONDS + fraction)


@cfunc
@inline
@nogil
def parse_zone(data: p_uchar, at: Index, end: Index) -> Parsed:
    """Nothing, `Z`, `+hh`, `+hhmm` or `+hh:mm`, as minutes."""
    length = end - at
    if length == 0:
        return Parsed(A_LOCAL_TIME, 0)
    if length == 1 and data[at] == ord("Z"):
        return Parsed(A_ZONED_TIME, 0)
    if skip_sign(data, at, end) == at or not (length == 3 or length == 5 or (length == 6 and data[at + 3] == ord(":"))):
        return Parsed(NO_VALUE, 0)
    hours = two_digits(data, at + 1)
    minutes: Index = two_digits(data, end - 2) if length > 3 else 0
    if hours > 23 or minutes > 59:
        return Parsed(NO_VALUE, 0)
    return Parsed(A_ZONED_TIME, (hours * 60 + minutes) * (-1 if data[at] == ord("-") else 1))
