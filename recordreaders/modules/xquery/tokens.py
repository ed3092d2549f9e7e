"""XQuery as a tree of tokens that can be edited, and that prints back with its lines where they were."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from recordreaders.errors import JobError
from recordreaders.model.xpath import NCNAME

_NAME = rf"(?:Q\{{[^}}]*\}}|{NCNAME}:)?{NCNAME}"
_TOKEN = re.compile(
    rf"""(?P<value>(?:"[^"]*")+|(?:'[^']*')+|\d[\d.]*(?:[eE][-+]?\d+)?)|(?P<variable>\$\s*{_NAME})|(?P<name>{_NAME})"""
    r"|(?P<symbol>:=|::|//|=>|!=|<<|\.\.|.)",
    re.DOTALL,
)
_VERBATIM = re.compile(r"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[.*?]]>", re.DOTALL)
_BLANKS, _COMMENT_MARK = re.compile(r"\s*"), re.compile(r"\(:|:\)")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class Token:
    kind: str  # value, variable, name, keyword (a name after an operand), symbol, markup, or an opening bracket
    text: str
    line: int
    before: str = ""  # blanks and comments
    inner: list["Token"] = field(default_factory=list)
    after: str = ""

    def __str__(self) -> str:
        return self.before + self.text + "".join(map(str, self.inner)) + self.after


def levels(tokens: list[Token]) -> Iterator[list[Token]]:
    yield tokens
    for token in tokens:
        if token.inner:
            yield from levels(token.inner)


def calls(tokens: list[Token]) -> Iterator[tuple[Token, list[Token]]]:
    """Each name that is called or referred to, with the two tokens after it."""
    for level in levels(tokens):
        for place, token in enumerate(level[:-1]):
            if token.kind in ("name", "keyword") and (level[place + 1].kind == "(" or level[place + 1].text == "#"):
                yield token, level[place + 1 : place + 3]


class Tokenizer:
    def __init__(self, source: bytes, name: str) -> None:
        try:
            self._text = source.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise JobError(f"{name} is not in UTF-8", "Save it with that encoding.") from None
        self._name, self._at = name, 0

    def tokens(self, closer: str = "") -> list[Token]:
        found: list[Token] = []
        follows_operand = False
        while True:
            before, line = self._skip(), self._line()
            if self._text[self._at : self._at + 1] == closer:
                self._at += 1
                return found
            if not (match := _TOKEN.match(self._text, self._at)) or match[0] in ")]}":
                raise self._fault("the brackets do not match")
            token = Token(str(match.lastgroup), match[0], line, before)
            if token.text == "<" and not follows_operand:
                token.kind, token.text, token.inner = "markup", "", self._markup()
            else:
                self._at = match.end()
            if token.text in _CLOSERS:
                token.kind, token.after = token.text, _CLOSERS[token.text]
                token.inner = self.tokens(token.after)
            if token.kind == "name" and follows_operand:
                token.kind = "keyword"
            is_operand = token.text in (".", "..") or (token.text == "*" and not follows_operand)
            ends_type = token.text in ("*", "+", "?") and bool(re.match(r"\s*(return|else)\b", self._text[self._at :]))
            follows_operand = is_operand or ends_type or token.kind not in ("symbol", "keyword")
            if token.kind == "keyword" and token.text in ("default", "ascending", "descending", "greatest", "least"):
                follows_operand = True
            found.append(token)

    def _markup(self) -> list[Token]:
        """A direct constructor: its text, and the expressions in it."""
        text, start, pieces = self._text, self._at, list[Token]()
        depth, is_in_tag, quote = 0, False, ""
        while self._at == start or depth or is_in_tag:
            at, self._at = self._at, self._at + 1
            if at >= len(text):
                raise self._fault("an element is not closed")
            if text.startswith("{{", at):
                self._at += 1
            elif text[at] == "{":
                pieces.append(Token("{", "{", self._line(), text[start:at], self.tokens("}"), "}"))
                start = self._at
            elif is_in_tag and text[at] in "\"'":
                quote = text[at] if not quote else "" if quote == text[at] else quote
            elif is_in_tag and not quote and text[at] == ">":
                is_in_tag, depth = False, depth - (text[at - 1] == "/")
            elif not is_in_tag and (verbatim := _VERBATIM.match(text, at)):
                self._at = verbatim.end()
            elif not is_in_tag and text[at] == "<":
                is_in_tag, depth = True, depth + (-1 if text.startswith("</", at) else 1)
        return [*pieces, Token("value", "", self._line(), text[start : self._at])]

    def _skip(self) -> str:
        start, depth = self._at, 0
        while True:
            if not depth and (blanks := _BLANKS.match(self._text, self._at)):
                self._at = blanks.end()
                if not self._text.startswith("(:", self._at):
                    return self._text[start : self._at]
            if not (mark := _COMMENT_MARK.search(self._text, self._at)):
                raise self._fault("a comment is not closed")
            self._at, depth = mark.end(), depth + (1 if mark[0] == "(:" else -1)

    def _line(self) -> int:
        return self._text.count("\n", 0, self._at) + 1

    def _fault(self, problem: str) -> JobError:
        return JobError(f"{self._name}, line {self._line()}: {problem}", "Correct the module.")
