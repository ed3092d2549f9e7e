"""The parts of a document that come before its root."""

import re

MISCELLANY = rb"<!--.*?-->|<\?.*?\?>"
_LITERAL = rb"""%s|"[^"]*"|'[^']*'""" % MISCELLANY
_PROLOG = re.compile(
    rb"(?P<blank>(?:\xef\xbb\xbf|\s)*+)(?P<declaration><\?xml\s[^>]*>)?(?P<before>(?:\s|%s)*+)" % MISCELLANY
    + rb"(?P<doctype><!DOCTYPE(?:%s|[^[>])*+(?:\[(?:%s|[^]])*+\]\s*)?>)?" % (_LITERAL, _LITERAL)
    + rb"(?P<after>(?:\s|%s)*+)" % MISCELLANY,
    re.DOTALL,
)


def prolog_of(text: bytes) -> re.Match[bytes]:
    """With the groups `blank`, `declaration`, `before`, `doctype` and `after`. It is not checked."""
    found = _PROLOG.match(text)
    assert found
    return found
