"""Small changes to the start tags of markup that is known to be well-formed."""

import html
import re

_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_START_TAG = re.compile(rb"<(?P<name>[^\s/>]+)(?P<attributes>(?:%s)*)" % _ATTRIBUTE.pattern)
_OWN_ENTITY = re.compile(rb"&(?!#|(?:amp|lt|gt|quot|apos);)")


def start_tag_at(markup: bytes | bytearray, position: int) -> tuple[bytes, dict[bytes, bytes]]:
    """Its name, and each attribute as written, by name."""
    tag = _START_TAG.match(markup, position)
    assert tag
    return bytes(tag["name"]), {bytes(one[1]): bytes(one[0]) for one in _ATTRIBUTE.finditer(tag["attributes"])}


def with_default_namespace(element: bytes, namespace: str) -> bytes:
    name, attributes = start_tag_at(element, 0)
    rest = element[1 + len(name) + sum(map(len, attributes.values())) :]
    attributes[b"xmlns"] = b' xmlns="%s"' % html.escape(namespace).encode()
    return b"<%s%s%s" % (name, b"".join(attributes.values()), rest)


def is_declaration(attribute_name: bytes) -> bool:
    return attribute_name.partition(b":")[0] == b"xmlns"


def needs_dtd(markup: bytes) -> bool:
    return bool(_OWN_ENTITY.search(markup))
