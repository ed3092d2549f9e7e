"""The `.metadata` entry: XStream's XML for a Java object of XQSync's or mlcp's.

Both refuse elements that they do not know. So whatever their elements cannot hold exactly goes, as JSON, in a
processing instruction, which they pass over.
"""

import json
import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
from lxml import etree

from recordreaders.errors import DataError, quoted
from recordreaders.stores.document import Metadata, Permission

Layout = Literal["xqsync", "mlcp"]
PROPERTIES_ONLY = "properties"  # the format of what MarkLogic calls naked properties

_ROOTS = {
    "xqsync": "com.marklogic.ps.xqsync.XQSyncDocumentMetadata",
    "mlcp": "com.marklogic.contentpump.DocumentMetadata",
}
_PERMISSION = "com.marklogic.xcc.ContentPermission"
_INSTRUCTION = "recordreaders"
_FORMAT_NAMES = {"xml": "xml", "text": "text()", "binary": "binary()", "json": "json", PROPERTIES_ONLY: "xml"}
_FORMATS = {"text()": "text", "binary()": "binary"}
_SYMBOLS = {"read": "R", "insert": "I", "update": "U", "execute": "E", "node-update": "O"}
_OWN_ELEMENTS = {"format", "collectionsList", "permissionsList", "quality", "properties", "isNakedProps"}
_TEXT_ELEMENTS = {"permString", "hashValue"}
_ROLE_ID = "roleId:"
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\r": "&#xd;"})
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Described(NamedTuple):
    metadata: Metadata
    uri: str | None = None  # where the name is not made of it
    is_rooted: bool = False  # the URI is the file's path with a slash before it


@lru_cache(maxsize=256)
def encode(described: Described, layout: Layout) -> bytes:
    metadata = described.metadata
    lines, end = [f"<{_ROOTS[layout]}>", *(f"  {line}" for line in _elements(metadata, layout))], f"</{_ROOTS[layout]}>"
    understood = decode("\n".join([*lines, end]).encode()).metadata
    rest = {key: value for key, value in metadata._asdict().items() if value != getattr(understood, key)}
    rest |= {} if described.uri is None else {"uri": described.uri}
    rest |= {"rooted": True} if described.is_rooted else {}
    if rest:
        spelled = json.dumps(rest).replace(">", r"\u003e")
        lines.append(f"  <?{_INSTRUCTION} {spelled}?>")
    return "\n".join([*lines, end]).encode()


def _elements(metadata: Metadata, layout: Layout) -> list[str]:
    extras = dict(metadata.extras) if layout == "mlcp" else {}
    permissions = []
    for role, capability in metadata.permissions:
        inside = _nested("capability", [_leaf("name", capability), _leaf("symbol", _SYMBOLS.get(capability, ""))])
        role_id = [_leaf("roleId", extras[_ROLE_ID + role])] if _ROLE_ID + role in extras else []
        permissions += _nested(_PERMISSION, [*inside, _leaf("role", role), *role_id])
    format_name = "text()" if (metadata.format, layout) == ("json", "xqsync") else _FORMAT_NAMES.get(metadata.format)
    lines = _nested("format", [_leaf("name", format_name or "binary()")])
    lines += _nested("collectionsList", [_leaf("string", name) for name in metadata.collections], ' class="vector"')
    lines += _nested("permissionsList", permissions, ' class="vector"')
    lines += [_leaf("permString", extras["permString"])] if "permString" in extras else []
    lines += [_leaf("quality", str(metadata.quality))]
    lines += [extras["meta"]] if "meta" in extras and _is_element(extras["meta"], "meta") else []
    lines += [] if metadata.properties is None else [_leaf("properties", metadata.properties)]
    is_naked = "true" if metadata.format == PROPERTIES_ONLY else "false"
    return [*lines, _leaf("isNakedProps", is_naked)] if layout == "mlcp" else lines


def _leaf(name: str, text: str) -> str:
    return f"<{name}>{_NOT_XML.sub(chr(0xFFFD), text).translate(_ESCAPES)}</{name}>"


def _nested(name: str, lines: list[str], attributes: str = "") -> list[str]:
    if not lines:
        return [f"<{name}{attributes}/>"]
    return [f"<{name}{attributes}>", *(f"  {line}" for line in lines), f"</{name}>"]


def _is_element(markup: str, name: str) -> bool:
    try:
        return markup.startswith(f"<{name}") and _parsed(markup.encode()).tag == name
    except (etree.XMLSyntaxError, ValueError):
        return False


def _parsed(markup: bytes) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, huge_tree=True)
    root = etree.fromstring(markup.lstrip(), parser)
    if next(root.iter(etree.Entity), None) is not None:
        raise ValueError("it refers to an entity")
    return root


@lru_cache(maxsize=256)
def decode(markup: bytes) -> Described:
    """Of either layout. Raises a `DataError` without a source."""
    try:
        root = _parsed(markup)
        if root.tag not in _ROOTS.values():
            raise ValueError(f"its root is {quoted(root.tag)}")
        rest: dict[str, Any] = {}
        for instruction in root.iterchildren(etree.PI):
            rest |= json.loads(instruction.text) if instruction.target == _INSTRUCTION else {}
        metadata = msgspec.convert([rest.get(key, value) for key, value in _fields(root)._asdict().items()], Metadata)
        if not -(2**31) <= metadata.quality < 2**31:
            raise ValueError("its quality takes more than 32 bits")
        return Described(metadata, msgspec.convert(rest.get("uri"), str | None), bool(rest.get("rooted")))
    except (etree.LxmlError, msgspec.ValidationError, ValueError, TypeError) as error:
        raise DataError(
            f"its metadata is not that of XQSync or mlcp: {error}", "Correct it, or export it again."
        ) from None


def _fields(root: Any) -> Metadata:
    extras, permissions = {}, []
    for granted in map(_resolved, root.iterfind("permissionsList/*")):
        role, capability = granted.findtext("role"), granted.find("capability")
        name = None if capability is None else _resolved(capability).findtext("name")
        if role is None or name is None:
            raise ValueError("a permission lacks its role or its capability")
        permissions.append(Permission(role, name))
        if role_id := granted.findtext("roleId"):
            extras[_ROLE_ID + role] = role_id
    for other in (child for child in root.iterfind("*") if child.tag not in _OWN_ELEMENTS):
        is_text = other.tag in _TEXT_ELEMENTS
        extras[other.tag] = other.text or "" if is_text else etree.tostring(other, encoding=str, with_tail=False)
    name = root.findtext("format/name", "xml").strip()
    return Metadata(
        PROPERTIES_ONLY if root.findtext("isNakedProps", "").strip() == "true" else _FORMATS.get(name, name),
        tuple(one.text or "" for one in root.iterfind("collectionsList/string")),
        tuple(permissions),
        root.findtext("properties"),
        int(root.findtext("quality", "0")),
        tuple(extras.items()),
    )


def _resolved(element: Any) -> Any:
    """XStream writes an object once, and after that a path to it."""
    if (path := element.get("reference")) is None:
        return element
    found = element.xpath(path) if re.fullmatch(r"[\w./\[\]-]+", path) and "//" not in path else None
    if not (isinstance(found, list) and found):
        raise ValueError(f"the reference {quoted(path)} leads nowhere")
    return found[0]
