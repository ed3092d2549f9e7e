"""A tree of folders in which each leaf is one record:

<folder name="85001"><file name="{name}.xml">...</file><file name="citedby.xml">...</file></folder>

A file is named as the job names it, and one that is missing has no element.
"""

import html
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from operator import attrgetter

from recordreaders.errors import StorageError
from recordreaders.model.job import Job
from recordreaders.sources.beside import Beside
from recordreaders.sources.memory import MemorySource, check_size, in_utf8
from recordreaders.sources.prolog import prolog_of
from recordreaders.sources.selection import is_hidden
from recordreaders.sources.source import Source
from recordreaders.sources.texts import unreadable

_MOST_SORTED = 100_000  # a larger folder is read in the order of its listing, which takes no memory


@dataclass(frozen=True)
class FolderTree:
    """An input. Its folders are found as they are read."""

    name: str
    path: str
    size = text_size = version = None
    can_be_reread = True

    @classmethod
    def at(cls, name: str) -> "FolderTree":
        if not os.path.isdir(name):
            raise StorageError(
                f"{name} is no folder on this machine", "This job reads folders: name one that has them."
            )
        return cls(name, os.path.abspath(name))

    def sources(self, job: Job) -> Iterator[Source]:
        try:
            yield from _walk(self.path, self.name, job, True)
        except OSError as error:
            raise unreadable(error.filename or self.name, error) from None


def _walk(path: str, shown: str, job: Job, is_top: bool = False) -> Iterator[Source]:
    """A leaf is a record even without its files, so that the job can refuse it."""
    name, is_leaf = os.path.basename(path), True
    wanted = {pattern.replace("{name}", name): pattern for pattern in job.folder}
    present, changes = set[str](), Counter[str]()
    with os.scandir(path) as listing:
        first = sorted(islice(listing, _MOST_SORTED), key=attrgetter("name"))
        for entry in chain(first, listing):
            if entry.name in wanted:
                present.add(entry.name)
            elif is_hidden(entry.name + "/" * entry.is_dir()) or not entry.is_dir():
                changes["other files passed over"] += 1
            elif not (entry.is_symlink() and _leads_upwards(entry.path)):
                is_leaf = False
                yield from _walk(entry.path, os.path.join(shown, entry.name), job)
    if is_top and is_leaf and not present:
        raise StorageError(f"{shown} holds no folders, and none of {', '.join(wanted)}", "Check the path.")
    if is_leaf or present:
        yield _record(path, shown, {file: wanted[file] for file in wanted if file in present}, job, changes)


def _leads_upwards(link: str) -> bool:
    return f"{os.path.realpath(os.path.dirname(link))}/".startswith(os.path.join(os.path.realpath(link), ""))


def _record(path: str, shown: str, files: dict[str, str], job: Job, changes: Counter[str]) -> MemorySource:
    parts, doctype, size = [b'<folder name="%s">' % _attribute(os.path.basename(path))], b"", 0
    for file, pattern in files.items():
        with open(os.path.join(path, file), "rb", buffering=0) as opened:
            content = opened.readall()
        check_size(shown, size := size + len(content), job.limits.record_size)
        text = in_utf8(content, job, os.path.join(shown, file), changes)
        head = prolog_of(text)
        # A record can have one DTD. Another stays where it is, and the scanner refuses it.
        doctype = doctype or head["doctype"] or b""
        body = text[head.start("after") if head["doctype"] in (None, doctype) else head.start("doctype") :]
        parts.append(b'<file name="%s">%s%s</file>' % (_attribute(pattern), head["before"], body))
    beside = Beside(path if doctype else None, job.dtd)
    return MemorySource(shown, None, b"".join([doctype, *parts, b"</folder>"]), size, changes, beside)


def _attribute(text: str) -> bytes:
    return os.fsencode(html.escape(text).translate({ord(blank): f"&#{ord(blank)};" for blank in "\t\r\n"}))
