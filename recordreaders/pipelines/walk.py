"""One task's way through its sources: read a piece, scan it, set broken records aside, and give out batches."""

import re
from collections import Counter, deque
from collections.abc import Generator, Iterator
from dataclasses import replace

from recordreaders.errors import DataError
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.searching import find_resumption, record_names, start_tag
from recordreaders.pipelines.splits import Boundary, Guess, Outcome, Reject
from recordreaders.scan.context import AFTER_ROOT, Context
from recordreaders.scan.feeder import EXCERPT, NEVER, Feeder, Piece
from recordreaders.scan.harvest import Harvester
from recordreaders.sources.source import Source, Text, label, read_range

_SMALLEST_PIECE, _LARGEST_PIECE = 2 * MB, 8 * MB
_MARGIN = 16 * KB  # read past a split's end, in the hope that its last record ends there
_OVERRUN = 4 * MB  # a split that finds no record this far past its end stops anywhere
_RISK = 64 * MB  # the most that is read for one record on a guess
_SAMPLE = 64 * KB
_FEWEST_PASSED = 8
_FATAL = ("late_child", "through_records")


class WrongGuessError(Exception):
    """The markup around the guessed records is broken, so they probably are none."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class Walk:
    def __init__(self, harvester: Harvester, feeder: Feeder, table: int, is_lenient: bool) -> None:
        self._harvester, self._feeder, self._is_lenient = harvester, feeder, is_lenient
        self._names = record_names(harvester.job)
        # Wide rows have more to do for each batch, and so get larger ones.
        self.piece_size = min(max(feeder.program.column_count * 64 * KB, _SMALLEST_PIECE), _LARGEST_PIECE)
        self._batch_size = self.piece_size * 9 // 8  # so that a split's last few records are no batch of their own
        self._outcome = Outcome(table)
        self._doomed: deque[tuple[int, DataError]] = deque()
        self._is_full = self._is_first_batch = self.has_failed = False
        self._ended_at = self._anchor_depth = 0
        self._passed: Counter[tuple[bytes, bytes, bool]] | None = Counter()  # the elements, until there is a record
        feeder.clear()
        harvester.start()

    def read(
        self,
        source: Source,
        text: Text,
        begin: Boundary = Boundary(),  # noqa: B008
        stop: int = NEVER,
        anchor_depth: int = 0,
        is_guess: bool = False,
        is_probe: bool = False,
        is_exact: bool = False,
    ) -> Iterator[Outcome]:
        """Read to the first record, anchor or (unless `is_probe`) DOCTYPE from `stop` on.

        The last batch is left for `finish`.
        """
        self._outcome.begin, self._outcome.end, self._outcome.line_feeds = begin, begin, 0
        self._outcome.sources += begin.offset == 0
        self._source, self._text, self._stop, self._anchor_depth = source, text, stop, anchor_depth
        self._doomed, self._is_first_batch, self._is_guess = deque(begin.doomed), True, is_guess
        self._anchor_stop, unfinished = NEVER if is_probe else stop, 0
        while (at := self._outcome.end) and not self.has_failed:
            # The further past the stop, the less hope that a record is near.
            distance = abs(stop - at.offset) + _MARGIN
            size = max(distance if distance <= self._batch_size else self.piece_size, 2 * unfinished)
            size = min(size, self._feeder.program.limits.record_size + 64 * KB, (source.size or NEVER) - at.offset)
            yield from self._make_room(size, at)
            if self.has_failed:
                return
            unfinished = self._read_piece(at, size)
            reached = self._outcome.end.offset if self._outcome.end else self._ended_at
            self._outcome.stored_bytes += text.stored_offset(reached) - text.stored_offset(at.offset)
            if (
                unfinished < 0
                or (reached > stop + _OVERRUN and not is_exact)
                or ((is_guess or is_probe) and unfinished > _RISK)
            ):
                return

    def finish(self) -> Outcome:
        outcome = self._flush()
        outcome.content, outcome.is_last = self._harvester.finish(outcome.content), True
        if self._passed and outcome.end and (self._anchor_depth or not outcome.is_at_stop):
            outcome.end = replace(outcome.end, passing=_guess_among(self._passed, outcome.end.context))
        return outcome

    def _make_room(self, size: int, at: Boundary) -> Generator[Outcome, None, None]:
        feeder = self._feeder
        if feeder.pieces and (
            self._is_full or feeder.used > self.piece_size * 0.75 or not feeder.fits(size, at.context)
        ):
            yield self._flush()
        if not feeder.pieces:
            feeder.make_room(max(size, 2 * self.piece_size), at.context)

    def _fill(self, at: Boundary, size: int) -> tuple[Piece, bool]:
        """The next piece, and whether it is the source's last."""
        self._feeder.enter(self._source, at.context)
        with self._feeder.window(size) as window:
            count = self._text.read_into(at.offset, window)
        piece = self._feeder.add(count, self._source, at.offset, self._outcome.line_feeds)
        return piece, count < size or at.offset + count == self._source.size

    def _read_piece(self, at: Boundary, size: int) -> int:
        """Returns how much of the piece was too incomplete to read, or -1 if the walk has stopped."""
        feeder, scanner, outcome = self._feeder, self._feeder.scanner, self._outcome
        piece, is_last = self._fill(at, size)
        position, shift = piece.start, piece.start - at.offset
        record_stop = NEVER if self._anchor_depth else self._stop
        while True:
            while self._doomed and self._doomed[0][0] + shift < position:
                self._doomed.popleft()
            pause = min(record_stop, at.offset + self._batch_size, self._doomed[0][0] if self._doomed else NEVER)
            status = feeder.feed(
                piece, position, is_last, (pause + shift, self._anchor_stop + shift, self._anchor_depth)
            )
            offset = scanner.position - shift
            if (
                status not in ("end", "stop", "too_large")
                and not is_last
                and scanner.status_position + EXCERPT > piece.end
            ):
                status = "more"  # so that the message quotes the same text, wherever the piece ends
            if status == "stop" and offset < record_stop and self._doomed and self._doomed[0][0] == offset:
                status, feeder.fault = "doomed", self._doomed[0][1]
            if status in ("end", "more", "stop"):
                break
            resumption = self._set_aside(status, piece)
            if resumption is None:
                return -1
            position = resumption + shift
            if position > piece.end:
                self._skip_to(Boundary(resumption, feeder.context()), piece, piece.end)
                return 0
        if status == "end":
            return self._end_source(piece.offset_of(piece.end))
        has_stopped = (
            status == "stop"
            and offset >= self._stop
            and (self._anchor_depth in (0, scanner.depth + 1) or feeder.is_at_doctype())
        )
        context = feeder.context_at_stop() if has_stopped else feeder.context()
        self._reach(Boundary(offset, context), feeder.line_at(piece, scanner.position))
        outcome.is_at_stop = has_stopped
        self._is_full = status == "stop" or feeder.lacks_room
        return -1 if has_stopped else 0 if self._is_full else piece.end - scanner.position

    def _reach(self, boundary: Boundary, line_feeds: int) -> None:
        self._outcome.end = Boundary(boundary.offset, boundary.context, tuple(self._doomed))
        self._outcome.line_feeds, self._outcome.is_at_stop = line_feeds, False

    def _skip_to(self, boundary: Boundary, piece: Piece, position: int) -> None:
        """Go on from further than the piece reaches."""
        line_feeds = self._feeder.line_at(piece, position)
        for offset in range(piece.offset_of(position), boundary.offset, MB):
            line_feeds += read_range(self._text, offset, min(MB, boundary.offset - offset)).count(b"\n")
        self._reach(boundary, line_feeds)

    def _raw(self, offset: int, length: int) -> bytes:
        is_whole = length <= self._feeder.program.limits.record_size
        return bytes(read_range(self._text, offset, length if is_whole else min(length, _SAMPLE))).rstrip()

    def _end_source(self, offset: int) -> int:
        self._outcome.end, self._outcome.is_at_stop, self._ended_at = None, False, offset
        self._outcome.changes.update(self._text.changes)
        return -1

    def _set_aside(self, status: str, piece: Piece) -> int | None:
        """Note a fault. Returns the offset to go on from, or None if there is none."""
        feeder, scanner, outcome = self._feeder, self._feeder.scanner, self._outcome
        assert feeder.fault
        start, is_record = piece.offset_of(scanner.position), scanner.at_record()
        if self._is_guess and self._is_first_batch and not is_record:
            raise WrongGuessError(piece.offset_of(scanner.status_position))
        parent = scanner.parent_name()
        is_debris = parent is not None and status != "cut_off" and not scanner.at_start_tag()
        goes_on = self._is_lenient and status not in _FATAL and (is_record or is_debris)
        # A fault that was looked for far ahead is no use to whoever must find the record.
        at_record = is_record and (goes_on or status in ("doomed", "too_large", "cut_off"))
        error = self._located(feeder.fault, piece, scanner.position if at_record else scanner.status_position)
        if not goes_on:
            outcome.rejects.append(Reject(error, b"", 0, scanner.record_count, "syntax" if is_record else "fatal"))
            outcome.end, self._ended_at, self.has_failed = None, start, True
            return None
        if is_record and status != "doomed":
            self._note_doomed(status, piece, feeder.fault)
        resumption, has_ended = find_resumption(self._text, start, self._names, parent, is_record)
        length = resumption - start
        kind = "cut_off" if has_ended and (parent or status == "cut_off") else "syntax"
        outcome.rejects.append(Reject(error, self._raw(start, length), length, scanner.record_count, kind))
        if has_ended:
            self._end_source(resumption)
            return None
        scanner.pass_root()
        return resumption

    def _note_doomed(self, status: str, piece: Piece, fault: DataError) -> None:
        """Records that were open inside the broken one would meet the same fault, each after reading as far.

        For a limit, that is taken to hold for those that were more than half way to it.
        """
        scanner, is_named = self._feeder.scanner, re.compile(start_tag(self._names)).match
        inner = [
            start for _, start in scanner.unclosed() if start > scanner.position and piece.start <= start < piece.end
        ]
        if status == "too_deep":
            inner = inner[: len(inner) // 2]
        elif status == "too_large":
            inner = [start for start in inner if start < (scanner.position + scanner.status_position) // 2]
        found = [(piece.offset_of(start), fault) for start in inner if is_named(scanner.buffer, start)]
        if found:
            self._doomed = deque(sorted(dict([*found, *self._doomed]).items(), key=lambda entry: entry[0]))

    def _located(self, fault: DataError, piece: Piece, position: int) -> DataError:
        line = self._feeder.line_at(piece, position) + 1
        return DataError(fault.reason, fault.remedy, label(piece.origin), piece.offset_of(position), line)

    def _flush(self) -> Outcome:
        feeder, outcome = self._feeder, self._outcome
        crop = self._harvester.harvest(feeder)
        outcome.content, outcome.keep, outcome.nulled, outcome.matched = (
            crop.content,
            crop.keep,
            crop.nulled,
            crop.matched,
        )
        outcome.records = feeder.scanner.record_count
        for row, start, end, fault in sorted(crop.bad, key=lambda bad: bad[0])[: None if self._is_lenient else 1]:
            piece, start, end = feeder.locate(start, end)
            raw = feeder.scanner.buffer[start:end] if self._is_lenient else b""
            outcome.rejects.append(Reject(self._located(fault, piece, start), raw, end - start, row, "value"))
            self.has_failed |= not self._is_lenient
        outcome.rejects.sort(key=lambda reject: reject.row)
        feeder.scanner.tally(outcome.names)
        self._passed = None if outcome.records or self._passed is None else self._passed + Counter(outcome.names)
        if self._is_first_batch and outcome.sources:
            outcome.sample = feeder.scanner.first_records(_SAMPLE)
        self._outcome = Outcome(outcome.table, outcome.begin, outcome.end, outcome.is_at_stop, outcome.line_feeds)
        self._is_first_batch = self._is_full = False
        feeder.clear()
        return outcome


def _guess_among(passed: Counter[tuple[bytes, bytes, bool]], context: Context) -> Guess | None:
    """To cut at the outermost element that a stretch has many of."""
    for depth, parent in enumerate(context.ancestors, 1):
        children = Counter({name: count for (above, name, _), count in passed.items() if above == parent.name})
        for name, count in children.most_common(1):
            if count >= _FEWEST_PASSED:
                return Guess(Context(context.ancestors[:depth], context.doctype, AFTER_ROOT), name, True)
    return None
