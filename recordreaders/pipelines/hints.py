"""Suggests the path that a field which never matched may have meant."""

import difflib
import re

from lxml import etree


def likely_path(path: str, sample: bytes, taken: set[str]) -> str | None:
    """`sample` is the markup of some records, and `taken` has the paths of the fields."""
    holder = etree.fromstring(b"<sample>%s" % sample, etree.XMLParser(recover=True, resolve_entities=False))
    paths: dict[str, None] = {}
    for record in holder.iterchildren("*"):
        _collect(record, "", paths)
    wanted = _last_name(path)

    def likeness(other: str) -> float:
        by_name = difflib.SequenceMatcher(None, wanted, _last_name(other)).ratio()
        return by_name + difflib.SequenceMatcher(None, path, other).ratio() / 100

    best = max((other for other in paths if other not in taken), key=likeness, default=None)
    return best if best and best != path and likeness(best) > 0.6 else None


def _collect(element: etree._Element, above: str, paths: dict[str, None]) -> None:
    for attribute in element.attrib:
        paths[f"{above}@{_local(attribute)}"] = None
    for child in element.iterchildren("*"):
        paths[above + _local(str(child.tag))] = None
        _collect(child, f"{above}{_local(str(child.tag))}/", paths)


def _local(name: str) -> str:
    return re.split("[}:]", name)[-1]


def _last_name(path: str) -> str:
    return re.split("[/@:]", re.sub(r"\[.*?\]", "", path))[-1].lower()
