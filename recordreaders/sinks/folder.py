"""A folder of parts, with a folder for each table if there are several, and for each partition."""

import hashlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import cached_property
from urllib.parse import quote

import pyarrow as pa

from recordreaders.errors import JobError, StorageError, quoted
from recordreaders.model.job import Job
from recordreaders.sinks import manifest, publishing, workspace
from recordreaders.sinks.formats import Format
from recordreaders.sinks.parts import FolderStaging
from recordreaders.sinks.single import already_exists
from recordreaders.sinks.sink import Mode, Part, PartsWriter, Sink, Staging
from recordreaders.sinks.storage import LocalStorage, storage_for, unwritable
from recordreaders.sources.urls import without_secrets

_OUR_PART = re.compile(r"part-\d{5,}-[0-9a-f]{8}\.\w+(\.\w+)?")


class FolderSink(Sink):
    def __init__(
        self,
        output: str,
        schemas: Mapping[str, pa.Schema],
        options: Format,
        partition_by: Sequence[str],
        mode: Mode,
        helpers: Executor | None,
    ) -> None:
        super().__init__(list(schemas))
        self._output, self._mode, self._run = without_secrets(output), mode, os.urandom(4).hex()
        self._storage, self._folder = storage_for(output)
        columns = {table * (len(schemas) > 1): manifest.columns_of(schema) for table, schema in schemas.items()}
        dialect = f"{options.suffix[1:]} (escape {options.escape}, null {options.null!r}, header {options.header})"
        described = "parquet" if options.name == "parquet" else dialect
        self._manifest = manifest.Manifest(format=described, partition_by=list(partition_by), columns=columns)
        partitionings = {}
        if partition_by:
            from recordreaders.sinks.partitions import Partitioning

            first = next(iter(schemas))
            partitionings[first] = Partitioning.parse(partition_by, schemas[first])
        elif mode == "overwrite_partitions":
            raise JobError("there are no partitions to overwrite", "Add --partition-by, or use --overwrite.")
        with unwritable(output):
            self._workspace = workspace.Workspace(self._storage, self._folder)
            stored = self._inspect()[0]
        self.earlier_records = stored.records if stored and mode != "overwrite" else 0
        self._format, self._partitionings, self._helpers = options, partitionings, helpers
        self._schemas = {**schemas, **{table: how.stored_schema for table, how in partitionings.items()}}
        self._name: str | None = None  # of the workspace, if a later run is to find it
        self._writer: PartsWriter | None = None
        self._parts = list[Part]()
        self.keeps_finished = False  # for a later run, if this one does not commit

    def describe(self, jobs: Mapping[str, Job], version: str) -> None:
        self._manifest.written_by = version
        self._manifest.jobs = {
            name: Job(record=job.record, fields=job.fields, namespaces=job.namespaces) for name, job in jobs.items()
        }

    def resume(self, fingerprint: str) -> workspace.Receipts:
        """Before anything is written: take over what a killed run of the same inputs and job has staged."""
        whole = (fingerprint, self._format, self._manifest, self.earlier_records)
        self._name = hashlib.sha256(ascii(whole).encode()).hexdigest()[:16]
        return workspace.Receipts(self._output, self._storage, self._staging.folder)

    @cached_property
    def _staging(self) -> FolderStaging:
        with unwritable(self._output):
            staged = self._workspace.claim(self._name)
        return FolderStaging(self._output, self._storage, staged, self._format, self._schemas, self._partitionings)

    def _inspect(self) -> tuple[manifest.Manifest | None, list[str]]:
        """What the folder holds now. Refuses one that the mode does not allow, or that it would harm."""
        if isinstance(self._storage, LocalStorage) and os.path.isfile(self._folder):
            raise StorageError(f"{self._output} is a file", "Name a folder, or leave the slash out.")
        files = [name for name in self._storage.files(self._folder) if not name.startswith(workspace.PREFIX)]
        if files and self._mode == "create":
            raise already_exists(self._output)
        stored = None
        if manifest.NAME in files:
            stored = manifest.decode(self._storage.read(f"{self._folder}/{manifest.NAME}"), self._output)
        # Without a listing, parts that a killed run has left are known by their names.
        ours = {*stored.files, manifest.NAME} if stored else set(filter(_is_part, files))
        foreign = [name for name in files if name not in ours]
        if foreign and (self._mode == "overwrite" or not stored):
            problem = f"{self._output} holds {quoted(foreign[0], 200)}, which recordreaders did not write"
            raise StorageError(problem, "Move such files away, or name another output.")
        if files and self._mode != "overwrite":
            self._check_conformity(stored)
        return stored, [name for name in files if name != manifest.NAME]

    def _check_conformity(self, stored: manifest.Manifest | None) -> None:
        if stored is None:
            raise StorageError(
                f"{self._output} is incomplete: it has no {manifest.NAME}", "Write it again with --overwrite."
            )
        if differences := manifest.differences(stored, self._manifest):
            problem = "\n    ".join([f"the rows do not conform to what {self._output} holds:", *differences])
            raise JobError(problem, "Use the job that wrote it, or write it again with --overwrite.")

    def write(self, table: str, batch: pa.RecordBatch) -> None:
        if batch.num_rows:
            self._writer = self._writer or self._staging.open(self._helpers)
            self._writer.write(table, batch)

    def staging(self, is_local: bool) -> Staging | None:
        # One writer makes one file of each partition, where each task would make its own.
        return None if is_local and self._partitionings else self._staging

    def add_parts(self, parts: list[Part]) -> None:
        self._parts += [*self._writer.finish(), *parts] if self._writer else parts

    def commit(self) -> None:
        self.add_parts([])
        with unwritable(self._output):
            parts = [part for part in self._parts if part.rows]
            parts += self._empty_parts({part.table for part in parts})
            if absent := {part.name for part in parts}.difference(self._storage.files(self._staging.folder)):
                problem = f"{len(absent):,} parts that were written for {self._output} are not there"
                remedy = "Name an output that all machines of the cluster share, and that no other run is writing."
                raise StorageError(problem, remedy)
            with publishing.one_at_a_time(self._storage, self._folder):
                self._publish(parts)
        for part in parts:
            self.rows[part.table] += part.rows

    def _empty_parts(self, filled: set[str]) -> list[Part]:
        """A table without rows still has a file, which tells its columns."""
        staging = self._staging
        if self._mode in ("append", "overwrite_partitions") and self._storage.exists(f"{self._folder}/{manifest.NAME}"):
            return []
        with closing(staging.open(None)) as writer:
            for table, schema in staging.schemas.items():
                if table not in filled and table not in staging.partitionings:
                    writer.write(
                        table, pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema=schema)
                    )
            return writer.finish()

    def _publish(self, parts: list[Part]) -> None:
        stored, present = self._inspect()
        earlier = stored.files if stored else {}
        if self.records and stored and self._mode != "overwrite" and stored.records != self.earlier_records:
            raise StorageError(f"another run has added to {self._output}, with the same keys", "Run again.")
        folders = [
            f"{quote(part.table, safe=' ').replace('.', '%2E')}/" * (len(self.rows) > 1) + part.partition
            for part in parts
        ]
        written = {folder.rstrip("/") for folder in folders}
        replaced = {
            name
            for name in present
            if self._mode == "overwrite"
            or (self._mode == "overwrite_partitions" and name in earlier and posixpath.dirname(name) in written)
        }
        kept = [name for name in present if name not in replaced]
        files = {name: earlier[name] for name in kept if name in earlier}
        numbers, moves = Counter(map(posixpath.dirname, files)), {}
        for part, folder in zip(parts, folders, strict=True):
            name = f"{folder}part-{numbers[folder.rstrip('/')]:05}-{self._run}{self._staging.format.suffix}"
            numbers[folder.rstrip("/")] += 1
            moves[part.name], files[name] = name, part.rows
        self._manifest.files, self._manifest.records = files, self.earlier_records + self.records
        staged = self._staging.folder
        with self._storage.create(f"{staged}/{publishing.READY}/{manifest.NAME}") as listing:
            listing.write(self._manifest.encode())
        if self._workspace.can_swap:
            publishing.swap_in(self._storage, staged, self._folder, moves, kept)
        else:
            publishing.move_in(self._storage, staged, self._folder, moves, sorted(replaced))

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._workspace.close(self.keeps_finished)


def stored_jobs(output: str) -> dict[str, Job]:
    storage, folder = storage_for(output)
    with unwritable(output):
        workspace.Workspace(storage, folder)  # which restores a listing that a killed run has taken away
        listing = f"{folder}/{manifest.NAME}"
        stored = manifest.decode(storage.read(listing), without_secrets(output)) if storage.exists(listing) else None
    return stored.jobs if stored else {}


def _is_part(path: str) -> bool:
    return bool(_OUR_PART.fullmatch(posixpath.basename(path)))
