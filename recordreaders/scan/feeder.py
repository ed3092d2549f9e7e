"""Feeds the scanner pieces of input, and answers what it asks: about declarations, DOCTYPEs and entities."""

import bisect
import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

from recordreaders.errors import DataError, quoted
from recordreaders.model.sizes import KB, MB
from recordreaders.scan.context import AFTER_ROOT, Ancestor, Context
from recordreaders.scan.faults import explain
from recordreaders.scan.native import core
from recordreaders.scan.program import Program

if TYPE_CHECKING:
    from recordreaders.scan.doctype import Doctype, ReadBeside

NEVER = 1 << 62
EXCERPT = 200  # bytes that a message may quote
_FIRST_POSITION = 8
_PADDING = 256  # the most that marking adds to a piece
_SPARE = 256 * KB  # for records that lxml has expanded
_SWOLLEN = 64 * MB
_NO_DOCTYPE = b"<!DOCTYPE x>"
_DECLARATION = re.compile(
    rb"""<\?xml(?#S)+version(?#S)*=(?#S)*(["'])1\.[0-9]+\1"""
    rb"""(?:(?#S)+encoding(?#S)*=(?#S)*(["'])(?P<encoding>[A-Za-z][-\w.]*)\2)?"""
    rb"""(?:(?#S)+standalone(?#S)*=(?#S)*(["'])(?:yes|no)\4)?(?#S)*\?>""".replace(b"(?#S)", rb"[ \t\r\n]")
)


class Origin(Protocol):
    """What the scanner knows of a source."""

    @property
    def name(self) -> str: ...
    @property
    def member(self) -> str | None: ...
    @property
    def declared_encoding(self) -> str | None:
        """The codec that every declaration in it must name, if declarations decided its encoding."""

    @property
    def read_beside(self) -> "ReadBeside":
        """Equal for sources that share their DTDs."""


