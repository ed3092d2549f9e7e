"""The paths that the scanner follows by itself: a subset of XPath, and the names of records."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from recordreaders.errors import JobError, quoted
from recordreaders.model.xpath import NCNAME, resolve_name

# Paths that are not XPath. The last three tell where the record came from.
OWN_TEXT, SOURCE, MEMBER, OFFSET = "#text", "#source", "#member", "#offset"
PROVENANCE = (SOURCE, MEMBER, OFFSET)

_NAME = rf"(?:{NCNAME}:)?(?:{NCNAME}|\*)"
_STEP = re.compile(
    rf"""\s*(?:(?P<self>\.)|(?P<attribute>@\s*)?(?P<name>{_NAME})"""
    rf"""(?:\[\s*@(?P<key>(?:{NCNAME}:)?{NCNAME})\s*=\s*(?P<value>"[^"]*"|'[^']*')\s*\])?"""
    r"(?:\[\s*(?P<position>[1-9]\d{0,8})\s*\])?)\s*(?P<slash>//?|$)"
)


class Step(NamedTuple):
    axis: Literal["child", "attribute", "loop"]  # a loop is `//`: the element and all its descendants
    uri: str | None = None
    name: str | None = None
    key: tuple[str | None, str, str] | None = None  # URI, local name and value of an attribute
    position: int = 0


class Path(NamedTuple):
    level: int  # how many `..` it starts with
    steps: tuple[Step, ...]
    takes: Literal["value", "own_text", "local_name"] = "value"

    @property
    def ends_in_attribute(self) -> bool:
        return bool(self.steps) and self.steps[-1].axis == "attribute"


def simple_path(xpath: str, namespaces: Mapping[str, str]) -> Path | None:
    """The path, if it is in the scanner's subset."""
    rest = xpath.strip()
    if named := re.fullmatch(r"local-name\(\s*(\.|\.\.(?:/\.\.)*)?\s*\)", rest):
        return Path((named[1] or "").count(".."), (), "local_name")
    if rest == OWN_TEXT or rest.endswith(f"/{OWN_TEXT}"):
        element = simple_path(rest.removesuffix(OWN_TEXT) + ".", namespaces)
        return element._replace(takes="own_text") if element and not element.ends_in_attribute else None
    level = 0
    while rest.startswith("../"):
        level, rest = level + 1, rest[3:]
    steps: list[Step] = []
    while found := _STEP.match(rest):
        if found["name"]:
            if found["attribute"] and (found["key"] or found["position"] or found["slash"]):
                return None
            steps.append(_step(found, namespaces))
        elif steps and steps[-1].axis == "loop":
            return None
        if not found["slash"]:
            # An ancestor's text, or its descendants, would take in the records themselves.
            return None if level and (not steps or steps[0].axis == "loop") else Path(level, tuple(steps))
        steps += [Step("loop")] * (found["slash"] == "//")
        rest = rest[found.end() :]
    return None


def _step(found: re.Match[str], namespaces: Mapping[str, str]) -> Step:
    key = None
    if found["key"]:
        uri, local = resolve_name(found["key"], namespaces)
        key = (uri, str(local), found["value"][1:-1])
    uri, local = resolve_name(found["name"], namespaces)
    return Step("attribute" if found["attribute"] else "child", uri, local, key, int(found["position"] or 0))


def record_paths(record: str, namespaces: Mapping[str, str]) -> list[tuple[Step, ...]]:
    """The ways from the document to a record."""
    paths = []
    for choice in map(str.strip, record.split("|")):
        if not re.fullmatch(rf"(?://)?{_NAME}|(?:/{_NAME})+", choice):
            raise JobError(
                f"{quoted(record)} does not name a record",
                'Give a name ("row"), several ("node|way") or a path from the root ("/rss/channel/item").',
            )
        steps = tuple(Step("child", *resolve_name(name, namespaces)) for name in choice.split("/") if name)
        paths.append(steps if re.match("/[^/]", choice) else (Step("loop"), *steps))
    return paths
