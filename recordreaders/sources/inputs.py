"""What users name, as inputs: files, folders, globs, URLs, pipes and file objects. Nothing is opened."""

import glob
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import IO, Any

from recordreaders.errors import JobError, StorageError
from recordreaders.model.job import Job
from recordreaders.sources.decoding import check_encoding
from recordreaders.sources.files import LocalFile, StoredFile
from recordreaders.sources.kinds import DownloadInput, FileInput, StreamInput
from recordreaders.sources.selection import Selection, is_hidden
from recordreaders.sources.source import Input
from recordreaders.sources.texts import empty, unreadable
from recordreaders.sources.urls import is_web, local_path, without_secrets

Named = str | os.PathLike[str] | IO[Any]
Inputs = Named | Iterable[Named]
_PART_NAME = re.compile(r"part-(?:[mr]-)?\d{5,}")


def find_inputs(named: Inputs, job: Job, takes_empty: bool = False) -> list[Input]:
    """`takes_empty` is for callers that read the files as something other than XML."""
    if job.encoding is not None:
        check_encoding(job.encoding)
    is_one = isinstance(named, (str, bytes, os.PathLike)) or hasattr(named, "read") or not isinstance(named, Iterable)
    inputs = [found for one in ([named] if is_one else named) for found in _find(one, job)]  # type: ignore[union-attr]
    if not inputs:
        raise JobError("there is no input", "Name at least one.")
    return inputs if takes_empty or all(one.size != 0 for one in inputs) else _without_empty_parts(inputs)


def _without_empty_parts(inputs: list[Input]) -> list[Input]:
    """Hadoop and Spark leave an empty part for each task without rows. Any other empty file has gone wrong."""
    kept, passed_over = [one for one in inputs if one.size != 0], Counter[str]()
    teller = next((one for one in kept if isinstance(one, FileInput)), None)
    for one in inputs:
        if isinstance(one, FileInput) and not one.size:
            if not (teller and _PART_NAME.fullmatch(os.path.basename(one.name))):
                raise empty(one.name)
            passed_over.update({**(one.passed_over or {}), "empty part files passed over": 1})
    assert teller
    teller.passed_over = passed_over + Counter(teller.passed_over)
    return kept


def _find(named: Any, job: Job) -> list[Input]:
    if not isinstance(named, (str, os.PathLike)):
        return [_file_object(named)]
    location = os.fspath(named)
    if location == "-":
        return [StreamInput("<stdin>", sys.stdin.buffer)]
    if (path := local_path(location)) is None:
        return _on_web(location) if is_web(location) else _in_store(location, job)
    if path.lstrip().startswith("<") and not os.path.lexists(path):
        raise _no_input("XML in a string")
    if os.path.lexists(path) or not glob.has_magic(path):
        return _local(path, job)
    return _matched(path, [_local(match, job) for match in _outermost(_glob(path))])


def _no_input(what: str) -> JobError:
    return JobError(f"{what} is no input", "Give a path, a URL, or a file object such as io.BytesIO or io.StringIO.")


def _file_object(stream: Any) -> Input:
    if not hasattr(stream, "read"):
        raise _no_input(f"a value of the type {type(stream).__name__}")
    name = getattr(stream, "name", None)
    if not (name and isinstance(name, str)):
        return StreamInput("<stream>", stream)
    folder = os.path.dirname(os.path.abspath(name)) if os.path.isfile(name) else None
    return StreamInput(without_secrets(name), stream, folder)


def _by_folder(path: str) -> str:
    """Sorts as a walk through sorted folders goes."""
    return path.replace("/", "\0")


def _outermost(matches: Iterable[str]) -> list[str]:
    """In order. `**` matches a folder and also what is in it, which must be read only once."""
    kept: list[str] = []
    for match in sorted({match.rstrip("/") for match in matches}, key=_by_folder):
        if not (kept and match.startswith(f"{kept[-1]}/")):
            kept.append(match)
    return kept


