"""Records as XML, one to a line: each is spelled without tabs and line ends, and parses to the same values."""

import re
from html import escape

import pyarrow as pa
import pyarrow.compute as pc

from recordreaders.model import arrays
from recordreaders.sinks.spelling import concat, replace_characters

_IN_TEXT = {"\r\n": "&#10;", "\r": "&#10;", "\n": "&#10;", "\t": "&#9;"}
_BREAK = re.compile(r"\r\n|[\t\r\n]")
# CDATA, a comment, an instruction, or a tag with a break in it. The first look ahead only saves time.
_MARKUP = re.compile(
    r"""<(?![^\t\r\n!?<>"']*+>)(?:!\[CDATA\[((?:[^]]++|](?!]>))*+)]]>|!--.*?-->|\?.*?\?>"""
    r"""|(?![^\t\r\n<>"']*+(?:(?:"[^\t\r\n"]*+"|'[^\t\r\n']*+')[^\t\r\n<>"']*+)*+>)(?:[^>"']++|"[^"]*+"|'[^']*+')*+>)""",
    re.DOTALL,
)
# Where a reference would be wrong: inside a tag, and maybe in a comment, an instruction or CDATA.
_BREAK_IN_MARKUP = r"""(?s)<[!?].*[\t\r\n]|<(?:[^>"']|"[^"]*"|'[^']*')*(?:"[^"]*|'[^']*)?[\t\r\n]"""


def record_lines(records: pa.Array) -> pa.Array:
    needs_care = pc.match_substring_regex(records, _BREAK_IN_MARKUP)
    if needs_care.true_count:
        mended = [_MARKUP.sub(_without_breaks, record) for record in records.filter(needs_care).to_pylist()]
        records = pc.replace_with_mask(records, needs_care, arrays.strings(mended))
    return concat(replace_characters(records, _IN_TEXT), "\n")


def _without_breaks(markup: re.Match[str]) -> str:
    """CDATA becomes text. In an attribute's value, XML itself reads a break as a space."""
    return _BREAK.sub(" ", markup[0]) if markup[1] is None else escape(markup[1], quote=False)
