"""A module's declarations, and the libraries that it imports."""

import os
from collections.abc import Iterator

from recordreaders.modules.module import read_source
from recordreaders.modules.xquery.old_dialect import is_old_dialect, modernized
from recordreaders.modules.xquery.tokens import Token, Tokenizer


def split(source: bytes, name: str) -> tuple[list[list[Token]], list[Token]]:
    """The declarations, each with its semicolon, and the body."""
    parts: list[list[Token]] = [[]]
    if is_old_dialect(tokens := Tokenizer(source, name).tokens()):
        tokens = Tokenizer(modernized(tokens).encode(), name).tokens()
    for token in tokens:
        parts[-1].append(token)
        if token.text == ";":
            parts.append([])
    return parts[:-1], parts[-1]


def libraries_of(source: bytes, path: str) -> dict[str, bytes]:
    """A location counts from the importing file, or from the main module's folder if it starts with a slash."""
    found: dict[str, bytes] = {}
    waiting = [(source, path)]
    for text, importer in waiting:
        for location in _locations(text, importer):
            folder = os.path.dirname(path if location.startswith("/") else importer)
            if (library := os.path.normpath(os.path.join(folder, location.lstrip("/")))) not in found:
                found[library] = read_source(library)
                waiting.append((found[library], library))
    return found


def _locations(source: bytes, name: str) -> Iterator[str]:
    """MarkLogic's own libraries are left out: a call to one is named later."""
    for declaration in split(source, name)[0]:
        words = [token.text for token in declaration]
        if words[:2] == ["import", "module"] and "at" in words and "//marklogic.com/" not in words[5 % len(words)]:
            yield from (word[1:-1] for word in words[words.index("at") + 1 :: 2])
