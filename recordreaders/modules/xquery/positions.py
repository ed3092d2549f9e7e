"""Proves that each update reaches the module's result, where it is applied.

It does from a sequence, a branch, a `return`, a function's body or a path's last step. A `let` that holds one is
rewritten to hand it on. Anywhere else it could be lost, and is refused.
"""

from collections.abc import Callable

from recordreaders.errors import JobError
from recordreaders.modules.xquery.tokens import Token, calls

_CLAUSES = ("for", "let", "where", "order", "group", "stable", "count", "return", "satisfies")
_ENDS = (*_CLAUSES, "else", "case", "default", "ascending", "descending", "empty", "collation")
_IN_PATHS = ("/", "//", "!", "@", "::", ".", "..", "*", ":")


class Positions:
    def __init__(self, name: str, updates: Callable[[Token], bool], acts: Callable[[Token], bool]) -> None:
        """`acts` is true of calls that are made for their effect, though they are no updates."""
        self._name, self._updates, self._acts = name, updates, acts

    def expression(self, tokens: list[Token]) -> None:
        at = 0
        while at < len(tokens):
            at = self._single(tokens, at, True) + 1

    def refuse(self, tokens: list[Token]) -> None:
        for name in (name for name, _ in calls(tokens) if self._updates(name)):
            raise JobError(
                f"{self._name}, line {name.line}: the update in {name.text} could be lost where it stands",
                "Call it in a return, a branch, or a let of its own with no order by or group by after it.",
            )

    def _single(self, tokens: list[Token], start: int, is_result: bool) -> int:
        """Returns where the expression ends. One that is no result has no updates when its caller has checked it."""
        word, following = (_text(tokens, start), _text(tokens, start + 1))
        if word in ("for", "let", "some", "every") and following.startswith("$"):
            return self._clauses(tokens, start, is_result and word in ("for", "let"))
        if word == "if" and following == "(" and _text(tokens, start + 2) == "then":
            self.refuse(tokens[start + 1].inner)
            end = self._single(tokens, start + 3, is_result)
            return self._single(tokens, end + 1, is_result) if _text(tokens, end) == "else" else end
        if word in ("switch", "typeswitch") and following == "(":
            at, is_last = start + 1, False
            while not is_last and at < len(tokens):
                end = next((i for i in range(at, len(tokens)) if tokens[i].text == "return"), len(tokens))
                self.refuse(tokens[at:end])
                is_last, at = _text(tokens, at) == "default", self._single(tokens, end + 1, is_result)
            return at
        end = start
        while end < len(tokens) and tokens[end].text != ",":
            if tokens[end].kind == "keyword" and tokens[end].text in _ENDS and end > start:
                break
            end += 1
        self._operand(tokens[start:end]) if is_result else self.refuse(tokens[start:end])
        return end

    def _operand(self, tokens: list[Token]) -> None:
        if _text(tokens, 0) == "try" and _text(tokens, 1) == "{" and tokens[-1].kind == "{":
            for block in (token for token in tokens if token.kind == "{"):
                self.expression(block.inner)
            return
        last = max((place + 1 for place, token in enumerate(tokens) if token.text in ("/", "!")), default=0)
        path, kinds = tokens[:last], [token.kind for token in tokens[last:]]
        if any(token.kind == "keyword" or (token.kind == "symbol" and token.text not in _IN_PATHS) for token in path):
            self.refuse(tokens)
        elif kinds == ["("]:
            self.refuse(path)
            self.expression(tokens[-1].inner)
        elif kinds == ["name", "("] and not any(token.text == "?" for token in tokens[-1].inner):
            self.refuse([*path, tokens[-1]])
        else:
            self.refuse(tokens)

    def _clauses(self, tokens: list[Token], at: int, is_result: bool) -> int:
        clause, lets = "", list[tuple[int, int, int]]()
        while at < len(tokens) and tokens[at].text not in ("return", "satisfies"):
            head, clause = at, tokens[at].text if tokens[at].text in _CLAUSES else clause
            if clause in ("let", "for", "some", "every", ""):
                at = next((i for i in range(at, len(tokens)) if tokens[i].text in (":=", "in")), len(tokens))
            elif clause != "where":
                for _, start, end in lets:
                    self.refuse(tokens[start:end])
                lets = []
            start, at = at + 1, self._single(tokens, at + 1, is_result and clause == "let")
            if clause == "let" and any(self._updates(name) or self._acts(name) for name, _ in calls(tokens[start:at])):
                lets.append((head, start, at))
        end = min(self._single(tokens, at + 1, is_result), len(tokens))
        for head, start, stop in lets:
            binding = " ".join(map(str, tokens[head + 1 : start])).replace("\n", " ")
            for token in tokens[head + 1 : start]:
                token.text, token.inner, token.after = "", [], ""
            tokens[head].after += " $rr:all :="
            tokens[stop - 1].after += f" return (rr:updates($rr:all), let {binding} rr:values($rr:all)"
            tokens[end - 1].after += ")"
        return end


def _text(tokens: list[Token], at: int) -> str:
    return tokens[at].text if at < len(tokens) else ""
