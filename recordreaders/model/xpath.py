"""XPath 1.0 as text: its tokens, and rewriting it for lxml under this product's rule for names."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from recordreaders.errors import JobError, quoted, suggest

# By what is left out, because a class with a range of thousands takes milliseconds to compile.
NCNAME = r"[^\x00-@\[-^`{-\xbf][^\x00-,/:-@\[-^`{-\xb6]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<literal>"[^"]*"|'[^']*')|(?P<number>\d+\.?\d*|\.\d+)"""
    rf"|(?P<name>(?:{NCNAME}:)?(?:{NCNAME}|\*))(?:\s*(?P<axis>::)|(?=\s*(?P<call>\())|)"
    r"|(?P<symbol>//|\.\.|!=|<=|>=|[-+=<>|/.@,()\[\]]))"
)
_OPERATOR_NAMES = ("and", "or", "div", "mod", "*")
_NODE_TESTS = ("node", "text", "comment", "processing-instruction")
_DEPTH_OF_AXIS = {"self": 0, "descendant-or-self": 0, "following-sibling": 0, "preceding-sibling": 0, "parent": -1}
_DEPTH_OF_AXIS |= {"child": 1, "descendant": 1, "attribute": 1, "namespace": 1}
_FUNCTIONS = """last position count local-name namespace-uri name string concat starts-with contains substring-before
    substring-after substring string-length normalize-space translate boolean not true false number sum floor ceiling
    round""".split()


class Token(NamedTuple):
    kind: str  # literal, number, name, axis, call or symbol; operators are symbols
    text: str

    @property
    def ends_operand(self) -> bool:
        return self.kind in ("literal", "number", "name") or self.text in (")", "]", ".", "..")


def tokenize(xpath: str) -> list[Token]:
    tokens: list[Token] = []
    at, end = 0, len(xpath.rstrip())
    while at < end:
        found = _TOKEN.match(xpath, at)
        if not found:
            raise JobError(f"{quoted(xpath)} is not XPath", f"It cannot be read from {quoted(xpath[at:].strip())} on.")
        kind = str(found.lastgroup)
        word = found["name"] or found[kind]
        if found["name"] in _OPERATOR_NAMES and tokens and tokens[-1].ends_operand:
            kind = "symbol"
        tokens.append(Token(kind, word))
        at = found.end()
    return tokens


def resolve_name(name: str, namespaces: Mapping[str, str]) -> tuple[str | None, str | None]:
    """The URI and the local name that a name test asks for. None is any."""
    prefix, _, local = name.rpartition(":")
    known = {"xml": "http://www.w3.org/XML/1998/namespace", **namespaces}
    if prefix and prefix not in known:
        raise JobError(
            f"the prefix of {quoted(name)} is not declared",
            f"Leave it out to match any namespace, or declare it: in namespaces, or with --namespace {prefix}=URI.",
        )
    return known[prefix] if prefix else None, None if local == "*" else local


def literal(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def rewrite(xpath: str, namespaces: Mapping[str, str]) -> str:
    """The same expression, with names that have no prefix matching in any namespace, and with no prefixes."""
    words = []
    for kind, word in tokenize(xpath):
        if kind == "name":
            uri, local = resolve_name(word, namespaces)
            tests = [f"[local-name()={literal(local)}]"] if local else []
            tests += [] if uri is None else [f"[namespace-uri()={literal(uri)}]"]
            words.append("*" + "".join(tests))
        else:
            words.append(f"{word}::" if kind == "axis" else word)
    return " ".join(words)


def least_depth(xpath: str, depth: int, is_document: bool = False) -> int:
    """How far below the record the results lie at least, from a context `depth` below it.

    Refuses an expression that could look outside the record, which is allowed if the record `is_document`.
    """
    context, current, results = depth, depth, list[int]()
    enclosing: list[tuple[int, int, list[int]]] = []
    axis, previous = "child", Token("symbol", "(")
    for token in tokenize(xpath):
        kind, word = token
        leaves = False
        if kind == "axis" or word == "@":
            axis = word if kind == "axis" else "attribute"
        elif kind == "name" or word == ".." or (kind == "call" and word in _NODE_TESTS):
            axis = "parent" if word == ".." else axis
            leaves = axis not in _DEPTH_OF_AXIS or (axis.endswith("sibling") and current <= 0)
            current, axis = current + _DEPTH_OF_AXIS.get(axis, 0), "child"
        elif kind == "call" and word not in _FUNCTIONS:
            raise JobError(f"{quoted(xpath)} calls {word}(), which is not available", suggest(word, _FUNCTIONS))
        elif kind == "symbol" and word in ("(", "["):
            enclosing.append((context, current, results))
            context, results = current, []
        elif kind == "symbol" and word in (")", "]") and enclosing:
            inner = min([current, *results])
            context, current, results = enclosing.pop()
            current = inner if word == ")" else current
        elif kind == "symbol" and word in ("/", "//"):
            leaves = not previous.ends_operand
        elif kind == "symbol" and word != ".":
            results.append(current)
            current = context
        if (leaves or current < 0) and not is_document:
            raise JobError(
                f"{quoted(xpath)} looks outside the record",
                "Start paths at the record (a/b, .//b). Of an ancestor, only attributes and earlier children"
                " can be read, by a simple path (../@k, ../title).",
            )
        previous = token
    return min([current, *results])
