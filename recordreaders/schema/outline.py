"""A survey for people to read: each path with its type, how often it is there, and examples."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from recordreaders.errors import quoted
from recordreaders.scan.survey import Node
from recordreaders.schema.inference import is_flag, is_too_deep, type_of

_EXAMPLE_WIDTH, _NAME_WIDTH = 24, 48


class Line(NamedTuple):
    path: str
    type: str  # empty for an element that only holds others
    present: float  # the share of its parents that have it
    repeats: bool
    examples: list[str]


def outline(node: Node, above: str = "") -> Iterator[Line]:
    if node.has_text and not above:
        yield Line(".", _kind(node), 1.0, False, node.examples)
    for inner in node.attributes + ([] if node.is_mixed else node.children):
        path = f"{above}{'@' * inner.is_attribute}{inner.name}"
        yield Line(path, _kind(inner), inner.parents / node.count, inner.repeats, list(dict.fromkeys(inner.examples)))
        yield from outline(inner, f"{path}/")


def _kind(node: Node) -> str:
    if node.is_mixed or is_too_deep(node):
        return "inner_xml" if node.is_mixed else "xml"
    return "exists" if is_flag(node) else type_of(node) if node.has_text or not node.below else ""


def as_tree(lines: list[Line]) -> str:
    names = ["  " * line.path.count("/") + line.path.rpartition("/")[2] for line in lines]
    width = min(max(map(len, ["path", *names])), _NAME_WIDTH)
    rows: list[tuple[Any, ...]] = [("path", "type", "present", "repeats", "examples")]
    for name, line in zip(names, lines, strict=True):
        # Neither 0% nor 100% is reached by rounding.
        share = "100%" if line.present == 1 else "<1%" if line.present < 0.01 else f"{min(line.present, 0.99):.0%}"
        examples = ", ".join(quoted(example, _EXAMPLE_WIDTH) for example in line.examples[:2])
        rows.append((name, line.type, share, "yes" * line.repeats, examples))
    return "\n".join("{:{width}}  {:13}  {:>7}  {:7}  {}".format(*row, width=width).rstrip() for row in rows)


def candidates(node: Node, above: str = "") -> Iterator[tuple[str, int]]:
    """Elements inside the record that repeat and have a structure, and so could be records instead."""
    for child in [] if node.is_mixed else node.children:
        if child.repeats and child.below:
            yield above + child.local, child.count
        else:
            yield from candidates(child, f"{above}{child.local}/")
