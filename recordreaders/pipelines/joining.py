"""Reads many small files as one text, because starting on a source costs more than scanning a few kilobytes.

A guess and a proof, as for splits. An empty element of a secret name is put after each file. If the scanner has met
each of those as a root, every file ended outside all markup, and so gave what it would have given alone. After any
doubt or any bad record, the work is thrown away and the files are read one by one, which also names the right one.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from recordreaders.errors import Error
from recordreaders.model.job import Field, Job
from recordreaders.model.paths import PROVENANCE
from recordreaders.model.sizes import KB, MB
from recordreaders.pipelines.splits import Group, Outcome
from recordreaders.pipelines.walk import Walk
from recordreaders.scan.harvest import Harvester, RowHarvester
from recordreaders.sources.files import LocalFile
from recordreaders.sources.kinds import FileInput, FileSource
from recordreaders.sources.source import Input, Source

_LARGEST_FILE, _BATCH_SIZE, _FEWEST_FILES = 64 * KB, 2 * MB, 16
_SEPARATOR = b"end-%s" % os.urandom(8).hex().encode()
_AFTER_FILE = b"<%s/>" % _SEPARATOR
_DECLARATION = b'<?xml version="1.0"?>'  # ends the effect of the DOCTYPE before it
_DECLARED = (b"<?xml ", b"\xef\xbb\xbf<?xml ")
_LAST_TAG = re.compile(rb"<(?:/[^\s>]*[^\s>?-]|[^!?][^<]*/)>\s*\Z")  # else the separator might pass for its root
# Threads that all make short system calls spend their time handing the GIL to each other.
_loading = threading.Lock()


def can_join(harvester: Harvester) -> bool:
    job = harvester.job
    is_plain = job.begin is None and job.encoding is None and job.on_bad_bytes == "fail"
    return type(harvester) is RowHarvester and is_plain and not _asks_for_places(job.fields, job.where or "")


def _asks_for_places(fields: Mapping[str, Field], path: str) -> bool:
    return any(place in path for place in PROVENANCE) or any(
        _asks_for_places(field.fields, field.path) for field in fields.values()
    )


def read_joined(
    group: Group, job: Job, start_walk: Callable[[], Walk], one_by_one: Callable[[Group, Walk], Iterator[Outcome]]
) -> Iterator[Outcome]:
    """Gives the rows that `one_by_one` gives for the whole group."""

    def read_apart(members: Sequence[Input | Source], is_last: bool) -> Iterator[Outcome]:
        for outcome in one_by_one(replace(group, members=tuple(members)), walk):
            outcome.is_last &= is_last or walk.has_failed
            yield outcome

    done = 0
    for start, files in _batches(group.members):
        if start > done:
            walk = start_walk()
            yield from read_apart(group.members[done:start], False)
            if walk.has_failed:
                return
            done = start
        if outcomes := _try_joined(files, job, start_walk()):
            done += len(files)
            outcomes[-1].is_last = done == len(group.members)
            yield from outcomes
    if done < len(group.members):
        walk = start_walk()
        yield from read_apart(group.members[done:], True)


def _batches(members: Sequence[Input | Source]) -> Iterator[tuple[int, list[FileInput]]]:
    """Runs of small local files, with their places. One ends with its folder, unless it is still short."""
    files: list[FileInput] = []
    size, folder = 0, ""
    for place, member in enumerate([*members, None]):
        if type(member) is FileInput and type(file := member.file) is LocalFile and file.size <= _LARGEST_FILE:
            earlier, folder = folder, file.name.rpartition(os.sep)[0]
            if len(files) >= _FEWEST_FILES and (size >= _BATCH_SIZE or folder != earlier):
                yield place - len(files), files
                files, size = [], 0
            files.append(member)
            size += file.size
        else:
            if len(files) >= _FEWEST_FILES:
                yield place - len(files), files
            files, size = [], 0


def _try_joined(files: list[FileInput], job: Job, walk: Walk) -> list[Outcome] | None:
    if (content := _load(files)) is None:
        return None
    first = files[0]
    if not _share_a_folder(files) and b"<!DOCTYPE" in content:  # each has its DTD beside it
        return None
    source = FileSource(first.file, first.name, len(content), first.beside(job), "utf-8", None, content)
    outcomes = [*walk.read(source, source.open()), walk.finish()]
    separators = sum(outcome.names.pop((b"", _SEPARATOR, False), 0) for outcome in outcomes)
    if separators != len(files) or any(outcome.rejects for outcome in outcomes):
        return None
    last = outcomes[-1]
    last.sources += len(files) - 1
    last.stored_bytes += sum(one.file.size for one in files) - len(content)
    for one in files:
        if one.passed_over:
            last.changes.update(one.passed_over)
    return outcomes


def _share_a_folder(files: list[FileInput]) -> bool:
    return len({one.file.name.rpartition(os.sep)[0] for one in files}) == 1


def _load(files: list[FileInput]) -> bytes | None:
    parts: list[bytes] = []
    with _loading:
        for one in files:
            try:
                content = one.file.read()
            except Error:
                return None
            if not _LAST_TAG.match(content, content.rfind(b"<")):
                return None
            parts += (b"" if content.startswith(_DECLARED) else _DECLARATION), content, _AFTER_FILE
    return b"".join(parts)
