"""The prolog of MarkLogic's 0.9-ml, in which Corb's first modules are written, spelled as XQuery 1.0."""

from recordreaders.modules.xquery.tokens import Token, calls


def is_old_dialect(tokens: list[Token]) -> bool:
    """It has no semicolons, and need not state its version."""
    words = [token.text for token in tokens]
    return ";" not in words and ("define" in words or "0.9-ml" in "".join(words[:3]))


def modernized(tokens: list[Token]) -> str:
    """With its lines where they were."""
    at, own = 0, set[str]()
    while length := _respell([token.text for token in tokens[at:]], tokens[at:]):
        if tokens[at + 1].text == "function" and ":" not in tokens[at + 2].text:
            own.add(tokens[at + 2].text)
        at += length
        tokens[at - 1].after += ";"
    for name, _ in calls(tokens):
        name.text = f"local:{name.text}" if name.text in own else name.text
    return "".join(map(str, tokens))


def _respell(words: list[str], tokens: list[Token]) -> int:
    """The declaration at the start. Returns its length, or 0 where the body begins."""
    end = next((place for place, word in enumerate(words) if word in ("{", "external")), 0)
    if words[:2] == ["xquery", "version"] and words[2:]:
        tokens[2].text = '"1.0-ml"'
        return 3
    if words[:2] == ["declare", "namespace"] and words[4:]:
        return 5
    if words[:4] == ["default", "element", "namespace", "="] and words[4:]:
        tokens[0].text, tokens[3].text = "declare default", ""
        return 5
    if words[:2] not in (["define", "variable"], ["define", "function"]) or not end:
        return 0
    tokens[0].text = "declare"
    if words[1] == "variable" and words[end] == "{":
        tokens[end].text, tokens[end].after = " := (", ")"
    return end + 1