@dataclass
class Joined:
    """An origin that is many small ones, end to end."""

    name: str
    member: str | None
    declared_encoding: str | None
    read_beside: "ReadBeside"
    parts: Sequence[Any]  # each has a name and a member
    starts: Sequence[int]

    def places(self, offsets: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
        """For each offset, the number of its part, and its offset there."""
        starts = self.starts
        numbers = [bisect.bisect_right(starts, offset) - 1 for offset in offsets]
        return numbers, [offset - starts[number] for offset, number in zip(offsets, numbers, strict=True)]


@dataclass
class Piece:
    """A stretch of a source, in the scanner's buffer."""

    origin: Origin
    start: int
    end: int
    offset: int
    line: int  # line feeds before it, from where the reading began
    line_feeds: int
    number: int
    original: tuple["Piece", int, int] | None = None  # the record that this is the expansion of

    def offset_of(self, position: int) -> int:
        return self.offset + position - self.start


class Feeder:
    def __init__(self, program: Program) -> None:
        self.program, self.scanner = program, core.Scanner(program)
        self.pieces: list[Piece] = []
        self.fault: DataError | None = None
        self._free = _FIRST_POSITION
        self._doctype: Doctype | None = None
        self._doctype_text = b""
        self._read_doctype = lru_cache(maxsize=16)(_read_doctype)  # for this run only: the files may change
        self._setting: tuple[object, ...] = ()
        self._counted = (-1, 0, 0)
        self._spare, self.lacks_room = _SPARE, False

    def clear(self) -> None:
        self.scanner.clear()
        self.lacks_room = False
        self.pieces, self._free, self._counted = [], _FIRST_POSITION, (-1, 0, 0)

    def fits(self, size: int, context: Context) -> bool:
        return bool(self._free + self._needed(size, context) <= self.scanner.capacity)

    @property
    def used(self) -> int:
        return self._free

    def make_room(self, size: int, context: Context) -> None:
        """In a cleared buffer."""
        if size < _SWOLLEN // 2:
            self.shrink()
        if not self.fits(size, context):
            self.scanner.resize(_FIRST_POSITION + self._needed(size, context) + 16 * KB)

    def shrink(self) -> None:
        """Give back the memory that a large record, or very many names, have taken."""
        if max(self.scanner.capacity, self.scanner.name_memory) > _SWOLLEN:
            self.scanner, self._setting, self._spare, self._doctype = core.Scanner(self.program), (), _SPARE, None

    def _needed(self, size: int, context: Context) -> int:
        return size + (len(context.markup) if context.ancestors else 0) + self._spare + 2 * _PADDING

    def enter(self, origin: Origin, context: Context) -> None:
        """Put the scanner in a context."""
        if self._setting != (setting := (origin.declared_encoding, origin.read_beside)):
            self._setting, self._doctype_text = setting, b""
            self.scanner.know_declaration(b"")
            self.scanner.know_doctype(b"")
        doctype = context.doctype or (_NO_DOCTYPE if self.program.job.dtd else b"")
        if doctype and doctype != self._doctype_text:
            self._load_doctype(doctype, origin)
        self.scanner.begin(context.phase, bool(doctype))
        if context.ancestors:
            self.feed(self.add_bytes(context.markup, origin, 0))
            self.scanner.restore([ancestor.records_below for ancestor in context.ancestors])

    def context(self) -> Context:
        """Where the scanner stands."""
        ancestors = map(Ancestor._make, self.scanner.ancestors())
        phase, uses_dtd = self.scanner.prolog
        doctype = self._doctype_text if uses_dtd and self._doctype_text != _NO_DOCTYPE else b""
        return Context(tuple(ancestors if self.program.ancestor else map(Ancestor.bare, ancestors)), doctype, phase)

    def context_at_stop(self) -> Context:
        """Without what makes no difference to the record, anchor or DOCTYPE that the scanner stopped at."""
        return Context(phase=AFTER_ROOT) if self.is_at_doctype() else self.context()._replace(phase=AFTER_ROOT)

    def is_at_doctype(self) -> bool:
        return bool(self.scanner.buffer[self.scanner.position + 1] == ord("!"))

    def window(self, size: int) -> memoryview:
        """Where the next piece is to be written."""
        return memoryview(self.scanner.buffer)[self._free : self._free + size]

    def add(self, size: int, origin: Origin, offset: int, line: int) -> Piece:
        start = self._free
        line_feeds, self._free = self.scanner.mark(start, start + size)
        self.pieces.append(Piece(origin, start, start + size, offset, line, line_feeds, len(self.pieces)))
        return self.pieces[-1]

    def add_bytes(self, data: bytes, origin: Origin, offset: int) -> Piece:
        self.window(len(data))[:] = data
        return self.add(len(data), origin, offset, 0)

    def feed(
        self,
        piece: Piece,
        position: int | None = None,
        is_last: bool = False,
        stops: tuple[int, int, int] = (NEVER, NEVER, 0),
        end: int | None = None,
    ) -> str:
        """Run the scanner until `end`, `more`, `stop`, or a fault, which is then in `fault`."""
        scanner, position = self.scanner, piece.start if position is None else position
        end = piece.end if end is None else end
        while True:
            scanner.aim(piece.number, piece.offset - piece.start, *stops)
            status = scanner.run(position, end, is_last)
            if status in ("end", "more", "stop"):
                return status
            try:
                resume = self._answer(status, piece, end, is_last)
            except DataError as fault:
                self.fault = fault
                return status
            if resume is None:
                return "more"
            position = resume

    def _answer(self, status: str, piece: Piece, end: int, is_last: bool) -> int | None:
        """Returns where to run from, or None if more input or room is needed."""
        scanner, at = self.scanner, self.scanner.status_position
        if status == "declaration":
            if not (declaration := _DECLARATION.match(scanner.buffer, at, end)):
                if not is_last and scanner.buffer.find(b">", at, end) < 0 and end - at < 64 * KB:
                    return None
                raise DataError(
                    "the XML declaration is malformed", 'It reads like <?xml version="1.0" encoding="UTF-8"?>.'
                )
            _check_encoding(declaration["encoding"], piece.origin.declared_encoding)
            scanner.know_declaration(declaration[0])
        elif status == "doctype":
            from recordreaders.scan.doctype import DOCTYPE

            if not (doctype := DOCTYPE.match(scanner.buffer, at, end)):
                if not is_last and end - at <= self.program.limits.record_size:
                    return None
                raise DataError("the DOCTYPE does not end", "Look for a missing quote or bracket.")
            self._load_doctype(doctype[0], piece.origin)
        elif status.startswith("entity"):
            self._define_entity(scanner.buffer[at + 1 : scanner.buffer.find(b";", at)], status)
        elif status == "hand_over":
            return at if self._expand(piece, scanner.position, at) else None
        else:
            unclosed = scanner.unclosed()
            ahead = scanner.buffer[at : min(at + EXCERPT, end)]
            raise explain(status, ahead, unclosed[-1][0].decode() if unclosed else None, self.program.limits)
        return scanner.position

    def _load_doctype(self, text: bytes, origin: Origin) -> None:
        from recordreaders.scan.doctype import without_pictures

        doctype = self._read_doctype(without_pictures(text), origin.read_beside, self.program.job.dtd is not None)
        if doctype is not self._doctype:
            self.scanner.know_dtd(doctype.rules)
        self._doctype, self._doctype_text = doctype, text
        self.scanner.know_doctype(text)

    def _define_entity(self, name: bytes, status: str) -> None:
        from recordreaders.scan.doctype import escaped, undefined_entity

        if not (self._doctype and self.scanner.prolog[1]):
            raise undefined_entity(name.decode(), [])
        in_attribute = status == "entity_in_attribute"
        text = self._doctype.entity(name, in_attribute)
        if text is None and not self.scanner.at_record():
            raise DataError(f"&{name.decode()}; holds markup, and stands outside any record", "Write its markup out.")
        self.scanner.know_entity(name, in_attribute, None if text is None else text.encode(), escaped(text or ""))

    def _expand(self, piece: Piece, start: int, end: int) -> bool:
        """Have lxml expand a record's entities, and scan the result in its place. False if there is no room."""
        from lxml import etree

        assert self._doctype
        ancestors, limits = [ancestor.bare() for ancestor in self.context().ancestors], self.program.limits
        closers = b"".join(b"</%s>" % ancestor.name for ancestor in reversed(ancestors))
        body = b"".join(ancestor.tag for ancestor in ancestors) + self.scanner.buffer[start:end] + closers
        element = self._doctype.parse(body, "an entity in this record")
        for _ in ancestors:
            element = element[0]
        expanded = etree.tostring(element, encoding="utf-8")
        if len(expanded) > max(limits.expansion_size, limits.expansion_ratio * (end - start)):
            raise explain("too_expanded", b"", None, limits)
        if self._free + len(expanded) + _PADDING > self.scanner.capacity:
            self._spare, self.lacks_room = max(self._spare, len(expanded) + _PADDING, 4 * MB), True
            return False
        expansion = self.add_bytes(expanded, piece.origin, piece.offset_of(start))
        expansion.original = piece, start, end
        status = self.feed(expansion)
        if status == "stop":  # the batch is full
            self.scanner.move_to(start)
            self.lacks_room = True
            return False
        if self.scanner.position != expansion.end:
            self.scanner.move_to(start)
            raise self.fault if status != "more" and self.fault else explain("bad_markup", expanded[-20:], None, limits)
        return True

    def locate(self, start: int, end: int) -> tuple[Piece, int, int]:
        """The piece that a record came from, and its place there."""
        piece = self.pieces[bisect.bisect_right(self.pieces, start, key=lambda piece: piece.start) - 1]
        return piece.original or (piece, start, end)

    def line_at(self, piece: Piece, position: int) -> int:
        """Line feeds before a position. Counts from the nearest place where the number is known."""
        known = [(piece.start, piece.line), (piece.end, piece.line + piece.line_feeds)]
        known += [self._counted[1:]] if self._counted[0] == piece.number else []
        at, line = min(known, key=lambda place: abs(place[0] - position))
        between = self.scanner.count_line_feeds(min(at, position), max(at, position))
        self._counted = piece.number, position, line + (between if at < position else -between)
        return self._counted[2]


def _read_doctype(text: bytes, read_beside: "ReadBeside", is_given: bool) -> "Doctype":
    from recordreaders.scan.doctype import read_doctype

    return read_doctype(text, read_beside, is_given)


def _check_encoding(declared: bytes | None, expected: str | None) -> None:
    if declared is None or expected is None:
        return
    try:
        agrees = codecs.lookup(declared.decode()).name in (expected, "ascii")
    except LookupError:
        agrees = False
    if not agrees:
        reason = f"a document declares the encoding {quoted(declared.decode())}, but the input began in {expected}"
        raise DataError(reason, "Give each encoding a file of its own, or name the real one with --encoding.")
