"""The two ends of a reprocess run: where its documents come from, and where they and its rows go."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, cast

import pyarrow as pa

from recordreaders.errors import DataError, Error, JobError
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing.rows import LINES, wants_lines
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.pipelines.reprocessing.targets import DumpTarget, StoreTarget, TableTarget, Target
from recordreaders.schema.tables import Layout
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.single import already_exists
from recordreaders.sinks.sink import Sink
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.stores.document import Document
from recordreaders.stores.files import is_files
from recordreaders.stores.opening import open_database


def connect_jdbc(engine: Engine, url: str, stack: ExitStack) -> Any:
    from recordreaders.engines.spark.jdbc.connection import Connection

    return stack.enter_context(closing(Connection(cast(Any, engine).session, url)))


def dump_documents(
    path: str, id: str | None, options: Mapping[str, Any], tally: Tally, has_rejects: bool
) -> Iterator[Document]:
    """With the URIs and the file's collection that `load` would give them."""
    from recordreaders.api.read import read, with_fields
    from recordreaders.model.paths import MEMBER, SOURCE
    from recordreaders.pipelines.loading.naming import naming_for
    from recordreaders.pipelines.loading.records import fields_for
    from recordreaders.pipelines.loading.settings import AUTO, LoadSettings

    settings = LoadSettings(id=(id or AUTO,), batch_collection=False)

    job, number = with_fields(options, None, fields_for(settings)), 0
    with tempfile.TemporaryDirectory(prefix="recordreaders-") as folder:
        rejects = f"{folder}/rejects.jsonl" if has_rejects else None
        with closing(read(path, job=job, rejects=rejects, split_size=options.get("split_size"))) as reader:
            for row in (row for batch in reader for row in batch.to_pylist()):
                naming, number = naming_for(settings, row[SOURCE], bool(row[MEMBER]), 0), number + 1
                if uri := naming.uri(next(iter(row.get(f"--id {id}", [str(number)])), "")):
                    yield Document(uri, row["#record"].encode(), naming.metadata, source=naming.source, record=number)
                elif has_rejects:
                    tally.summary.seen += 1
                    tally.reject([{"source": row[SOURCE], "reason": "the record has no id", "raw": row["#record"]}])
                else:
                    raise DataError(f"record {number:,} has no id at {id}", "Choose another --id.", row[SOURCE])
        if rejects and os.path.exists(rejects):
            with open(rejects, encoding="ascii") as lines:
                for line in lines:
                    tally.summary.seen += 1
                    tally.reject([json.loads(line)])


def open_target(to: str, table: str, columns: pa.Schema, overwrite: bool, engine: Engine, stack: ExitStack) -> Target:
    if to.startswith("jdbc:"):
        from recordreaders.engines.spark.jdbc.documents import JdbcSink

        output = Output(to, mode="append", table=table, key=columns.names[:1])
        return TableTarget(JdbcSink(connect_jdbc(engine, to, stack), output, columns), columns)
    if re.search(r"(?i)\.xml(\.\w+)?$", to) and not is_files(to):
        return DumpTarget(to, overwrite)
    if is_files(to):
        return _FilesTarget(stack.enter_context(tempfile.TemporaryDirectory(prefix="recordreaders-")), to)
    return StoreTarget(open_database(to, may_create=True))


class _FilesTarget(StoreTarget):
    """A package or a folder, by way of a temporary database."""

    def __init__(self, folder: str, to: str) -> None:
        self._staged, self._to = f"{folder}/changed.db", to
        super().__init__(open_database(self._staged, may_create=True))

    def commit(self) -> None:
        from recordreaders.api.sync import sync

        sync(self._staged, self._to)


def check_output(output: Output) -> None:
    """What can be known before any document is touched."""
    if not (output.target or "").startswith("jdbc:"):
        (replace(output, format="tsv") if wants_lines(output) else output).resolved_format()
    if output.format == LINES and (output.is_folder or output.is_database):
        raise JobError("lines go to one file", "Leave --format out.")


def require_absent(output: Output) -> None:
    if output.mode == "create" and not output.is_database and os.path.isfile(output.target or ""):
        raise already_exists(str(output.target))


def deliver(
    tally: Tally,
    output: Output,
    frame: tuple[str | None, str | None],
    engine: Engine,
    earlier: str | None,
    note: Callable[[str | None], object],
) -> None:
    """`earlier` is an output that a killed attempt was about to publish, and may have."""
    shown = output.target and without_password(output.target)
    if earlier and earlier == shown and output.mode == "append" and not output.key:
        problem = f"an earlier attempt was stopped while it appended its rows to {shown}, and may have done so"
        raise JobError(problem, "Look whether they are there, and finish the run with another output.")
    if earlier and earlier == shown and output.mode == "create" and not output.key:
        output = replace(output, mode="overwrite")
    with ExitStack() as stack:

        def open_jdbc(output: Output, layout: Layout) -> Sink:
            from recordreaders.engines.spark.jdbc.documents import JdbcSink

            return JdbcSink(connect_jdbc(engine, str(output.target), stack), output, *layout.schemas.values())

        try:
            tally.rows.deliver(
                output, frame, open_jdbc if str(shown).startswith("jdbc:") else None, lambda: note(shown)
            )
        except Error:
            note(earlier)
            raise
    tally.summary.output = shown
