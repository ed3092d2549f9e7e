"""Wukong's TSV as input. It is planned, proven and accounted for as XML is, but a record is a line."""

import re
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from itertools import accumulate, compress

import msgspec

from recordreaders.errors import DataError, JobError, quoted, suggest
from recordreaders.model import arrays
from recordreaders.model.job import Field, Job, arrow_schema
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.mapping import CropMapper, map_crop
from recordreaders.pipelines.reading import Reading
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.splits import Boundary, Group, Guess, Outcome, Reject, Task
from recordreaders.pipelines.wukong_rows import typed_rows
from recordreaders.scan.feeder import NEVER
from recordreaders.scan.harvest import Crop
from recordreaders.sinks.spelling import flat_schema
from recordreaders.sinks.wukong import snake_case
from recordreaders.sources.source import Source, Text, each_source, label, read_range
from recordreaders.sources.texts import ReleasedError

INPUT_FORMATS = ("xml", "wukong")
_PIECE = 2 * MB
_NAME = re.compile(rb"[\w\x80-\xff]{1,200}")
_NAMELESS = "the line does not start with a struct's name and a tab", "Check that the input is Wukong's TSV."
_REMEDY = "Make the struct fit the lines."


def job_for(input_format: str, job: Job, struct: type) -> Job:
    """In Wukong's TSV, the records are the lines that start with the struct's name."""
    if input_format not in INPUT_FORMATS:
        raise JobError(f"unknown input format {quoted(input_format)}", suggest(input_format, INPUT_FORMATS))
    if input_format == "xml":
        return job
    if job.where or job.begin:
        raise JobError("`where` and markers are for XML", "Choose among lines in the job's mapper.")
    return msgspec.structs.replace(job, record=snake_case(struct.__name__), pattern=job.pattern or "*")


def read_lines(reading: Reading) -> None:
    """Has a reading take its inputs for Wukong's TSV."""
    reading.scan = WukongScan(reading.scan.jobs, reading.scan.make_harvester, reading.scan.is_lenient)


