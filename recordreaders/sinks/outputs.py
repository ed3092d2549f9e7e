"""From what the user named as the output to its sink."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from recordreaders.errors import JobError, quoted
from recordreaders.schema.tables import Layout
from recordreaders.sinks import manifest
from recordreaders.sinks.formats import FORMATS, Format, format_of
from recordreaders.sinks.single import FileSink, StreamSink, already_exists
from recordreaders.sinks.sink import Mode, Sink
from recordreaders.sinks.sql.addresses import is_database, without_password
from recordreaders.sinks.storage import storage_for, unwritable
from recordreaders.sources.urls import without_secrets


@dataclass(frozen=True)
class Output:
    target: str | None = None  # None is stdout
    format: str | None = None
    compression: str | None = None
    escape: str = "backslash"
    null: str = ""
    header: bool = True
    partition_by: Sequence[str] = ()
    mode: Mode = "create"
    table: str | None = None  # as the user named it
    key: Sequence[str] = ()
    timezone: str | None = None

    @property
    def is_database(self) -> bool:
        return self.target is not None and (is_database(self.target) or self.target.startswith("jdbc:"))

    @property
    def is_folder(self) -> bool:
        return self.target is not None and self.target.endswith(("/", os.sep)) and not self.is_database

    @property
    def shown(self) -> str | None:
        return self.target and without_secrets(without_password(self.target))

    def require_absent(self) -> None:
        """A quick look, before long work that comes ahead of the sink. The sink has the last word."""
        if self.target and self.mode == "create" and not self.is_database and not self.is_device:
            storage, path = storage_for(self.target)
            path = f"{path}/{manifest.NAME}" if self.is_folder else path
            with unwritable(self.target):
                if storage.exists(path) and not storage.is_folder(path):
                    raise already_exists(self.target)

    @property
    def is_device(self) -> bool:
        """Or a pipe."""
        target = self.target or ""
        return os.path.exists(target) and not (os.path.isfile(target) or os.path.isdir(target))

    def resolved_format(self, layout: Layout | None = None) -> Format:
        """Also refuses options that contradict each other."""
        if self.is_database:
            if self.format or self.compression or self.partition_by or self.mode == "overwrite_partitions":
                raise JobError("a database has no format, compression or partitions", "Leave those options out.")
            return Format("tsv")
        if self.key:
            raise JobError("only a database can replace rows by a key", "Leave --key out, or write to -o x.db.")
        implied, codec = (
            ("parquet", None) if self.is_folder else format_of(self.target) if self.target else ("tsv", None)
        )
        if not (name := self.format or implied):
            suffixes = ", ".join(f".{name}" for name in (*FORMATS, "db"))
            remedy = f"End it in one of {suffixes}; in / for a folder; or give --format."
            raise JobError(f"the name {quoted(without_secrets(str(self.target)), 500)} tells no format", remedy)
        if not self.is_folder and (self.partition_by or self.mode in ("append", "overwrite_partitions")):
            what = "partitions need" if self.partition_by else "appending needs"
            raise JobError(f"{what} a folder of parts", "Name the output with a slash at its end: -o FOLDER/")
        return Format(
            name,
            self.compression or codec,
            self.escape,
            self.null,
            self.header,
            next(iter(layout.tables)) if layout else "",
            self.timezone,
        )


def open_sink(output: Output, layout: Layout, helpers: Executor | None) -> Sink:
    options, target, schemas = output.resolved_format(layout), output.target, layout.schemas
    if target and is_database(target):
        from recordreaders.sinks.sql.tables import SqlSink

        return SqlSink(target, layout, output.mode, output.table, output.key)
    if target and output.is_database:
        raise JobError("JDBC needs Spark", "Add --engine spark, or write to x.db or postgresql://...")
    if target and output.is_folder:
        from recordreaders.sinks.folder import FolderSink

        return FolderSink(target, schemas, options, output.partition_by, output.mode, helpers)
    if len(schemas) > 1:
        raise JobError(f"there are {len(schemas)} tables, and a file holds one", "Write to a folder: -o FOLDER/")
    is_read_now = target is None and sys.stdout.isatty()
    encoder = (options.on_terminal if is_read_now else options.encoder)(*schemas.values())
    if target is None:
        sys.stdout.flush()
        return StreamSink("stdout", sys.stdout.buffer, encoder, helpers)
    if output.is_device:
        return StreamSink(target, open(target, "wb"), encoder, helpers)
    return FileSink(target, output.mode == "overwrite", encoder, helpers)
