"""What is taken from the scanner after each batch: rows, or only the records' places."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recordreaders.errors import DataError, quoted
from recordreaders.model import arrays
from recordreaders.model.checks import is_streamable
from recordreaders.model.conditions import parse_condition
from recordreaders.model.job import Field, Job, arrow_schema
from recordreaders.model.paths import OFFSET, PROVENANCE, SOURCE
from recordreaders.scan.conversion import string_array
from recordreaders.scan.feeder import Feeder, Joined
from recordreaders.scan.fields import Problem, build_field
from recordreaders.scan.found import Scanned
from recordreaders.scan.native import core
from recordreaders.scan.program import OUTSIDE, RECORDS, Program, Slot

if TYPE_CHECKING:
    from recordreaders.scan.evaluated import Evaluator

_MARKUP = Field(path=".", type="xml")


@dataclass
class Crop:
    """The yield of a batch of well-formed records."""

    content: Any = None
    keep: pa.Array | None = None  # which records became rows, if not all
    bad: list[tuple[int, int, int, DataError]] = field(default_factory=list)  # number, start and end of a record
    nulled: list[tuple[int, str]] = field(default_factory=list)  # number of a record, and a field
    matched: set[str] = field(default_factory=set)


class Harvester:
    """Takes nothing: a scan with it finds boundaries and counts records. One belongs to one thread at a time."""

    def __init__(self, job: Job, strict: bool = False) -> None:
        self.job, self.program = job, Program(job, strict)

    def start(self) -> None:
        """A task begins. Its outcomes are accepted or dropped together."""

    def harvest(self, feeder: Feeder) -> Crop:
        return Crop()

    def finish(self, content: Any) -> Any:
        """The content of a task's last outcome."""
        return content


class RowHarvester(Harvester):
    """Takes a `RecordBatch` of the job's fields."""

    def __init__(self, job: Job, strict: bool = False) -> None:
        super().__init__(job, strict)
        self._schema = arrow_schema(job.fields)
        self._slots = {name: self.program.capture(wanted) for name, wanted in job.fields.items()}
        asks_for_places = any(wanted.path in PROVENANCE for wanted in job.fields.values())
        self._offset_slot = self.program.capture(Field(path=OFFSET)) if asks_for_places else None
        self._condition = None if job.where is None else parse_condition(job.where, job.namespaces)
        if self._condition is not None:
            from recordreaders.scan.filtering import field_for, tests_in

            self._tests = {
                test: (field_for(test), self.program.capture(field_for(test))) for test in tests_in(self._condition)
            }
        self._evaluator: Evaluator | None = None
        streamable = all(is_streamable(wanted, job.namespaces) for wanted in job.fields.values())
        if not streamable or (job.where is not None and self._condition is None):
            from recordreaders.scan import evaluated

            self._evaluator, self._markup = evaluated.Evaluator(job.namespaces), self.program.capture(_MARKUP)
            self.program.strict = True
        self._matches: tuple[object, core.Matches] | None = None

    def harvest(self, feeder: Feeder) -> Crop:
        if self._matches is None or self._matches[0] is not feeder.scanner:
            self._matches = feeder.scanner, core.Matches(feeder.scanner)
        batch = _Batch(feeder, self._matches[1], self._offset_slot)
        if self._evaluator and self._markup:
            markup = Scanned(batch.matches, self._markup, _MARKUP, batch.count).texts()[0]
            batch.evaluator, batch.trees = self._evaluator, self._evaluator.parse(string_array(markup))
        crop, problems, columns = Crop(keep=self._wanted(batch)), [], []
        for name, wanted in self.job.fields.items():
            column, found_problems = batch.column(name, wanted, self._slots[name], crop.matched)
            columns.append(column)
            problems += found_problems
        crop.content = pa.RecordBatch.from_arrays(columns, schema=self._schema)
        if problems:
            _set_aside(crop, problems, batch)
        if crop.keep is not None:
            crop.content = crop.content.filter(crop.keep)
        return crop

    def _wanted(self, batch: "_Batch") -> pa.Array | None:
        if self._condition is not None:
            from recordreaders.scan.filtering import holds

            columns = {test: batch.column("", *how, set())[0] for test, how in self._tests.items()}
            return holds(self._condition, columns.__getitem__)
        if self.job.where is not None and self._evaluator:
            xpath = f"boolean({self.job.where})"
            return arrays.booleans([self._evaluator.evaluate(xpath, tree) for tree in batch.trees])
        return None


class _Batch:
    evaluator: "Evaluator"
    trees: list[Any]

    def __init__(self, feeder: Feeder, matches: "core.Matches", offset_slot: Slot | None) -> None:
        matches.sort()
        self.offset_slot = offset_slot
        self.feeder, self.matches, self.records = feeder, matches, matches.table(RECORDS)
        self.count = self.records.count
        self.outside_count = matches.table(OUTSIDE).count if feeder.program.ancestor else 0

    def column(self, name: str, wanted: Field, slot: Slot | None, matched: set[str]) -> tuple[pa.Array, list[Problem]]:
        if slot is None:
            from recordreaders.scan.evaluated import Evaluated

            return build_field(name, wanted, Evaluated(self.evaluator, wanted, self.trees), matched)
        if wanted.path in PROVENANCE:
            matched.add(name)
            return self._provenance(wanted, slot), []
        if not slot.level:
            return build_field(name, wanted, Scanned(self.matches, slot, wanted, self.count), matched)
        # An ancestor's values are built once. One more row, with no matches, is for records without that ancestor.
        values, problems = build_field(
            name, wanted, Scanned(self.matches, slot, wanted, self.outside_count + 1), matched
        )
        rows = self._integers(self.records.ancestors(slot.level, self.outside_count, pa.allocate_buffer))
        by_ancestor = defaultdict(list)
        for problem in problems:
            by_ancestor[problem.row].append(problem)
        ancestors = enumerate(rows.to_pylist() if problems else [])
        return values.take(rows), [
            one._replace(row=row) for row, above in ancestors for one in by_ancestor.get(above, ())
        ]

    def _provenance(self, wanted: Field, slot: Slot) -> pa.Array:
        numbers = self._numbers(slot)
        origins: Sequence[Any] = [piece.origin for piece in self.feeder.pieces]
        if origins and isinstance(joined := origins[0], Joined) and self.offset_slot:
            origins, parts, offsets = joined.parts, *joined.places(self._numbers(self.offset_slot).to_pylist())
            numbers = arrays.integers(offsets if wanted.path == OFFSET else parts)
        if wanted.path == OFFSET:
            return numbers.cast(wanted.arrow_type)
        names = arrays.strings([origin.name if wanted.path == SOURCE else origin.member for origin in origins])
        return names.take(numbers)

    def _numbers(self, slot: Slot) -> pa.Array:
        return self._integers(self.matches.single(slot.column, self.count).numbers(pa.allocate_buffer))

    def _integers(self, numbers: pa.Buffer) -> pa.Array:
        return pa.Array.from_buffers(pa.int64(), self.count, [None, numbers])


def _set_aside(crop: Crop, problems: list[Problem], batch: _Batch) -> None:
    """A record that `where` skips has no problems."""
    keep = [True] * batch.count if crop.keep is None else crop.keep.to_pylist()
    for row, name, reason, remedy in problems:
        if reason and keep[row]:
            keep[row] = False
            crop.bad.append((row, *batch.records.place(row), DataError(f"field {quoted(name)} {reason}", remedy)))
    crop.nulled = [(row, name) for row, name, reason, _ in problems if keep[row]]
    if crop.bad:
        crop.keep = arrays.booleans(keep)
