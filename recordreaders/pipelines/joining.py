"""Reads many small sources as one text, because starting on a source costs more than scanning a few kilobytes.

A guess and a proof, as for splits. An empty element of a secret name is put after each. If the scanner has met each of
those as a root, every source ended outside all markup, and so gave what it would have given alone. After any doubt or
any bad record, the work is thrown away and the sources are read one by one, which also names the right one.
"""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyarrow as pa

from recordreaders.errors import Error
from recordreaders.model.job import Job
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.splits import Outcome
from recordreaders.pipelines.walk import Walk
from recordreaders.scan.feeder import Joined
from recordreaders.scan.survey import Node
from recordreaders.sources.ahead import read_ahead
from recordreaders.sources.files import LocalFile
from recordreaders.sources.kinds import FileInput, FileSource
from recordreaders.sources.memory import MemorySource
from recordreaders.sources.source import Input, Source, Text
from recordreaders.sources.texts import MemoryText
from recordreaders.sources.unpacking import UnpackedSource

FEWEST_SOURCES = 16
_LARGEST_SOURCE, _BATCH_SIZE, _LEAST_WEIGHT = 64 * KB, 2 * MB, 256
_MOST_HELD = 64 * MB  # of rows that await the proof; entities and sparse columns can make many of a small text
_SEPARATOR = b"end-%s" % os.urandom(8).hex().encode()
_AFTER_SOURCE = b"<%s/>" % _SEPARATOR
_DECLARATION = b'<?xml version="1.0"?>'  # ends the effect of the DOCTYPE before it
_DECLARED = (b"<?xml ", b"\xef\xbb\xbf<?xml ")
_LAST_TAG = re.compile(rb"<(?:/[^\s>]*[^\s>?-]|[^!?][^<]*/)>\s*\Z")
_COMMENT_END = re.compile(rb"-->\s*\Z")
_HELD = (MemorySource, UnpackedSource, FileSource)
# Threads that all make short system calls spend their time handing the GIL to each other.
_loading = threading.Lock()

Small = FileInput | MemorySource | UnpackedSource | FileSource


@dataclass
class _JoinedSource(Joined):
    content: bytes

    @property
    def size(self) -> int:
        return len(self.content)

    def open(self) -> Text:
        return MemoryText(self.content, 0)


def read_joined(
    members: Sequence[Input | Source],
    job: Job,
    start_walk: Callable[[], Walk],
    one_by_one: Callable[[Sequence[Input | Source], Walk], Iterator[Outcome]],
) -> Iterator[Outcome]:
    """Gives the rows that `one_by_one` gives for all the members, and then the last outcome."""
    walk = None
    for run in runs_of(members, job):
        if len(run) >= FEWEST_SOURCES:
            if walk:
                outcome = walk.finish()
                outcome.is_last = walk.has_failed
                yield outcome
                if walk.has_failed:
                    return
            walk = None
            if outcomes := _try_joined(run, job, start_walk()):
                yield from outcomes
                continue
        walk = walk or start_walk()
        yield from one_by_one(run, walk)
        if walk.has_failed:
            break
    yield (walk or start_walk()).finish()


def runs_of(members: Iterable[Input | Source], job: Job) -> Iterator[list[Any]]:
    """Small sources of one kind, or any other by itself. A run ends with its folder, unless it is still short."""
    run: list[Any] = []
    size, kind, folder = 0, None, None
    try:
        for one, own_kind, own_folder in _sorted_out(members, job):
            is_full = len(run) >= FEWEST_SOURCES and (size >= _BATCH_SIZE or own_folder != folder)
            if run and (is_full or own_kind != kind):
                yield run
                run, size = [], 0
            if own_kind is None:
                yield [one]  # a stream lasts only until the next source is asked for
            else:
                run.append(one)
                size, kind, folder = size + max(one.size, _LEAST_WEIGHT), own_kind, own_folder
    except Error:
        yield run  # an error comes in its turn
        raise
    yield run


