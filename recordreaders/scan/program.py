"""A job as a program for the scanner: a trie of steps, and the columns that they capture."""

from dataclasses import dataclass, field
from typing import NamedTuple

from recordreaders.model.checks import is_streamable
from recordreaders.model.job import Field, Job
from recordreaders.model.paths import OFFSET, PROVENANCE, Path, Step, record_paths, simple_path

OUTSIDE, RECORDS = 0, 1
_MAX_CELLS = 1 << 23  # in a batch; sparse, wide rows take far more room as columns than as XML
_KIND_OF_TYPE = {"exists": "element", "xml": "element", "inner_xml": "content"}


@dataclass
class TrieStep:
    source: int
    axis: str  # that of a path's step; or `self`, reached with its source; or `root`
    uri: str | None = None
    name: str | None = None
    key: tuple[str | None, str, str] | None = None
    position: int = 0
    level: int = 0
    is_record: bool = False
    captures: list[tuple[int, str, int]] = field(default_factory=list)  # column, kind, and the root of its fields


class Slot(NamedTuple):
    """Where the scanner leaves a field's matches."""

    column: int
    kind: str
    level: int = 0
    slots: dict[str, "Slot"] = {}  # noqa: RUF012


class Program:
    """Steps are numbered from 1. `strict` refuses what only this scanner accepts, and lxml would not."""

    def __init__(self, job: Job, strict: bool = False) -> None:
        self.job, self.limits, self.strict = job, job.limits, strict
        self.steps: list[TrieStep] = []
        self._numbers: dict[tuple[object, ...], int] = {}
        self.column_count, self.keeps_markup, self.ancestor = 2, False, 0
        self.most_records = _MAX_CELLS  # a harvester that makes an object of each lowers it
        self.document, self.record = self._root(), self._root()
        for steps in record_paths(job.record, job.namespaces) if job.record else []:
            self.steps[self._follow(self.document, steps, 0) - 1].is_record = True

    @property
    def max_records(self) -> int:
        """In a batch. What lies between two markers is never divided."""
        return _MAX_CELLS if self.job.begin else max(min(_MAX_CELLS // self.column_count, self.most_records), 1)

    def capture(self, wanted: Field) -> Slot | None:
        """Have the scanner fill a field of the record, if it can."""
        return self._capture(wanted, self.record, 0) if is_streamable(wanted, self.job.namespaces) else None

    def capture_everything(self) -> None:
        """The record, and every element and attribute in it, each owned by its parent."""
        inner, column = self._root(), self._new_column()
        self.steps[self.record - 1].captures.append((column, "own_text", inner))
        self.steps[self._follow(inner, (Step("child"),), 0) - 1].captures.append((column, "own_text", inner))
        self.steps[self._follow(inner, (Step("attribute"),), 0) - 1].captures.append((column, "attribute", 0))

    def drop_record_fields(self) -> None:
        self.record, self.keeps_markup = self._root(), False

    def _capture(self, wanted: Field, source: int, level: int) -> Slot:
        path = simple_path(wanted.path, self.job.namespaces) or Path(0, ())
        if path.level:
            self.ancestor = self.ancestor or self._root()
            source, level = self._step(self.ancestor, "self", level=path.level), path.level
        kind = _kind(wanted, path)
        self.keeps_markup |= kind == "content" or wanted.type == "xml"
        column, inner = self._new_column(), self._root() if wanted.fields else 0
        self.steps[self._follow(source, path.steps, level) - 1].captures.append((column, kind, inner))
        slots = {name: self._capture(member, inner, level) for name, member in wanted.fields.items()}
        return Slot(column, kind, path.level, slots)

    def _follow(self, source: int, steps: tuple[Step, ...], level: int) -> int:
        for step in steps:
            if step.position:
                source = self._step(source, "self", level=level, counts=step)
            source = self._step(source, *step, level=level)
        return source

    def _step(self, source: int, axis: str, *test: object, level: int, counts: Step | None = None) -> int:
        key = (source, axis, test, level, counts)
        if key not in self._numbers:
            self.steps.append(TrieStep(source, axis, *test, level=level))  # type: ignore[arg-type, misc]
            self._numbers[key] = len(self.steps)
        return self._numbers[key]

    def _root(self) -> int:
        self.steps.append(TrieStep(0, "root"))
        return len(self.steps)

    def _new_column(self) -> int:
        self.column_count += 1
        return self.column_count - 1


def _kind(wanted: Field, path: Path) -> str:
    if wanted.path in PROVENANCE:
        return "offset" if wanted.path == OFFSET else "piece"
    if path.ends_in_attribute:
        return "attribute"
    if path.takes != "value":
        return path.takes
    return "element" if wanted.fields else _KIND_OF_TYPE.get(wanted.type, "text")
