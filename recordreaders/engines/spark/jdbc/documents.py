"""For reprocess: documents out of a table, and the driver's rows into one."""

from collections.abc import Generator, Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_schema

from recordreaders.engines.spark.frames import spark_schema
from recordreaders.engines.spark.jdbc.connection import Connection
from recordreaders.engines.spark.jdbc.targets import Target
from recordreaders.engines.spark.jdbc.writing import check_mode, write_tables
from recordreaders.errors import DataError, JobError, quoted, suggest
from recordreaders.model.sizes import MB
from recordreaders.pipelines.reprocessing.rows import packed_batch
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.sink import Sink
from recordreaders.stores.document import Document

_HELD, _ROWS_IN_A_PARTITION = 32 * MB, 2000


class DocumentTable:
    """A column of keys, which serve as URIs, and one of XML. Rows without XML are passed over."""

    def __init__(self, connection: Connection, table: str, key: str, column: str) -> None:
        self._connection = connection
        with connection.explained("Check --source-table."):
            name = connection.quoted(*map(connection.folded, table.split(".")))
            name = connection.quoted(*table.split(".")) if connection.columns(*table.split(".")) else name
            reader = connection.session.read.format("jdbc").options(**connection.options, fetchsize=500)
            frame = reader.option("dbtable", name).load()
        names = {one.lower(): one for one in frame.columns}
        for wanted in (wanted for wanted in (key, column) if wanted.lower() not in names):
            raise JobError(f"table {quoted(table)} has no column {quoted(wanted)}", suggest(wanted, frame.columns))
        chosen = [functions.col("`" + names[one.lower()].replace("`", "``") + "`") for one in (key, column)]
        self._frame = frame.select(*chosen).where(chosen[1].isNotNull())
        self.key_type = to_arrow_schema(self._frame.schema).field(0).type

    def documents(self) -> Generator[Document, None, None]:
        """The driver holds one partition at a time."""
        with self._connection.explained():
            frame = self._frame.toDF("key", "xml").selectExpr("string(key)", "binary(xml)")
            for key, content in frame.repartition(frame.count() // _ROWS_IN_A_PARTITION + 1).toLocalIterator():
                if key is None:
                    raise DataError("a row's key is null", "Choose another column with --id.", self._connection.shown)
                yield Document(key, bytes(content))


class JdbcSink(Sink):
    """Rows wait on the executors, and arrive in one transaction."""

    def __init__(self, connection: Connection, output: Output, schema: pa.Schema) -> None:
        super().__init__([""])
        self._connection, self._mode, self._schema = connection, output.mode, spark_schema(schema)
        within, _, table = (output.table or "results").rpartition(".")
        self._target = Target(connection, table, self._schema, output.key, within)
        check_mode(self._target, output.mode)
        self._held: list[tuple[bytes]] = []
        self._frame: DataFrame | None = None

    def write(self, table: str, batch: pa.RecordBatch) -> None:
        self._held.append((packed_batch(batch),))
        if sum(len(packed) for (packed,) in self._held) > _HELD:
            self._send()

    def _send(self) -> DataFrame:
        with self._connection.explained():
            frame = self._connection.session.createDataFrame(self._held, "packed binary").localCheckpoint()
        self._frame, self._held = frame if self._frame is None else self._frame.union(frame), []
        return self._frame

    def commit(self) -> None:
        write_tables(self._connection, [(self._target, self._send().mapInArrow(_unpacked, self._schema))], self._mode)


def _unpacked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for packed in batch[0].to_pylist():
            yield from pa.ipc.open_stream(packed)
