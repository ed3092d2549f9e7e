"""Which zip files make up the package `x.zip`: that file, or numbered ones beside it."""

import os
import re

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
