"""Looking for tags without reading what is around them: to guess a boundary, or to get past a broken record."""

import re
from collections.abc import Iterator
from functools import lru_cache

from recordreaders.model.job import Job
from recordreaders.model.paths import record_paths
from recordreaders.model.sizes import KB, MB
from recordreaders.scan.feeder import NEVER
from recordreaders.sources.source import Text, read_range

_OVERLAP = KB  # longer than any tag's name that is worth finding
_PROLOG = rb"<\?xml\s|<!DOCTYPE"
ANY_NAME = rb"[^\s<>/!?:]++"


def record_names(job: Job) -> list[bytes]:
    """As patterns."""
    names = [path[-1].name for path in record_paths(job.record, job.namespaces)] if job.record else []
    return [ANY_NAME if name is None else re.escape(name.encode()) for name in names]


def start_tag(names: list[bytes]) -> bytes:
    return rb"<(?:%s:)?(?:%s)(?=[\s/>])" % (ANY_NAME, b"|".join(names) or b"(?!)")


@lru_cache(maxsize=64)
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern)


def search(text: Text, pattern: bytes, start: int, end: int = NEVER) -> Iterator[tuple[int, int, str | None]]:
    """The start, end and group of each match that starts in the range; then the end of the text, if it is met."""
    size = 4 * KB
    while start < end:
        size = min(size, end - start)
        data = read_range(text, start, size + _OVERLAP)
        has_ended = len(data) < size + _OVERLAP
        for found in _compiled(pattern).finditer(data):
            if found.start() < (min(len(data), end - start) if has_ended else size):
                yield start + found.start(), start + found.end(), found.lastgroup
        if has_ended:
            yield start + len(data), start + len(data), "end"
            return
        start, size = start + size, min(4 * size, MB)


def last_before(text: Text, pattern: bytes, end: int) -> int:
    """Where the last match before `end` starts, or 0."""
    size = 4 * KB
    while end:
        start = max(end - size, 0)
        if found := [offset for offset, _, kind in search(text, pattern, start, end) if kind != "end"]:
            return found[-1]
        end, size = start, min(4 * size, 4 * MB)
    return 0


def find_resumption(
    text: Text, start: int, names: list[bytes], parent: bytes | None, is_record: bool
) -> tuple[int, bool]:
    """Where to go on after broken markup at `start`, and whether that is the end of the text.

    That is the next record's start tag, unless the broken record's own end, or else its parent's, can be seen before.
    """
    head = bytes(read_range(text, start, 4 * KB))
    own = re.match(rb"<([^\s<>/]+)", head) if is_record else None
    if own and (alone := re.match(rb"<[^<]*/>(?=\s*<)", head)):
        return start + alone.end(), False
    if own and ANY_NAME in names:
        names = [re.escape(own[1].rpartition(b":")[2])]
    choices = [rb"(?P<record>%s)" % (start_tag(names) if parent else start_tag(names) + b"|" + _PROLOG)]
    choices += [rb"(?P<own></%s\s*>)" % re.escape(own[1])] if own else []
    choices += [rb"(?P<parent></%s\s*>)" % re.escape(parent)] if parent else []
    earlier = None
    for found_start, found_end, kind in search(text, b"(?=<)(?:%s)" % b"|".join(choices), start + 1):
        if kind == "own":
            earlier = found_end
        elif kind == "parent":
            earlier = earlier or found_start
        else:
            return earlier or found_start, kind == "end" and earlier is None
    raise AssertionError("a search without an end reaches the end of the text")
