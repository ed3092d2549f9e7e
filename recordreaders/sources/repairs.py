"""Replacing or dropping what XML cannot hold: undecodable bytes, forbidden characters, and references to those."""

import re
from collections import Counter

from recordreaders.sources.chunks import Chunks

_CONTROLS = bytes(set(range(0x20)) - set(b"\t\n\r"))
_CONTROL = re.compile(b"[%s]" % re.escape(_CONTROLS))
_NONCHARACTER = re.compile(rb"\xef\xbf[\xbe\xbf]")
_UNDECODABLE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")  # as `to_utf8` marks it
_FORBIDDEN_HEX = rb"[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef]|(?:1[1-9a-f]|[2-9a-f][0-9a-f])[0-9a-f]{4}"
# Only those that may be forbidden, so that the many references to line feeds and accents cost no call.
_SUSPECT_REFERENCE = re.compile(
    rb"&#(?:x0*(?P<hex>(?i:%s|[1-9a-f][0-9a-f]{6,}))|0*(?P<decimal>[0-8]|1[124-9]|2\d|3[01]|[1-9]\d{4,}));"
    % _FORBIDDEN_HEX
)
_CLOSERS = {b"<![CDATA[": b"]]>", b"<!--": b"-->", b"<?": b"?>"}  # between which a reference is only text
_OPENER = re.compile(b"|".join(map(re.escape, _CLOSERS)))
_UNFINISHED = re.compile(rb"(?:&(?:#\w*)?|<(?:!(?:-|\[[CDAT]*)?)?)\Z")
_LONGEST_REFERENCE = 256
_STEPS_BACK = 3


class Repair:
    """For one source. `how` is `replace` or `drop`."""

    def __init__(self, how: str, changes: Counter[str]) -> None:
        self._substitute, self._done = ("\ufffd".encode(), "replaced") if how == "replace" else (b"", "dropped")
        self._changes = changes
        self._closer: bytes | None = None

    def apply(self, chunks: Chunks) -> Chunks:
        """The chunks come from `to_utf8`, and so hold whole characters."""
        held = b""
        for chunk in chunks:
            text, held = self._mend_references(held + self._mend_characters(chunk))
            yield text
        yield held

    def _mend_characters(self, text: bytes) -> bytes:
        text = self._mend(_UNDECODABLE, text, "undecodable byte sequences")
        if len(text.translate(None, _CONTROLS)) < len(text):
            text = self._mend(_CONTROL, text, "forbidden characters")
        return self._mend(_NONCHARACTER, text, "forbidden characters")

    def _mend(self, pattern: re.Pattern[bytes], text: bytes, what: str) -> bytes:
        text, count = pattern.subn(self._substitute, text)
        if count:
            self._changes[f"{what} {self._done}"] += count
        return text

    def _mend_references(self, text: bytes) -> tuple[bytes, bytes]:
        """Also returns the end of the text, if only the next chunk can tell what it is."""
        parts, at, suspect = list[bytes](), 0, -1
        while True:
            if self._closer:
                if (end := text.find(self._closer, at)) < 0:
                    end = max(len(text) - len(self._closer) + 1, at)
                    return b"".join([*parts, text[at:end]]), text[end:]
                parts.append(text[at:end])
                at, self._closer = end, None
            if at > suspect:
                found = _SUSPECT_REFERENCE.search(text, at)
                suspect = found.start() if found else len(text)
                plain = _outside_before(text, at, suspect if found else max(text.rfind(b"<"), at))
                parts.append(text[at:plain])
                at = plain
            opener = _OPENER.search(text, at)
            last = opener or _UNFINISHED.search(text, max(len(text) - _LONGEST_REFERENCE, at))
            end = last.start() if last else len(text)
            parts.append(_SUSPECT_REFERENCE.sub(self._mend_reference, text[at:end]))
            if not opener:
                return b"".join(parts), text[end:]
            parts.append(opener[0])
            at, self._closer = opener.end(), _CLOSERS[opener[0]]

    def _mend_reference(self, reference: re.Match[bytes]) -> bytes:
        code = int(reference["hex"], 16) if reference["hex"] else int(reference["decimal"][:8])
        if 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0x10000 <= code <= 0x10FFFF:
            return reference[0]
        self._changes[f"references to forbidden characters {self._done}"] += 1
        return self._substitute


def _outside_before(text: bytes, start: int, end: int) -> int:
    """A place near `end` that, like `start`, is in no comment, instruction or CDATA: the last of each is closed."""
    for _ in range(_STEPS_BACK):
        lasts = ((text.rfind(opener, start, end), opener, closer) for opener, closer in _CLOSERS.items())
        unclosed = [at for at, opener, closer in lasts if at >= 0 and text.find(closer, at + len(opener), end) < 0]
        if not unclosed:
            return end
        end = min(unclosed)
    return start
