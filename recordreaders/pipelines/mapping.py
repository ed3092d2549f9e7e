"""Calling a job's mapper on batches of records, so that whatever it raises is laid to one record."""

import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from recordreaders.errors import DataError, JobError
from recordreaders.model import arrays
from recordreaders.model.instances import instances
from recordreaders.model.job import Job
from recordreaders.pipelines.functions import Functions, Produce, Snapshot, described, produce_of
from recordreaders.scan.feeder import Feeder
from recordreaders.scan.harvest import Crop, RowHarvester
from recordreaders.scan.program import RECORDS


@dataclass
class Mapped:
    produce: Produce = field(default_factory=Produce)
    barren: list[int] = field(default_factory=list)  # rows that gave nothing
    failures: list[tuple[int, DataError]] = field(default_factory=list)


MapRows = Callable[[pa.RecordBatch], Mapped]


@dataclass
class Mapper:
    functions: Functions
    is_lenient: bool  # otherwise, it stops at the first failure

    def __call__(self, rows: pa.RecordBatch) -> Mapped:
        mapped = Mapped()
        # stdout is for rows. Only a job without functions is called by several threads, which must leave it alone.
        with redirect_stdout(sys.stderr) if self.functions.map or self.functions.map_batch else nullcontext():
            self._map_or_halve(rows, 0, mapped)
        return mapped

    def _map_or_halve(self, rows: pa.RecordBatch, first: int, total: Mapped) -> None:
        """Where a batch fails as a whole, its halves are tried, down to the records that are to blame."""
        try:
            mapped = self._map_structs(rows) if self.functions.map else Mapped(self._map_batch(rows))
        except (JobError, MemoryError):
            raise
        except Exception as error:
            self.functions.take_counters()
            if rows.num_rows == 1:
                total.failures.append((first, self._failure(error)))
                return
            half = rows.num_rows // 2
            self._map_or_halve(rows.slice(0, half), first, total)
            if self.is_lenient or not total.failures:
                self._map_or_halve(rows.slice(half), first + half, total)
            return
        total.produce.add(mapped.produce)
        total.produce.counters.update(self.functions.take_counters())
        total.barren += [first + row for row in mapped.barren]
        total.failures += [(first + row, failure) for row, failure in mapped.failures]

    def _map_structs(self, rows: pa.RecordBatch) -> Mapped:
        functions, mapped, snapshots = self.functions, Mapped(), list[Snapshot]()
        map_one, take = functions.map, functions.mapped.snapshots
        assert map_one
        structs: list[Any] = instances(functions.struct, rows.columns)
        for row, struct in enumerate(structs):
            try:
                given = take(map_one(struct))
            except (JobError, MemoryError):
                raise
            except Exception as error:
                mapped.failures.append((row, self._failure(error)))
                if self.is_lenient:
                    continue
                break
            snapshots += given
            if not given:
                mapped.barren.append(row)
        mapped.produce = Produce(snapshots=snapshots) if functions.reduce else functions.mapped.rows(snapshots)
        return mapped

    def _map_batch(self, rows: pa.RecordBatch) -> Produce:
        functions = self.functions
        struct, schema = next(iter(functions.mapped.schemas.items()))
        if functions.map_batch:
            rows = _conformed(functions.map_batch(rows), struct.__name__, schema)
        if functions.reduce:
            return Produce(snapshots=functions.mapped.snapshots(instances(struct, rows.columns)))
        return produce_of([(next(iter(functions.tables)), rows)])

    def _failure(self, error: Exception) -> DataError:
        return DataError(f"{self.functions.name} failed on this record: {described(error)}", "Handle it in the job.")


def _conformed(given: Any, struct: str, schema: pa.Schema) -> pa.RecordBatch:
    if not isinstance(given, (pa.RecordBatch, pa.Table)):
        raise JobError(f"map_batch gave a {type(given).__name__}", "Return a pyarrow RecordBatch or Table.")
    if sorted(given.schema.names) != sorted(schema.names):
        problem = f"map_batch gave the columns {', '.join(given.schema.names)}; {struct} has {', '.join(schema.names)}"
        raise JobError(problem, "Set `mapped` in the job to a dataclass with the columns that it gives.")
    columns = [given[name] for name in schema.names]
    whole = [column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns]
    return pa.RecordBatch.from_arrays(whole, schema=schema)


def map_crop(crop: Crop, records: int, place_of: Callable[[int], tuple[int, int]], mapper: "CropMapper") -> None:
    """Replaces a crop's rows by the mapper's produce. A record that gives nothing counts as skipped."""
    rows = crop.content
    if crop.bad and not mapper.is_lenient:  # the run ends there
        first_bad = min(bad[0] for bad in crop.bad)
        rows = rows.slice(0, first_bad if crop.keep is None else crop.keep.slice(0, first_bad).true_count)
    mapped = mapper.map_rows(rows) if rows.num_rows else Mapped()
    crop.content = mapped.produce
    if not (mapped.barren or mapped.failures):
        return
    keep = [True] * records if crop.keep is None else crop.keep.to_pylist()
    record_of = [record for record, is_kept in enumerate(keep) if is_kept]
    for row in (*mapped.barren, *(row for row, _ in mapped.failures)):
        keep[record_of[row]] = False
    crop.keep = arrays.booleans(keep)
    crop.bad += [(record_of[row], *place_of(record_of[row]), error) for row, error in mapped.failures]


@dataclass
class CropMapper:
    """Makes the harvesters of a streaming job. `map_rows` is a `Mapper`, or calls one in another process."""

    map_rows: MapRows
    is_lenient: bool

    def __call__(self, job: Job) -> RowHarvester:
        return _MappingHarvester(job, self)


class _MappingHarvester(RowHarvester):
    """Maps while the scanner still has the batch's bytes, which a rejected record needs."""

    def __init__(self, job: Job, mapper: CropMapper) -> None:
        super().__init__(job)
        self._mapper = mapper

    def harvest(self, feeder: Feeder) -> Crop:
        crop = super().harvest(feeder)
        assert self._matches
        records = self._matches[1].table(RECORDS)
        map_crop(crop, records.count, records.place, self._mapper)
        return crop