def _glob(pattern: str) -> list[str]:
    """As much of it as names a folder that exists is taken as it is."""
    folder = os.path.dirname(pattern)
    while folder and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    return glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)


def _matched(pattern: str, found: list[list[Input]]) -> list[Input]:
    if not found:
        raise StorageError(f"{without_secrets(pattern)} matches no file", "Check the path and the pattern.")
    return [one for inputs in found for one in inputs]


def _local(path: str, job: Job) -> list[Input]:
    try:
        status, base = os.stat(path), "" if os.path.isabs(path) else _working_folder()
        if stat.S_ISREG(status.st_mode):
            return [FileInput(LocalFile(path, status.st_size, status.st_mtime_ns, base), _working_folder())]
        if not stat.S_ISDIR(status.st_mode):
            return [StreamInput(path, None)]
        selection = Selection(job, passed_over := Counter[str]())
        found = _walk(path, "", selection, {(status.st_dev, status.st_ino)})
        files = (LocalFile(name, status.st_size, status.st_mtime_ns, base) for name, status in found)
        return _folder(path, files, selection, passed_over)
    except OSError as error:
        raise unreadable(error.filename or path, error) from None


def _walk(
    folder: str, within: str, selection: Selection, seen: set[tuple[int, int]]
) -> Iterator[tuple[str, os.stat_result]]:
    """Links are followed, but no folder is entered twice."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=attrgetter("name"))
    for entry in entries:
        path = within + entry.name
        if not entry.is_dir():
            if selection.takes(path):
                if stat.S_ISREG((status := entry.stat()).st_mode):
                    yield entry.path, status
                else:
                    selection.pass_over(path, "special")
        elif is_hidden(f"{entry.name}/"):
            selection.pass_over(path, "hidden")
        elif (identity := (entry.stat().st_dev, entry.stat().st_ino)) in seen:
            selection.pass_over(path, "linked")
        else:
            seen.add(identity)
            yield from _walk(entry.path, f"{path}/", selection, seen)


def _working_folder() -> str:
    return sys.intern(os.path.join(os.getcwd(), ""))


def _folder(name: str, files: Iterable[StoredFile], selection: Selection, passed_over: Counter[str]) -> list[Input]:
    working_folder = _working_folder()
    inputs = [FileInput(file, working_folder, uses_pattern=False) for file in files]
    if not inputs:
        raise selection.nothing_in(name)
    inputs[0].passed_over = dict(passed_over)
    return list(inputs)


def _on_web(url: str) -> list[Input]:
    from recordreaders.sources.remote import web_file

    return [FileInput(file, _working_folder()) if (file := web_file(url)) else DownloadInput(url)]


def _in_store(url: str, job: Job) -> list[Input]:
    from recordreaders.sources.remote import RemoteFile, locate, reaching

    def file_of(entry: dict[str, Any]) -> RemoteFile:
        return RemoteFile(root + entry["name"], entry["size"], entry["mtime"])

    def inputs_of(entry: dict[str, Any]) -> list[Input]:
        if entry["type"] == "file":
            return [FileInput(file_of(entry), _working_folder())]
        selection, below = (
            Selection(job, passed_over := Counter[str]()),
            store.find(entry["name"], detail=True, on_error="raise"),
        )
        within = len(entry["name"].rstrip("/")) + 1
        taken = (name for name in sorted(below, key=_by_folder) if selection.takes(name[within:]))
        files = (file_of(below[name]) for name in taken)
        return _folder(without_secrets(root + entry["name"]), files, selection, passed_over)

    with reaching(url):
        store, path = locate(url)
        root = url.rstrip("/").removesuffix(path.rstrip("/"))
        if not glob.has_magic(path) or store.exists(path):
            return inputs_of(store.info(path))
        matches = store.glob(path, detail=True)
        shown = [name for name in matches if is_hidden(path) or not is_hidden(name)]
        return _matched(url, [inputs_of(matches[name]) for name in _outermost(shown)])
