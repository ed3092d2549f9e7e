"""All that the scanner must know to start in the middle of a source."""

import re
from typing import NamedTuple

AT_START, AFTER_ROOT = 0, 3  # the first and last of the scanner's phases
GIVEN_DTD = "given-by-the-job.dtd"  # the name under which a source serves the job's `dtd`
_NAME = re.compile(rb"<([^\s/>]+)")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")


class Ancestor(NamedTuple):
    tag: bytes
    children: bytes  # those that fields read
    records_below: int

    @property
    def name(self) -> bytes:
        return _NAME.split(self.tag, maxsplit=1)[1]

    def bare(self) -> "Ancestor":
        """With no attributes but namespace declarations, so that ancestors that act alike are equal."""
        kept = [found[0] for found in _ATTRIBUTE.finditer(self.tag) if found[1].partition(b":")[0] == b"xmlns"]
        return Ancestor(b"<%s%s>" % (self.name, b"".join(kept)), b"", 0)


class Context(NamedTuple):
    ancestors: tuple[Ancestor, ...] = ()
    doctype: bytes = b""
    phase: int = AT_START

    @property
    def markup(self) -> bytes:
        """Reading this puts the scanner in the context."""
        return b"".join(ancestor.tag + ancestor.children for ancestor in self.ancestors)
