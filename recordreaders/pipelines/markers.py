"""Records that are cut out of other text by literal markers. A marker that is markup is part of its record."""

import re
from functools import lru_cache

from recordreaders.errors import DataError, quoted
from recordreaders.pipelines.searching import search
from recordreaders.pipelines.splits import Boundary, Reject
from recordreaders.pipelines.walk import Walk
from recordreaders.scan.context import AFTER_ROOT, AT_START, Context
from recordreaders.scan.faults import explain
from recordreaders.scan.feeder import Piece

BETWEEN_RECORDS = Context(phase=AFTER_ROOT)


@lru_cache(maxsize=16)
def begin_pattern(marker: str) -> bytes:
    """`<row` is not the start of `<rows>`."""
    return re.escape(marker.encode()) + (rb"(?![-.:\w\x80-\xff])" if re.fullmatch(r"<[\w][-.:\w]*", marker) else b"")


class MarkerWalk(Walk):
    def _read_piece(self, at: Boundary, size: int) -> int:
        piece, is_last = self._fill(at, size)
        job, buffer = self._harvester.job, self._feeder.scanner.buffer
        begin, end = str(job.begin).encode(), str(job.end).encode()
        find_begin, position = re.compile(begin_pattern(str(job.begin))).search, piece.start
        while True:
            found = find_begin(buffer, position, piece.end)
            if not (found and (is_last or found.end() < piece.end)):
                # A marker may lie across the end of the piece.
                rest = piece.end if is_last else max(position, piece.end - max(len(begin), len(end)))
                self._note_stray_ends(position, rest, end, piece)
                return self._pause(piece, rest) if not is_last else self._end_source(piece.offset_of(piece.end))
            start = found.start()
            self._note_stray_ends(position, start, end, piece)
            if piece.offset_of(start) >= self._stop or start - piece.start >= self.piece_size:
                self._pause(piece, start)
                self._outcome.is_at_stop = piece.offset_of(start) >= self._stop
                return -1 if self._outcome.is_at_stop else 0
            closing = buffer.find(end, found.end(), piece.end)
            position = closing + len(end)
            if (piece.end if closing < 0 else position) - start > job.limits.record_size:
                return self._pass_large_record(piece, start, end)
            if closing < 0 and not is_last:
                return self._pause(piece, start)
            if closing < 0:
                fault = DataError(
                    f"the input ends before the marker {quoted(str(job.end))}", "It was cut off: fetch it again."
                )
                self._reject(fault, piece, start, piece.end - start, "cut_off")
                return self._end_source(piece.offset_of(piece.end))
            first, last = start if begin.startswith(b"<") else found.end(), position if end.endswith(b">") else closing
            if not self._scan_record(piece, first, last):
                return self._pause(piece, start) if not self.has_failed else self._end_source(piece.offset_of(start))

    def _scan_record(self, piece: Piece, start: int, end: int) -> bool:
        """False if the piece can be read no further."""
        feeder = self._feeder
        feeder.scanner.begin(AT_START, feeder.program.job.dtd is not None)
        records, status = feeder.scanner.record_count, feeder.feed(piece, start, True, end=end)
        while status == "stop":
            status = feeder.feed(piece, feeder.scanner.position, True, end=end)
        if status == "more" and feeder.scanner.record_count == records:
            self._is_full = True  # there was no room to expand its entities
            return False
        if status != "end":
            fault = feeder.fault if status != "more" else None
            if status in ("cut_off", "more") or fault is None:
                fault = DataError(
                    "what stands between the markers is no whole element", "Check the input and the markers."
                )
            start = feeder.scanner.position if feeder.scanner.record_count > records else start
            self._reject(fault, piece, start, end - start, "syntax")
        return not self.has_failed

    def _pass_large_record(self, piece: Piece, start: int, end: bytes) -> int:
        offset, fault = piece.offset_of(start), explain("too_large", b"", None, self._harvester.job.limits)
        _, resumption, kind = (
            next(search(self._text, re.escape(end), offset + 1)) if self._is_lenient else (0, offset, "end")
        )
        self._reject(fault, piece, start, resumption - offset, "syntax")
        if kind == "end":
            return self._end_source(resumption)
        self._skip_to(Boundary(resumption, BETWEEN_RECORDS), piece, start)
        return 0

    def _reject(self, fault: DataError, piece: Piece, start: int, length: int, kind: str) -> None:
        raw = self._raw(piece.offset_of(start), length) if self._is_lenient else b""
        error = self._located(fault, piece, start)
        self._outcome.rejects.append(Reject(error, raw, length, self._feeder.scanner.record_count, kind))
        self.has_failed = not self._is_lenient

    def _note_stray_ends(self, start: int, stop: int, end: bytes, piece: Piece) -> None:
        """Each is a record that the begin marker has missed, as `<row>` misses `<row id="1">`."""
        if end.startswith(b"</") and (
            count := self._feeder.scanner.buffer[start : min(stop + len(end) - 1, piece.end)].count(end)
        ):
            key = b"", end + b" without a begin marker", False
            self._outcome.names[key] = self._outcome.names.get(key, 0) + count

    def _pause(self, piece: Piece, position: int) -> int:
        self._reach(Boundary(piece.offset_of(position), BETWEEN_RECORDS), self._feeder.line_at(piece, position))
        return 0 if self._is_full else piece.end - position
