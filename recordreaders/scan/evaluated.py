"""Paths beyond the scanner's subset, evaluated by lxml on each record."""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate
from typing import Any
from xml.sax.saxutils import escape

import pyarrow as pa
from lxml import etree

from recordreaders.errors import DataError, JobError, quoted
from recordreaders.model import arrays
from recordreaders.model.job import Field
from recordreaders.model.paths import OWN_TEXT
from recordreaders.model.xpath import rewrite
from recordreaders.scan.found import Found
from recordreaders.scan.native import core

_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
_STRING_VALUE = "string()"


class Evaluator:
    """Belongs to one thread, as lxml's parsers and expressions do."""

    def __init__(self, namespaces: dict[str, str]) -> None:
        self._namespaces, self._compiled = namespaces, dict[str, etree.XPath]()
        # The scanner has checked the records; lxml would also refuse a namespace that is no proper URI.
        self._parser = etree.XMLParser(huge_tree=True, recover=True, collect_ids=False)

    def parse(self, records: pa.Array) -> list[etree._Element]:
        """As one document, which lxml reads without the GIL. No expression can look from one record to another."""
        root = etree.fromstring(b"".join((b"<all>", arrays.joined_bytes(records), b"</all>")), self._parser)
        for fault in self._parser.error_log.filter_from_fatals():
            raise DataError(f"lxml cannot read a record: {fault.message}", "Use only paths that the scanner follows.")
        return list(root)

    def evaluate(self, xpath: str, node: Any) -> Any:
        if xpath not in self._compiled:
            self._compiled[xpath] = etree.XPath(rewrite(xpath, self._namespaces), smart_strings=False)
        try:
            return self._compiled[xpath](node)
        except (etree.XPathError, TypeError) as error:
            raise JobError(f"{quoted(xpath)} cannot be evaluated: {error}", "Correct the path.") from None


class Evaluated:
    """A `Found`. A node is an element, a string, a number or a boolean; None is no match."""

    def __init__(self, evaluator: Evaluator, field: Field, owners: Sequence[Any]) -> None:
        self._evaluator, self._field = evaluator, field
        self._takes_own_text = field.path.endswith(OWN_TEXT)
        xpath = field.path.removesuffix(OWN_TEXT) + "." * self._takes_own_text
        results: list[Any] = [[] if owner is None else evaluator.evaluate(xpath, owner) for owner in owners]
        groups = [result if isinstance(result, list) else [] if _is_nan(result) else [result] for result in results]
        self.offsets, self.match_count = None, sum(map(len, groups))
        self.repeated: Sequence[int] = []
        if field.is_list:
            self._nodes = [node for group in groups for node in group]
            self.offsets = arrays.integers(accumulate(map(len, groups), initial=0), pa.int32())
        else:
            self._nodes = [group[0] if group else None for group in groups]
            self.repeated = [row for row, group in enumerate(groups) if len(group) > 1]
        self.count = len(self._nodes)

    def child(self, name: str, field: Field) -> Found:
        return Evaluated(self._evaluator, field, self._nodes)

    def presence(self, nil_counts: bool) -> pa.Array:
        return arrays.booleans(
            [
                node is not None and node is not False and (nil_counts or not _is_nil(node) or len(node.attrib) > 1)
                for node in self._nodes
            ]
        )

    def texts(self) -> tuple["core.Spans", list[int]]:
        elements = enumerate(self._nodes if self._takes_own_text else [])
        mixed = [row for row, node in elements if _has_children(node) and self._own_text(node).strip(" \t\r\n")]
        return core.Spans.of_strings(arrays.strings([self._text(node) for node in self._nodes])), mixed

    def _own_text(self, element: Any) -> str:
        return "".join(self._evaluator.evaluate("text()", element))

    def _text(self, node: Any) -> str | None:
        if node is None or isinstance(node, str):
            return node
        if isinstance(node, bool):
            return str(node).lower()
        if isinstance(node, float):
            return str(int(node)) if node.is_integer() else format(Decimal(repr(node)), "f")
        if isinstance(node, tuple):  # a namespace node
            return str(node[1])
        if self._field.type == "xml":
            return etree.tostring(node, encoding="unicode", with_tail=False)
        if _is_nil(node):
            return None
        if self._field.type == "inner_xml":
            children = (etree.tostring(child, encoding="unicode") for child in node)
            return escape(node.text or "", {"\r": "&#13;"}) + "".join(children)
        if self._takes_own_text:
            return None if _has_children(node) else self._own_text(node) or None
        return str(self._evaluator.evaluate(_STRING_VALUE, node)) if len(node) else node.text or ""


def _is_nan(result: Any) -> bool:
    return isinstance(result, float) and math.isnan(result)


def _has_children(node: Any) -> bool:
    return etree.iselement(node) and next(node.iterchildren("*"), None) is not None


def _is_nil(node: Any) -> bool:
    return etree.iselement(node) and node.get(_NIL) in ("true", "1") and not len(node) and not node.text
