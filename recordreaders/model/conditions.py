"""The `where` expressions that need no lxml: tests of simple paths, joined by `and`, `or` and `not()`."""

from collections.abc import Mapping
from typing import NamedTuple

from recordreaders.model.paths import simple_path
from recordreaders.model.xpath import Token, tokenize

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_END = Token("symbol", "")


class Test(NamedTuple):
    operator: str  # a comparison, `contains`, `starts-with` or `exists`
    path: str
    operand: str | float = ""


class Junction(NamedTuple):
    operator: str  # `and`, `or` or `not`
    terms: tuple["Test | Junction", ...]


class _BeyondSubsetError(Exception):
    pass


def parse_condition(xpath: str, namespaces: Mapping[str, str]) -> Test | Junction | None:
    parser = _Parser(tokenize(xpath), namespaces)
    try:
        condition = parser.junction("or")
        parser.expect("")
    except _BeyondSubsetError:
        return None
    return condition


class _Parser:
    def __init__(self, tokens: list[Token], namespaces: Mapping[str, str]) -> None:
        self.ahead, self.namespaces = [_END, _END, *reversed(tokens)], namespaces

    def accept(self, word: str, kind: str = "symbol") -> bool:
        return self.ahead[-1] == (kind, word) and self.ahead.pop() is not None

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise _BeyondSubsetError

    def junction(self, operator: str) -> Test | Junction:
        terms: list[Test | Junction] = []
        while not terms or self.accept(operator):
            terms.append(self.junction("and") if operator == "or" else self.term())
        return terms[0] if len(terms) == 1 else Junction(operator, tuple(terms))

    def term(self) -> Test | Junction:
        is_negated = self.accept("not", "call")
        if self.accept("("):
            inner = self.junction("or")
            self.expect(")")
            return Junction("not", (inner,)) if is_negated else inner
        for function in ("contains", "starts-with"):
            if self.accept(function, "call") and self.accept("("):
                path = self.path()
                self.expect(",")
                operand = self.operand()
                self.expect(")")
                if not isinstance(operand, str):
                    raise _BeyondSubsetError
                return Test(function, path, operand)
        path = self.path()
        operator = next((operator for operator in COMPARISONS if self.accept(operator)), "exists")
        operand = "" if operator == "exists" else self.operand()
        if operator[0] in "<>" and isinstance(operand, str):
            raise _BeyondSubsetError
        return Test(operator, path, operand)

    def operand(self) -> str | float:
        sign = -1 if self.accept("-") else 1
        kind, word = self.ahead.pop()
        if kind == "number":
            return sign * float(word)
        if kind == "literal" and sign == 1:
            return word[1:-1]
        raise _BeyondSubsetError

    def path(self) -> str:
        words: list[str] = []
        depth = 0
        while self.ahead[-1] != _END:
            kind, word = self.ahead[-1]
            if not depth and kind == "symbol" and word in (*COMPARISONS, "and", "or", ",", ")"):
                break
            depth += (word in ("(", "[")) - (word in (")", "]"))
            is_gap = kind in ("name", "number") and bool(words) and words[-1][-1].isalnum()
            words.append(" " * is_gap + self.ahead.pop().text + "::" * (kind == "axis"))
        if simple_path("".join(words), self.namespaces) is None:
            raise _BeyondSubsetError
        return "".join(words)