def _sorted_out(members: Iterable[Any], job: Job) -> Iterator[tuple[Any, Any, Any]]:
    """Each with its kind, if it is small, and its folder. Plain local files stay unopened, which is quickest."""
    is_plain = job.encoding is None and job.on_bad_bytes == "fail"
    for member in read_ahead(members):
        is_file = is_plain and type(member) is FileInput and type(member.file) is LocalFile
        if is_file and member.size == member.text_size <= _LARGEST_SOURCE:
            yield member, FileInput, member.name.rpartition(os.sep)[0]
            continue
        for source in member.sources(job) if hasattr(member, "sources") else (member,):
            is_small = type(source) in _HELD and source.content and len(source.content) <= _LARGEST_SOURCE
            yield source, source.declared_encoding or "" if is_small else None, source.read_beside


def joined_roots(run: list[Any], job: Job, walk: Walk) -> list[bytes] | None:
    """For a job that takes each root as markup. None unless each source is sound, and has one."""
    outcomes = _scan(run, job, walk)
    roots = [root for outcome in outcomes for root in outcome.content[0].view(pa.binary()).to_pylist()]
    return roots[::2] if len(roots) == 2 * len(run) and set(roots[1::2]) == {_AFTER_SOURCE} else None


def _scan(run: list[Any], job: Job, walk: Walk) -> list[Outcome]:
    """Nothing, after any doubt. The separators are yet to be checked."""
    contents = _load(run) if isinstance(run[0], FileInput) else [one.content for one in run]
    if not (contents and all(map(_has_a_root, contents))):
        return []
    if not (source := _joined(run, contents, job)):
        return []
    outcomes, held = [], 0
    for outcome in walk.read(source, source.open()):
        if outcome.rejects or (held := held + outcome.weight) > _MOST_HELD:
            return []
        outcomes.append(outcome)
    return [] if (last := walk.finish()).rejects else [*outcomes, last]


def _has_a_root(content: bytes) -> bool:
    """If it is well-formed so far. Without one, the separator might pass for its root."""
    end = len(content)
    while not _LAST_TAG.match(content, content.rfind(b"<", 0, end), end):
        if not (closer := _COMMENT_END.search(content, max(end - 16, 0), end)):
            return False
        if (end := content.rfind(b"<!--", 0, closer.start())) < 0:
            return False
    return True


def _try_joined(run: list[Any], job: Job, walk: Walk) -> list[Outcome] | None:
    if not (outcomes := _scan(run, job, walk)) or _remove_separators(outcomes) != len(run):
        return None
    last = outcomes[-1]
    last.is_last, last.sources = False, last.sources + len(run) - 1
    for one in run:
        size, changes = (one.size, one.passed_over) if isinstance(one, FileInput) else (one.stored_size, one.changes)
        last.stored_bytes += size
        if changes:
            last.changes.update(changes)
    return outcomes


def _joined(run: list[Small], contents: list[bytes], job: Job) -> _JoinedSource | None:
    parts = [_AFTER_SOURCE] * (3 * len(run))
    parts[::3], parts[1::3] = [b"" if one.startswith(_DECLARED) else _DECLARATION for one in contents], contents
    content, first = b"".join(parts), run[0]
    # Each has its DTD beside it. Only a run that is still short goes on in another folder.
    if len({_beside(one, job) for one in run[:FEWEST_SOURCES]}) > 1 and b"<!DOCTYPE" in content:
        return None
    encoding = "utf-8" if isinstance(first, FileInput) else first.declared_encoding
    starts = list(accumulate(map(len, parts)))[::3]
    return _JoinedSource(first.name, None, encoding, _beside(first, job), run, starts, content)


def _beside(one: Small, job: Job) -> Callable[[str], bytes | None]:
    return one.beside(job) if isinstance(one, FileInput) else one.read_beside


def _remove_separators(outcomes: list[Outcome]) -> int:
    """Returns how many were roots. Only a survey can be cleared of those that it has taken for records."""
    count = sum(outcome.names.pop((b"", _SEPARATOR, False), 0) for outcome in outcomes)
    for outcome in outcomes if isinstance(outcomes[-1].content, Node) else ():
        records = outcome.names.pop((b"", _SEPARATOR, True), 0)
        count, outcome.records = count + records, outcome.records - records
        if outcome.content:
            outcome.content.below.pop((False, "", _SEPARATOR.decode()), None)
    return count


def _load(files: list[Any]) -> list[bytes] | None:
    try:
        with _loading:
            return [one.file.read() for one in files]
    except Error:
        return None
