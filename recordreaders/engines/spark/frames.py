"""DataFrames of proven shares, on Spark 3.5 and 4."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from recordreaders.engines.spark.shipping import Common, environment, packed, s3_variables, unpacked
from recordreaders.pipelines.boundaries import Share


def spark_schema(schema: pa.Schema) -> StructType:
    """A time without a zone stays one."""
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def frame_of(
    session: SparkSession,
    shares: Sequence[Share],
    rows: Callable[[Share], Iterable[pa.RecordBatch]],
    schema: pa.Schema,
    most_partitions: int | None = None,
) -> DataFrame:
    """With a partition for each share, in their order. A task unpacks only its own."""
    common = Common()
    reader = _Reader(session.sparkContext.broadcast(([packed(share, common) for share in shares], common)), rows)
    numbers = session.range(len(shares), numPartitions=max(min(len(shares), most_partitions or len(shares)), 1))
    return numbers.mapInArrow(reader.batches, spark_schema(schema))


@dataclass(frozen=True)
class _Reader:
    shares: Broadcast[tuple[list[bytes], Common]]
    rows: Callable[[Share], Iterable[pa.RecordBatch]]
    variables: dict[str, str] = field(default_factory=s3_variables, repr=False)

    def batches(self, numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        shares, common = self.shares.value
        with environment(self.variables):
            for number in [number for batch in numbers for number in batch[0].to_pylist()]:
                yield from (rows for rows in self.rows(unpacked(shares[number], common)) if rows.num_rows)