@dataclass
class WukongScan(Scan):
    def first_guess(self, source: Source, text: Text, table: int) -> Guess:
        return Guess()

    def better_guess(self, guess: Guess | None, reached: Boundary, table: int) -> Guess:
        return Guess()

    def task(self, task: Task) -> Generator[Outcome, None, None]:
        last = None
        try:
            for outcome in self._outcomes(task):
                if last:
                    yield last
                last = outcome
                if outcome.rejects and not self.is_lenient:
                    break
        except ReleasedError:
            return
        if last:
            yield replace(last, is_last=True)

    def _outcomes(self, task: Task) -> Iterator[Outcome]:
        if not isinstance(task, Group):
            with nullcontext(task.shared) if task.shared else closing(task.source.open()) as text:
                start = task.begin.offset if task.begin else _line_start(text, task.start, task.end)
                if start < task.end:
                    yield from self._read(task.source, text, start, task.end)
            return
        for source in each_source(task.members, self.jobs[0]):
            with closing(source.open()) as text:
                for outcome in self._read(source, text, 0, NEVER):
                    text.release(outcome.end.offset if outcome.end else 0)
                    yield outcome

    def _read(self, source: Source, text: Text, start: int, stop: int) -> Iterator[Outcome]:
        """The lines that start before `stop`."""
        offset, line_feeds, has_ended = start, 0, False
        while offset < stop and not has_ended:
            data, has_ended = self._whole_lines(source, text, offset, min(_PIECE, stop - offset))
            outcome = self._outcome(data, label(source), offset, line_feeds)
            outcome.stored_bytes = text.stored_offset(offset + len(data)) - text.stored_offset(offset)
            outcome.sources = int(offset == 0)
            offset, line_feeds = offset + len(data), line_feeds + data.count(b"\n")
            outcome.begin, outcome.end = Boundary(start), None if has_ended else Boundary(offset)
            outcome.line_feeds, outcome.is_at_stop = line_feeds, offset >= stop
            outcome.changes.update(text.changes if has_ended else {})
            yield outcome

    def _whole_lines(self, source: Source, text: Text, offset: int, size: int) -> tuple[bytes, bool]:
        """At least `size` bytes, and whether the text ends with them."""
        limit = self.jobs[0].limits.record_size
        end = _line_start(text, offset + size, offset + size + limit)
        if end - offset > size + limit and end != NEVER:
            raise DataError("a line is too long", "Raise --max-record-size.", label(source), offset)
        if end != NEVER:
            return bytes(read_range(text, offset, end - offset)), False
        data = read_range(text, offset, size)
        while more := read_range(text, offset + len(data), _PIECE):
            data += more
        return bytes(data), True

    def _outcome(self, data: bytes, source: str, offset: int, lines_before: int) -> Outcome:
        job, lines = self.jobs[0], data.split(b"\n")
        # A keyed row starts `name-key`.
        names = [line.partition(b"\t")[0].partition(b"-")[0].removeprefix(b"\xef\xbb\xbf").strip() for line in lines]
        wanted = str(job.record).encode()
        counts = Counter(filter(None, names))
        # A line without a struct's name is no other struct's row: it may be the rest of one of ours.
        ours = {wanted, *(name for name in counts if not _NAME.fullmatch(name))}
        numbers = list(compress(range(len(lines)), map(ours.__contains__, names)))
        faults = {row: DataError(*_NAMELESS) for row, number in enumerate(numbers) if names[number] != wanted}
        if names[-1] == wanted and lines[-1].count(b"\t") < len(flat_schema(arrow_schema(job.fields))):
            faults[len(numbers) - 1] = DataError("the input ends inside this line", "It was cut off: fetch it again.")
        crop = _crop([lines[number] for number in numbers], job.fields, faults)
        if isinstance(self.make_harvester, CropMapper):
            map_crop(crop, len(numbers), lambda record: (0, 0), self.make_harvester)
        outcome = Outcome(content=crop.content, records=len(numbers), keep=crop.keep, matched=set(_paths(job.fields)))
        outcome.names = {
            (b"lines", name.decode(errors="replace").encode(), name == wanted): count
            for name, count in counts.items()
            if _NAME.fullmatch(name)
        }
        starts = list(accumulate((len(line) + 1 for line in lines), initial=offset)) if crop.bad else []
        for record, _, _, fault in sorted(crop.bad, key=lambda bad: bad[0])[: None if self.is_lenient else 1]:
            number = numbers[record]
            error = DataError(fault.reason, fault.remedy, source, starts[number], lines_before + number + 1)
            outcome.rejects.append(Reject(error, lines[number], len(lines[number]), record, "value"))
        return outcome


def _crop(lines: list[bytes], fields: dict[str, Field], faults: dict[int, DataError]) -> Crop:
    texts = []
    for row, line in enumerate(lines):
        try:
            texts.append(line.removesuffix(b"\r").decode())
        except UnicodeDecodeError:
            texts.append("")
            faults[row] = DataError("the line is not in UTF-8", "Name its encoding with --encoding.")
    rows, problems = typed_rows(arrays.strings(texts), fields)
    faults = {row: DataError(reason, _REMEDY) for row, reason in problems.items()} | faults
    if not faults:
        return Crop(rows)
    keep = arrays.booleans([row not in faults for row in range(len(lines))])
    return Crop(rows.filter(keep), keep, [(row, 0, 0, fault) for row, fault in faults.items()])


def _line_start(text: Text, offset: int, stop: int) -> int:
    """The first from `offset` on, or NEVER if the text ends first. Past `stop`, any offset may come back."""
    position = offset - 1
    while 0 <= position <= stop:
        data = read_range(text, position, 64 * KB)
        if (found := data.find(b"\n")) >= 0:
            return position + found + 1
        if len(data) < 64 * KB:
            return NEVER
        position += len(data)
    return position + 1


def _paths(fields: Mapping[str, Field], prefix: str = "") -> Iterator[str]:
    for name, field in fields.items():
        yield prefix + name
        yield from _paths(field.fields, f"{prefix}{name}.")
