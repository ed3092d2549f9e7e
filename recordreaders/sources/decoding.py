"""From a source's encoding to UTF-8. Nothing is guessed."""

import codecs
import re
from functools import lru_cache
from typing import NamedTuple

from recordreaders.errors import DataError, JobError, quoted
from recordreaders.sources.chunks import Chunks

_MARKING = "recordreaders.mark"
_EBCDIC = "<?xm".encode("cp037")
# A byte order mark, or a first < that is wider than a byte. UTF-32 comes first, as its forms begin with UTF-16's.
_UNICODE_STARTS = {
    start.encode(codec): codec
    for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
    for start in ("\ufeff", "<")
    if (start, codec) != ("<", "utf-8")
}
_UNICODE_START = re.compile(b"|".join(map(re.escape, _UNICODE_STARTS)))
_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([A-Za-z][-\w.]*)["']""")


class Encoding(NamedTuple):
    codec: str
    declared: str | None  # the codec, unless a byte order mark or the job has chosen it


_UNDECLARED = Encoding("utf-8", "utf-8")


def check_encoding(name: str) -> None:
    if _codec(name) is None:
        raise JobError(f"the encoding {quoted(name)} is unknown", "Name one of Python's codecs, such as cp1252.")


def encoding_of(head: bytes, given: str | None, source: str) -> Encoding:
    if not given and head[:1] == b"<" and head[1:2].isalpha():  # the usual small document, told quickly
        return _UNDECLARED
    if start := _UNICODE_START.match(head):
        return Encoding(_UNICODE_STARTS[start[0]], None)
    if given:
        return Encoding(_codec(given) or given, None)
    is_ebcdic = head.startswith(_EBCDIC)
    if not (declaration := _DECLARED.match(head[:200].decode("cp037").encode() if is_ebcdic else head)):
        return _UNDECLARED
    name = declaration[1].decode()
    if (codec := _codec(name)) in ("utf-8", "ascii") and not is_ebcdic:
        return _UNDECLARED
    if codec is None or not head.startswith("<?xml".encode(codec), declaration[0].index(b"<")):
        reason = f"it declares the encoding {quoted(name)}, {'but is not in it' if codec else 'which is unknown'}"
        raise DataError(reason, "Name the real one with --encoding (such as utf-8 or cp1252).", source)
    return Encoding(codec, codec)


@lru_cache(maxsize=64)
def _codec(name: str) -> str | None:
    try:
        "<".encode(name)  # refuses the codecs that are not for text
    except (LookupError, ValueError):
        return None
    return codecs.lookup(name).name.removesuffix("-sig")


def to_utf8(chunks: Chunks, codec: str, source: str) -> Chunks:
    """What cannot be decoded becomes a mark: the lone surrogate U+DC00 plus its first byte, which is never valid.

    So the scanner refuses just the record that holds it, and tells the line.
    """
    decoder = codecs.getincrementaldecoder(codec)(_MARKING)
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode("utf-8", "surrogatepass")
        yield decoder.decode(b"", final=True).encode("utf-8", "surrogatepass")
    except UnicodeError as error:
        raise DataError(f"it is not in {codec}: {error}", "Name the real encoding with --encoding.", source) from None


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return chr(0xDC00 + error.object[error.start]), error.end


codecs.register_error(_MARKING, _mark)
