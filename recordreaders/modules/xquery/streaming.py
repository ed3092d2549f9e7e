"""Rewrites Corb's usual selector, so that its URIs need not be in memory."""

from collections.abc import Collection
from itertools import pairwise

from recordreaders.modules.xquery.tokens import Token, levels


def stream_listing(body: list[Token], global_variables: Collection[str]) -> None:
    """Where a `let` binds cts:uris to a variable that is only counted, and returned last.

    The variable then holds the call's arguments. The runner counts the URIs, and puts them in the result.
    """
    words = [token.text for token in body]
    if "cts:uris" not in words or words[-2:-1] != ["return"]:
        return
    at = words.index("cts:uris")
    if words[at - 3 : at : 2] != ["let", ":="] or words[at + 1 : at + 3] not in (["(", "let"], ["(", "return"]):
        return
    variable, arguments = words[at - 2], body[at + 1]
    returned = body[-1].inner if body[-1].kind == "(" else body[-1:]
    counts = [
        name
        for level in levels(body)
        for name, given in pairwise(level)
        if name.text in ("count", "fn:count") and given.kind == "(" and [one.text for one in given.inner] == [variable]
    ]
    uses = sum(token.text == variable for level in levels(body) for token in level)
    is_returned = [token.text for token in returned[-2:]] in ([variable], [",", variable])
    if not is_returned or uses != len(counts) + 2 or variable in global_variables:
        return
    commas = [token.text for token in arguments.inner].count(",")
    arguments.after = ("" if arguments.inner else "()") + ", ()" * (2 - commas) + ")"
    body[at].text, returned[-1].text = "rr:listing", f'map {{"rr:listed": {variable}}}'
    for name in counts:
        name.text = "rr:count-listed"
