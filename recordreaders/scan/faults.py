"""The scanner's statuses in words."""

import re

from recordreaders.errors import DataError, quoted
from recordreaders.model.job import Limits
from recordreaders.model.sizes import show_size

_CORRECT = "Correct the input."
_BAD_BYTES = "Use --on-bad-bytes replace or --on-bad-bytes drop."
_SYNTAX = {
    "bad_name": ("a tag or attribute has no valid name", "Write a literal < as &lt;."),
    "bad_tag": ("a start tag is malformed", 'Write attributes as name="value", with space between them.'),
    "bad_reference": ("an & starts no valid reference", "Write a literal & as &amp;."),
    "bad_comment": ("a comment holds --", _CORRECT),
    "bad_instruction": ("a processing instruction is malformed", _CORRECT),
    "bad_markup": ("this markup is unknown, or cannot stand here", _CORRECT),
    "duplicate_attribute": ("an attribute is given twice", _CORRECT),
    "less_in_attribute": ("an attribute's value holds <, or lacks its closing quote", "Write a literal < as &lt;."),
    "stray_cdata_end": ("]]> ends no CDATA section", "Write it as ]]&gt;."),
    "stray_text": (
        "text stands outside any element, so this is not XML",
        "To cut records out of other text, use --begin and --end.",
    ),
    "unbound_prefix": ("a namespace prefix is not declared", 'Declare it, with xmlns:prefix="URI" on the root.'),
    "bad_binding": ("a namespace declaration is not allowed", _CORRECT),
    "control_reference": ("strict XML is needed here, which has no references to control characters", _BAD_BYTES),
    "late_child": (
        "an ancestor's child comes after records that a field wants it for",
        "Read the ancestor as the record, with these as a list.",
    ),
    "through_records": (
        "the path of an ancestor's field leads through the records",
        "Name one of the ancestor's other children.",
    ),
}


def explain(status: str, ahead: bytes, innermost: str | None, limits: Limits) -> DataError:
    """`ahead` is the input from the fault on, and `innermost` the element that was open."""
    excerpt = quoted(re.split(r"(?<=>)|[\r\n]", ahead.decode(errors="replace"), maxsplit=1)[0], 40)
    if status == "cut_off":
        reason = f"the input ends inside <{innermost}>" if innermost else "the input ends before an element is complete"
        return DataError(reason, "It was cut off, or an end tag is missing: fetch it again.")
    if status == "wrong_end_tag":
        expected = f"</{innermost}> was expected" if innermost else "no element is open"
        return DataError(f"the end tag {excerpt} stands where {expected}", _CORRECT)
    if status == "bad_character" or (status in ("bad_name", "bad_tag") and _starts_badly(ahead)):
        return _bad_character(ahead)
    if status == "too_large":
        reason = f"a record, or one piece of markup, is larger than the limit of {show_size(limits.record_size)}"
        return DataError(reason, "Look for a missing end tag, choose a smaller record, or raise --max-record-size.")
    if status == "too_deep":
        reason = f"elements nest deeper than the limit of {limits.depth} levels"
        return DataError(reason, "Look for missing end tags, or raise --max-depth.")
    if status == "too_expanded":
        reason = f"entities make a record more than {limits.expansion_ratio} times its size"
        return DataError(reason, "If that is intended, raise --max-expansion.")
    reason, remedy = _SYNTAX[status]
    if status == "bad_reference" and ahead.startswith(b"&#"):
        reason, remedy = "a reference names no character that XML allows", _BAD_BYTES
    return DataError(f"{reason}, at {excerpt}", remedy)


def _starts_badly(ahead: bytes) -> bool:
    return ahead[:1] == b"\0" or ahead.decode(errors="replace").startswith("\ufffd")


def _bad_character(ahead: bytes) -> DataError:
    # A byte that another encoding could not decode comes as the surrogate U+DC00 plus that byte.
    was_decoded = re.match(rb"\xed[\xb0-\xb3][\x80-\xbf]", ahead)
    character = ahead[:3].decode(errors="surrogatepass") if was_decoded else ahead.decode(errors="surrogateescape")[0]
    if 0xDC00 <= ord(character) <= 0xDCFF:
        encoding = "the input's encoding" if was_decoded else "the encoding UTF-8"
        reason = f"the byte 0x{ord(character) - 0xDC00:02X} is not valid in {encoding}"
        return DataError(reason, f"Name the real encoding with --encoding (such as cp1252). Or: {_BAD_BYTES}")
    return DataError(f"XML does not allow the character U+{ord(character):04X}", _BAD_BYTES)
