"""Which files of a folder, and which members of an archive, are read. Those that are not are counted."""

import fnmatch
import posixpath
import re
from collections import Counter

from recordreaders.errors import JobError, StorageError, quoted
from recordreaders.model.job import Job

_CODECS = "gz|gzip|bgz|bz2|bzip2|xz|zst|zstd"
_ARCHIVES = "zip|7z|tar|tgz|tbz|tbz2|txz|tzst"
_VOCABULARIES = (
    "osm|osc|osh|rdf|owl|rss|atom|gpx|tcx|kml|gml|tei|tmx|xlf|xliff|xbrl|xes|xmi|mets|mods|graphml|gexf|mzml"
)
_XML_NAME = re.compile(
    # Wikimedia numbers its parts after the suffix: pages-articles1.xml-p10p30302.bz2
    rf"(?:.*\.(?:[a-z]*xml(?:-[^.]*|\.\d+)?|{_VOCABULARIES}|{_ARCHIVES})|[^.]*(?=\.))(?:\.(?:{_CODECS}))*",
    re.IGNORECASE | re.DOTALL,
)
_ABOUT_THE_DATA = re.compile(r"(?:readme|licen[cs]e|copying|changelog|\w+sums)\.(?!xml)", re.IGNORECASE)
_PACKED_SUFFIXES = frozenset(f"{_CODECS}|{_ARCHIVES}".split("|")) - {"tar"}
_HIDDEN = re.compile(r"/(?:\.(?!\.?/)|__MACOSX/|_SUCCESS$)")
_USUAL_RATIO = 6
_MOST_KINDS = 8


def likely_text_size(name: str, size: int) -> int:
    return size * _USUAL_RATIO if name.rpartition(".")[2].lower() in _PACKED_SUFFIXES else size


def is_hidden(path: str) -> bool:
    path = f"/{path}"
    return ("/." in path or "/_" in path) and bool(_HIDDEN.search(path))


def _is_named_like_xml(name: str) -> bool:
    return name.endswith(".xml") or bool(_XML_NAME.fullmatch(name) and not _ABOUT_THE_DATA.match(name))


def _compiled(pattern: str) -> re.Pattern[str]:
    """A glob; or, after `re:`, a regular expression."""
    try:
        return re.compile(pattern[3:] if pattern.startswith("re:") else fnmatch.translate(pattern))
    except re.error as error:
        raise JobError(f"the pattern {quoted(pattern)} is wrong: {error}", "Correct it, or give a glob.") from None


class Selection:
    """`passed_over` counts by kind, in the words of the summary."""

    def __init__(self, job: Job, passed_over: Counter[str], uses_pattern: bool = True) -> None:
        self.pattern = job.pattern if uses_pattern else None
        self._matches = _compiled(self.pattern).fullmatch if self.pattern else None
        self._takes_any = job.begin is not None  # markers cut records out of any text
        self._passed_over, self._kinds = passed_over, set[str]()
        self._example: str | None = None

    def takes(self, path: str) -> bool:
        """`path` is relative to the folder or the archive."""
        name = path.rpartition("/")[2]
        if is_hidden(path):
            self.pass_over(path, "hidden")
            return False
        if self._matches:
            is_taken = bool(self._matches(path.removeprefix("./") if "/" in str(self.pattern) else name))
        else:
            is_taken = self._takes_any or _is_named_like_xml(name)
        if not is_taken:
            suffix = posixpath.splitext(name)[1].lower()
            self.pass_over(path, f"*{suffix}" if re.fullmatch(r"\.\w{1,12}", suffix) else "other")
        return is_taken

    def pass_over(self, path: str, kind: str) -> None:
        if len(self._kinds) < _MOST_KINDS:
            self._kinds.add(kind)
        self._passed_over[f"{kind if kind in self._kinds else 'other'} files passed over"] += 1
        self._example = self._example or path

    def nothing_in(self, name: str) -> StorageError:
        if self._example is None:
            return StorageError(f"{name} holds no file", "Check the path, or leave it out.")
        wanted = f"matches {quoted(self.pattern)}" if self.pattern else "is named like XML"
        problem = f"no file in {name} {wanted}; it holds such as {quoted(self._example, 200)}"
        return StorageError(problem, "Say which to read with --pattern GLOB.")
