"""Documents as lxml trees, and back. No DTD, entity or other file is ever opened for one."""

import codecs
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from lxml import etree

from recordreaders.errors import JobError, quoted
from recordreaders.model import xpath
from recordreaders.modules.workspace import ModuleError
from recordreaders.stores.document import Document

_DECLARATIONS = (b"<?xml ", b"<?xml\n", b"<?xml\r", b"<?xml\t")
_DECLARED_ENCODING = re.compile(r"""\A(\ufeff?<\?xml\s[^>]*?encoding\s*=\s*["'])([^"']*)""")


class _Parsers(threading.local):
    def __init__(self) -> None:
        self.strict, self.recovering = (
            etree.XMLParser(
                resolve_entities="internal",
                no_network=True,
                huge_tree=True,
                collect_ids=False,
                strip_cdata=False,
                recover=recovers,
            )
            for recovers in (False, True)
        )


_parsers = _Parsers()


def parse(content: bytes, what: str = "the document") -> etree._Element:
    """Allows one fault, as the scanner does: a namespace that is no proper URI."""
    try:
        return etree.fromstring(content, _parsers.strict)
    except etree.XMLSyntaxError as error:
        if {fault.type_name for fault in _parsers.strict.error_log.filter_from_errors()} != {"WAR_NS_URI"}:
            raise ModuleError(f"{what} is not well-formed: {error.msg}") from None
    return etree.fromstring(content, _parsers.recovering)


def as_string(content: bytes) -> str:
    """Of XML, by its byte order mark or its declaration."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    declared = _DECLARED_ENCODING.match(content[:200].decode("latin-1"))
    return content.decode(declared[2] if declared else "utf-8")


def as_bytes(markup: str) -> bytes:
    """In UTF-8, which its declaration then says."""
    return _DECLARED_ENCODING.sub(r"\1UTF-8", markup).encode()


def compiled_xpath(expression: str, namespaces: Mapping[str, str], function: str = "") -> Callable[[Any], Any]:
    """From the root element, and a name without a prefix is in any namespace. `function` is applied to its result."""

    def explained(work: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return work(argument)
        except etree.XPathError as error:
            raise JobError(f"{quoted(expression)} is not XPath 1.0 ({error})", "Correct it.") from None

    xpath.least_depth(expression, 0, is_document=True)  # refuses an unknown function
    rewritten = xpath.rewrite(expression, namespaces)
    evaluate = explained(
        partial(etree.XPath, smart_strings=False), f"{function}({rewritten})" if function else rewritten
    )
    explained(evaluate, etree.Element("root"))
    return partial(explained, evaluate)


def root_of(document: Document) -> etree._Element:
    if document.metadata.format != "xml":
        raise ModuleError(f"the document is {document.metadata.format}, not XML")
    return parse(document.content)


def serialized(root: etree._Element) -> bytes:
    """In UTF-8, with the DOCTYPE and the comments around it if it is its tree's root."""
    if root.getparent() is None and (tree := root.getroottree()).getroot() is root:
        return etree.tostring(tree, encoding="UTF-8", xml_declaration=False)
    return element_markup(root)


def element_markup(element: etree._Element) -> bytes:
    return etree.tostring(element, encoding="UTF-8", xml_declaration=False, with_tail=False)


def with_xml(document: Document, markup: bytes) -> Document:
    """`markup` is from `serialized`. A document that had a declaration keeps one."""
    if document.content[:9].removeprefix(codecs.BOM_UTF8).startswith(_DECLARATIONS):
        markup = b'<?xml version="1.0" encoding="UTF-8"?>\n' + markup
    metadata = document.metadata
    return replace(
        document, content=markup, metadata=metadata if metadata.format == "xml" else metadata._replace(format="xml")
    )


def is_same_xml(one: etree._Element, other: etree._Element) -> bool:
    """Whatever their quotes, CDATA sections, DOCTYPEs and order of attributes."""
    try:
        return etree.tostring(one.getroottree(), method="c14n") == etree.tostring(other.getroottree(), method="c14n")
    except etree.C14NError:  # it takes no relative URI for a namespace
        return serialized(one) == serialized(other)
