"""What a DOCTYPE declares. lxml reads it, and is asked about each entity when the scanner first meets it."""

import posixpath
import re
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import escape

from lxml import etree

from recordreaders.errors import DataError, quoted
from recordreaders.scan.context import GIVEN_DTD

ReadBeside = Callable[[str], bytes | None]  # a file in the input's folder, by relative path

_LITERAL = rb""""[^"]*+"|'[^']*+'"""
_ASIDE = rb"<!--.*?-->|<\?.*?\?>"
DOCTYPE = re.compile(
    rb"""<!DOCTYPE(?P<head>(?:[^\["'>]++|%s)*+)(?:\[(?P<subset>(?>[^\]"'<]++|%s|%s|<(?!!--|\?))*+)\]\s*+)?>"""
    % (_LITERAL, _LITERAL, _ASIDE),
    re.DOTALL,
)
# As libxml2 writes a DTD: one attribute to a declaration.
_ATTLIST = re.compile(
    rb"%s|%s|<!ATTLIST (\S+) (\S+) (CDATA)?([^\"'>]*)(%s)?>" % (_ASIDE, _LITERAL, _LITERAL), re.DOTALL
)
_UNPARSED_ENTITY = re.compile(
    rb"""(%s|%s)|(?<=[\[>])[ \t\r\n]*+<!ENTITY +[A-Za-z_][-\w.]* +SYSTEM +"[-\w./]*" +NDATA +[A-Za-z_]\w* *>"""
    % (_ASIDE, _LITERAL),
    re.DOTALL,
)
_DTD_SUFFIXES = (".dtd", ".ent", ".mod")
_ESCAPES = {'"': "&quot;", "'": "&apos;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


class Rule(NamedTuple):
    """An attribute with a default, or with a type whose blank space is collapsed."""

    element: bytes
    attribute: bytes
    is_token: bool
    default: bytes | None
    markup: bytes


def escaped(text: str) -> bytes:
    """Markup that means `text`, in an attribute or out of one."""
    return escape(text, _ESCAPES).encode()


class _Files(etree.Resolver):
    """Serves the DTD and its modules from the input's folder, and nothing else from anywhere."""

    def __init__(self, doctype: "Doctype") -> None:
        self.doctype = doctype
        self.refused: list[str] = []

    def resolve(self, url: str | None, public_id: str | None, context: object) -> object:  # type: ignore[override]
        content = self.doctype.file(url or "")
        if content is None:
            self.refused.append(url or "")
        return self.resolve_string(content or b" ", context, base_url=url)


class Doctype:
    def __init__(self, text: bytes, read_beside: ReadBeside, is_given: bool) -> None:
        """With `is_given`, the file GIVEN_DTD stands in for the external subset."""
        self._read_beside, self._files, self._is_open = read_beside, dict[str, bytes | None](), True
        self._entities: dict[tuple[bytes, bool], str | None] = {}
        parts = DOCTYPE.fullmatch(text)
        assert parts
        literals = re.findall(_LITERAL, parts["head"])
        external = b'"%s"' % GIVEN_DTD.encode() if is_given else literals[-1] if literals else None
        try:
            self._parse(text + b"<x/>")
            # Through a parameter entity, the external declarations join the internal ones, which lxml can write out.
            include = b"<!ENTITY %% external.subset SYSTEM %s>%%external.subset;" % external if external else b""
            self._prolog = b"<!DOCTYPE recordreaders [%s%s]>" % (parts["subset"] or b"", include)
            tree, refused = self._parse(self._prolog + b"<recordreaders/>")
        except etree.XMLSyntaxError as error:
            raise DataError(f"the DOCTYPE cannot be read: {_reason(error)}", "Correct it, or its DTD.") from None
        self._is_open, self._missing = False, refused
        self.rules = [self._rule(*found.groups()) for found in self._attributes(tree)]

    @staticmethod
    def _attributes(tree: etree._Element) -> list[re.Match[bytes]]:
        declarations = _ATTLIST.finditer(etree.tostring(tree.getroottree(), encoding="utf-8"))
        return [found for found in declarations if found[1] and (found[5] or not found[3])]

    def _rule(self, element: bytes, attribute: bytes, cdata: bytes | None, kind: bytes, literal: bytes | None) -> Rule:
        if literal is None and not kind.endswith((b"#IMPLIED", b"#REQUIRED")):
            # libxml2 applies a default that its type does not allow, but does not write it out.
            probe = self._parse(self._prolog + b"<%s/>" % element)[0]
            literal = b'"%s"' % escaped(probe.get(attribute, "")) if attribute in probe.attrib else None
        if literal is None:
            return Rule(element, attribute, not cdata, None, b"")
        value = etree.fromstring(b"<x a=%s/>" % literal).attrib["a"] if b"&" in literal else literal[1:-1].decode()
        return Rule(element, attribute, not cdata, value.encode(), b' %s="%s"' % (attribute, escaped(value)))

    def file(self, url: str) -> bytes | None:
        """Once the DTD has been read, no further file is: what is asked for then is an external entity."""
        if self._is_open and url not in self._files:
            self._files[url] = _read_file(url, self._read_beside)
        return self._files.get(url)

    def has_files_of(self, read_beside: ReadBeside) -> bool:
        """Whether it would be the same, had it been read from there."""
        return all(_read_file(url, read_beside) == content for url, content in self._files.items())

    def _parse(self, document: bytes) -> tuple[etree._Element, list[str]]:
        """lxml by itself would also refuse some documents that are well-formed, and only not valid."""
        parser = etree.XMLParser(attribute_defaults=True, resolve_entities=True, huge_tree=True, recover=True)
        parser.resolvers.add(files := _Files(self))
        root = etree.fromstring(document, parser)
        for entry in parser.error_log:
            # While the DTD is read, what a missing module would have declared is no fault yet.
            is_fault = (
                not self._is_open if entry.type_name == "WAR_UNDECLARED_ENTITY" else entry.level_name != "WARNING"
            )
            if is_fault and entry.domain_name != "VALID" and (self._is_open or "PEReference" not in entry.message):
                raise etree.XMLSyntaxError(entry.message, entry.type, entry.line, entry.column)
        return root, files.refused

    def parse(self, body: bytes, what: str) -> etree._Element:
        """Parse an element under this DTD, with its entities expanded."""
        try:
            root, refused = self._parse(self._prolog + body)
        except etree.XMLSyntaxError as error:
            if "not defined" in error.msg and "Entity" in error.msg:
                raise undefined_entity(error.msg.split("'")[1], self._missing) from None
            remedy = "Entities may not multiply so." if "amplification" in error.msg else "Correct it in the DTD."
            raise DataError(f"{what} cannot be expanded: {_reason(error)}", remedy) from None
        if external := [url for url in refused if url not in self._missing]:
            reason = f"{what} is the external entity {quoted(external[0])}, and those are never read"
            raise DataError(reason, "Put its text in the input, or in an internal entity.")
        return root

    def entity(self, name: bytes, in_attribute: bool) -> str | None:
        """An entity's text, or None if it holds markup."""
        if (name, in_attribute) not in self._entities:
            what = f"&{name.decode()};"
            if in_attribute:
                text = self.parse(b'<recordreaders a="&%s;"/>' % name, what).get("a")
            else:
                try:
                    holder = self.parse(b"<recordreaders>&%s;</recordreaders>" % name, what)
                    text = None if len(holder) else holder.text or ""
                except DataError as error:
                    if "Namespace prefix" not in error.reason:  # the record may declare it
                        raise
                    text = None
            self._entities[name, in_attribute] = text
        return self._entities[name, in_attribute]


def _read_file(url: str, read_beside: ReadBeside) -> bytes | None:
    path = posixpath.normpath(unquote(urlsplit(url).path).replace("\\", "/"))
    path = posixpath.basename(path) if path.startswith(("/", "..")) or ":" in url else path
    return read_beside(path) if path.lower().endswith(_DTD_SUFFIXES) else None


def undefined_entity(name: str, missing_files: list[str]) -> DataError:
    if missing_files:
        reason = f"the entity &{name}; is not defined, and the DTD {quoted(missing_files[0])} was not found"
        return DataError(reason, "Put the DTD in the input's folder, or name it with --dtd FILE.")
    return DataError(f"the entity &{name}; is not defined", "Name a DTD that defines it with --dtd FILE.")


def _reason(error: etree.XMLSyntaxError) -> str:
    return re.sub(r",? (line \d+|see xml).*", "", error.msg, flags=re.DOTALL).strip()


def without_pictures(text: bytes) -> bytes:
    """Each patent declares its drawings, to which no text can refer. Without those, their DOCTYPEs are the same."""
    return _UNPARSED_ENTITY.sub(rb"\1", text) if b"NDATA" in text else text


def read_doctype(text: bytes, read_beside: ReadBeside, is_given: bool) -> Doctype:
    """Reading a DTD's files again takes a fraction of the time that parsing them does."""
    earlier = _read_earlier(text, is_given)
    for doctype in earlier.copy():
        if doctype.has_files_of(read_beside):
            return doctype
    earlier.appendleft(doctype := Doctype(text, read_beside, is_given))
    return doctype


@lru_cache(maxsize=32)
def _read_earlier(text: bytes, is_given: bool) -> deque[Doctype]:
    return deque(maxlen=2)
