"""Documents as lxml trees, and back. No DTD, entity or other file is ever opened for one."""

import codecs
import threading
from dataclasses import replace

from lxml import etree

from recordreaders.modules.workspace import ModuleError
from recordreaders.stores.document import Document

_DECLARATIONS = (b"<?xml ", b"<?xml\n", b"<?xml\r", b"<?xml\t")


class _Parsers(threading.local):
    def __init__(self) -> None:
        self.parser = etree.XMLParser(
            resolve_entities="internal", no_network=True, huge_tree=True, collect_ids=False, strip_cdata=False
        )


_parsers = _Parsers()


def parse(content: bytes, what: str = "the document") -> etree._Element:
    try:
        return etree.fromstring(content, _parsers.parser)
    except etree.XMLSyntaxError as error:
        raise ModuleError(f"{what} is not well-formed: {error.msg}") from None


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
