"""The zip files that make up the package `x.zip`: that file, or numbered ones beside it."""

import os
import re
import zlib
from collections.abc import Callable, Sequence
from itertools import starmap

import msgspec

from recordreaders.errors import StorageError
from recordreaders.stores.files import zips
from recordreaders.stores.files.metadata import Layout

LABEL_SIZE = 160
MLCP_NAME = re.compile(r"-(XML|TEXT|BINARY|JSON)\.zip\Z")


class Label(msgspec.Struct, frozen=True, tag_field="by", tag="recordreaders"):
    """The comment of each zip file that we write, by which a missing part shows."""

    layout: Layout
    max_size: int | None
    parts: int
    checksum: int  # of all the parts' entries

    def encode(self) -> bytes:
        return msgspec.json.encode(self).ljust(LABEL_SIZE)


class PartsWriter:
    """Begins a new file when one is full, and labels them all at the end."""

    def __init__(self, new_path: Callable[[], str], layout: Layout, max_size: int | None) -> None:
        self._new_path, self._layout, self._max_size = new_path, layout, max_size
        self._limit = max_size and max(max_size - zips.ENDING_SIZE - LABEL_SIZE, 1)
        self._open: dict[tuple[str | None, int], zips.ZipWriter] = {}
        self._kinds: dict[str, str | None] = {}
        self._checksum = 0

    def add(self, entries: list[tuple[str, zips.Packed]], kind: str | None) -> None:
        """Those of one document. mlcp counts entries in twos, and loses step after a lone one."""
        writer = self._open.get((kind, len(entries)))
        if not writer or (self._limit and writer.size + sum(starmap(zips.room_for, entries)) > self._limit):
            writer = self._begin(kind, len(entries))
        for name, packed in entries:
            writer.add(name, packed)
        self._count(entries)

    def append(self, path: str) -> None:
        """All of a file in XQSync's layout, whatever its size."""
        self._count((self._open.get((None, 2)) or self._begin(None, 2)).append(path))

    def finish(self) -> dict[str, str | None]:
        """By path, the kind of documents that each file holds."""
        if not self._kinds:
            self._begin("XML" if self._layout == "mlcp" else None, 2)
        for writer in self._open.values():
            writer.finish(bytes(LABEL_SIZE))
        for path in self._kinds:
            with open(path, "r+b") as file:
                file.seek(-LABEL_SIZE, os.SEEK_END)
                file.write(Label(self._layout, self._max_size, len(self._kinds), self._checksum).encode())
        return self._kinds

    def close(self) -> None:
        for writer in self._open.values():
            writer.close()

    def _begin(self, kind: str | None, entry_count: int) -> zips.ZipWriter:
        if full := self._open.get((kind, entry_count)):
            full.finish(bytes(LABEL_SIZE))
        writer = self._open[kind, entry_count] = zips.ZipWriter(self._new_path())
        self._kinds[writer.path] = kind
        return writer

    def _count(self, entries: Sequence[tuple[str, zips.Packed | zips.Member]]) -> None:
        for name, (_, checksum, *_) in entries:
            self._checksum = zlib.crc32(name.encode() + checksum.to_bytes(4), self._checksum)


def label_of(path: str) -> Label | None:
    try:
        return msgspec.json.decode(zips.comment_of(path), type=Label)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def part_name(path: str, number: int, kind: str | None) -> str:
    """mlcp takes the documents' format from the name."""
    return f"{path[:-4]}-{number:06d}-{kind}.zip" if kind else f"{path[:-4]}-{number:03d}.zip"


def find_parts(path: str, only_ours: bool = False) -> list[str]:
    """Others' numbered files may have nothing to do with this name, and so a writer leaves them alone."""
    if os.path.lexists(path):
        return [path]
    folder, name = os.path.split(path)
    numbered = re.compile(rf"{re.escape(name[:-4])}-(?:(\d{{3}}(?:-\d{{6}})?|\d{{6}}-[A-Z]+)|\d{{4,}})\.zip")
    names = sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else []
    found = {os.path.join(folder, match[0]): match for match in map(numbered.fullmatch, names) if match}
    labels = {part: label for part in found if (label := label_of(part))}
    # A package of its own, such as x-2024.zip, has a label too.
    ours = {part: label for part, label in labels.items() if label.max_size or label.layout == "mlcp"}
    if not ours:
        return [] if only_ours else [part for part, match in found.items() if match[1]]
    check_whole(path, list(ours.values()))
    return list(ours)


def check_whole(name: str, labels: list[Label]) -> None:
    for label in set(labels):
        if (count := labels.count(label)) < label.parts:
            raise StorageError(
                f"{name} was written in {label.parts} parts, and {label.parts - count} of them cannot be found",
                "Put them beside the rest. If a sync into it was killed, run that again.",
            )
