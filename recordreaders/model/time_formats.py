"""strptime formats as regular expressions. The C library's strptime reads 31 February, and follows the locale."""

import re
from functools import cache

from recordreaders.errors import JobError, quoted

MONTHS = "january february march april may june july august september october november december".split()
_DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>1[0-2]|0?[1-9])",
    "b": f"(?P<month_name>{'|'.join(name[:3] for name in MONTHS)})",
    "B": f"(?P<month_name>{'|'.join(MONTHS)})",
    "d": r"(?P<day>3[01]|[12]\d|0?[1-9])",
    "j": r"(?P<day_of_year>\d{1,3})",
    "H": r"(?P<hour>2[0-3]|[01]?\d)",
    "I": r"(?P<clock_hour>1[0-2]|0?[1-9])",
    "p": r"(?P<half>[ap]m)",
    "M": r"(?P<minute>[0-5]?\d)",
    "S": r"(?P<second>[0-5]?\d)",
    "f": r"(?P<fraction>\d+)",
    "s": r"(?P<epoch>-?\d{1,11})",
    "z": r"(?P<zone>Z|UTC?|GMT|[-+]\d\d(?::?\d\d)?)",
    "Z": r"(?P<zone>Z|UTC?|GMT)",
    "a": r"(?:mon|tue|wed|thu|fri|sat|sun)",
    "A": r"(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    "%": "%",
}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d", "%h": "%b"}


@cache
def compile_format(spelling: str, type_name: str) -> str:
    def translate(found: re.Match[str]) -> str:
        if not found[0].startswith("%"):
            return r"\s+" if found[0].isspace() else re.escape(found[0])
        if found[0][1:] not in _DIRECTIVES:
            known = " ".join([*(f"%{letter}" for letter in _DIRECTIVES), *_SHORTHANDS])
            raise JobError(f"the format {quoted(spelling)} has the unknown directive {found[0]}", f"Use: {known}")
        return _DIRECTIVES[found[0][1:]]

    expanded = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), spelling)
    pattern = rf"(?i)^\s*{re.sub(r'%.?|[^%]', translate, expanded)}\s*$".replace(r"\s+\s+", r"\s+")
    parts = re.findall(r"\(\?P<(\w+)>", pattern)
    problem = _problem(parts, type_name)
    if problem:
        raise JobError(f"the format {quoted(spelling)} {problem}", "Change the format or the type.")
    return pattern


def _problem(parts: list[str], type_name: str) -> str | None:
    if len(set(parts)) < len(parts):
        return "has a part twice"
    if not {"year", "short_year", "epoch"} & set(parts):
        return "has no year"
    if ("clock_hour" in parts) != ("half" in parts):
        return "needs both %I and %p, or neither"
    if type_name == "date" and {"hour", "clock_hour", "minute", "second", "fraction", "zone", "epoch"} & set(parts):
        return "has a time of day, which a date would lose"
    if type_name == "timestamp" and "zone" in parts:
        return "has a zone, which only a timestamptz keeps"
    if type_name == "timestamptz" and not {"zone", "epoch"} & set(parts):
        return "has no zone, which a timestamptz needs"
    return None
