"""For a reprocess run that is not in place: where its documents come from, and where they go."""

import json
import os
import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any, cast

import pyarrow as pa

from recordreaders.api.read import read, with_fields
from recordreaders.api.reprocess_options import Options, is_jdbc
from recordreaders.errors import DataError, JobError, quoted
from recordreaders.model.job import Field
from recordreaders.model.paths import MEMBER, SOURCE
from recordreaders.pipelines.choosing import Choice
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.loading.naming import naming_for
from recordreaders.pipelines.loading.records import fields_for
from recordreaders.pipelines.loading.settings import AUTO, LoadSettings
from recordreaders.pipelines.reprocessing.elsewhere import Source
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.pipelines.reprocessing.targets import DumpTarget, StoreTarget, TableTarget, Target
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.sql.addresses import is_database, without_password
from recordreaders.stores.document import Document
from recordreaders.stores.files import is_files
from recordreaders.stores.opening import open_database, open_store


def connect_jdbc(engine: Engine, url: str) -> AbstractContextManager[Any]:
    from recordreaders.engines.spark.jdbc.connection import Connection

    return closing(Connection(cast(Any, engine).session, url))


@contextmanager
def open_source(options: Options, choice: Choice, engine: Engine, tally: Tally) -> Iterator[tuple[Source, pa.Schema]]:
    """With the columns of key and XML that its documents would have in a JDBC table."""
    key, content = pa.field("uri", pa.string()), pa.field(options.column, pa.string())
    with ExitStack() as stack:
        if options.source_is_store:
            source = Source.of_store(stack.enter_context(open_store(options.source)), choice)
        elif is_jdbc(options.source):
            from recordreaders.engines.spark.jdbc.documents import DocumentTable

            connection = stack.enter_context(connect_jdbc(engine, options.source))
            table = DocumentTable(connection, options.source_table, options.id or key.name, options.column)
            key = pa.field(options.id or key.name, table.key_type)
            source = Source.of_documents(stack.enter_context(closing(table.documents())), choice)
        else:
            source = Source.of_documents(stack.enter_context(closing(_dump_documents(options, tally))), choice)
        yield source, pa.schema([key, content])


def _dump_documents(options: Options, tally: Tally) -> Generator[Document, None, None]:
    """With the URIs and the file's collection that `load` would give them."""
    settings, reading = LoadSettings(id=(options.id or AUTO,), batch_collection=False), dict(options.of_dump)
    settings.check()
    fields = {name: Field(path=name) for name in (SOURCE, MEMBER)} | fields_for(settings)
    split_size, number = reading.pop("split_size", None), 0
    with tempfile.TemporaryDirectory(prefix="recordreaders-") as folder:
        unreadable = f"{folder}/rejects.jsonl" if options.rejects else None
        job = with_fields(reading, None, fields)
        with closing(read(options.source, job=job, rejects=unreadable, split_size=split_size, workers=1)) as reader:
            for batch in reader:
                for name, member, xml, *ids in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    naming, number = naming_for(settings, name, bool(member), 0), number + 1
                    if uri := naming.uri(next(iter(ids[0]), "") if ids else str(number)):
                        yield Document(uri, xml.encode(), naming.metadata, source=naming.source, record=number)
                    elif options.rejects:
                        tally.reject_record({"source": name, "reason": "the record has no id", "raw": xml})
                    else:
                        remedy = "Choose another --id, or set such records aside with --rejects FILE."
                        raise DataError(f"record {number:,} has no id at {quoted(settings.id[0])}", remedy, name)
        if unreadable and os.path.exists(unreadable):
            with open(unreadable, encoding="ascii") as lines:
                for line in lines:
                    tally.reject_record(json.loads(line))


@contextmanager
def open_target(options: Options, columns: pa.Schema, engine: Engine) -> Iterator[Target]:
    """It is committed if the block succeeds."""
    to = options.to
    with ExitStack() as stack:
        if not to:
            target = Target()
        elif is_jdbc(to):
            from recordreaders.engines.spark.jdbc.documents import JdbcSink

            output = Output(to, mode="append", table=options.to_table, key=columns.names[:1])
            target = TableTarget(JdbcSink(stack.enter_context(connect_jdbc(engine, to)), output, columns), columns)
        elif is_files(to):
            from recordreaders.api.sync import through_database

            database = stack.enter_context(through_database(to, resumes=False))
            target = StoreTarget(open_database(database, may_create=True))
        elif is_database(to):
            target = StoreTarget(open_database(to, may_create=True))
        elif re.search(r"(?i)\.xml(\.\w+)?$", to):
            target = DumpTarget(to, bool(options.of_output.get("overwrite")))
        else:
            remedy = "Give x.db, postgresql://..., x.zip, a folder with a slash at its end, x.xml or jdbc:..."
            raise JobError(f"{quoted(without_password(to), 500)} names no place for documents", remedy)
        with closing(target):
            yield target
            target.commit()
