"""Extract into JDBC tables. A first pass counts and checks all records, before the database is touched."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from recordreaders.engines.spark.frames import frame_of, spark_schema
from recordreaders.engines.spark.jdbc.connection import Connection
from recordreaders.engines.spark.jdbc.targets import Target
from recordreaders.engines.spark.jdbc.writing import check_mode, write_tables
from recordreaders.errors import JobError
from recordreaders.model.job import Job
from recordreaders.pipelines.boundaries import Share, checked_shares, read_share
from recordreaders.pipelines.extract import check_matches, equal_split_size
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.scan import Scan
from recordreaders.pipelines.summary import Summary
from recordreaders.scan.harvest import RowHarvester
from recordreaders.schema.tables import Layout, Table
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.spelling import flat_columns, flat_schema


def extract(
    jobs: Mapping[str, Job],
    setting: Setting,
    layout: Layout,
    connection: Connection,
    output: Output,
    must_match: frozenset[str],
    most_connections: int | None,
) -> Summary:
    if output.key and len(layout.tables) > 1:
        raise JobError("through JDBC, --key works on one table", "Leave --normalize out, or choose one with --table.")
    within = output.table.rpartition(".")[0] if output.table else ""
    targets = {
        name: Target(
            connection, name.removeprefix(f"{within}."), spark_schema(flat_schema(table.schema)), output.key, within
        )
        for name, table in layout.tables.items()
    }
    for target in targets.values():
        check_mode(target, output.mode)
    shares, summary = checked_shares(jobs, setting, equal_split_size(setting.inputs, setting.engine.workers), True)
    check_matches(summary, must_match)
    scan, roots, tables = Scan(list(jobs.values()), RowHarvester, setting.policy.rejects is not None), list(jobs), []
    for name, table in layout.tables.items():
        root = _root_of(table, layout)
        earlier = _greatest_key(connection, targets[root]) if layout.is_normalized and output.mode != "overwrite" else 0
        rows = _Rows(scan, layout, root, name, earlier)
        own = [share for share in shares if share.task.table == roots.index(root)]
        tables.append((targets[name], frame_of(connection.session, own, rows, flat_schema(table.schema))))
    counts = dict(zip(layout.tables, write_tables(connection, tables, output.mode, most_connections), strict=True))
    if repeated := summary.written - sum(counts[root] for root in roots):
        summary.notes.append(f"rows replaced by a later one with the same key: {repeated:,}")
    return replace(summary, tables=counts if len(counts) > 1 else {})


def _root_of(table: Table, layout: Layout) -> str:
    return _root_of(layout.tables[table.parent], layout) if table.parent else table.name


def _greatest_key(connection: Connection, target: Target) -> int:
    greatest = f"SELECT MAX({target.columns[0].name}) FROM {target.name}"
    return int(connection.query(greatest)[0][0] or 0) if target.exists else 0


@dataclass(frozen=True)
class _Rows:
    scan: Scan
    layout: Layout
    root: str
    table: str
    earlier_records: int

    def __call__(self, share: Share) -> Iterator[pa.RecordBatch]:
        schema = flat_schema(self.layout.tables[self.table].schema)
        for outcome in read_share(self.scan, share):
            records_before = self.earlier_records + outcome.first_record
            rows = dict(self.layout.split(self.root, outcome.content, records_before, outcome.keep))[self.table]
            yield pa.RecordBatch.from_arrays(flat_columns(rows.columns), schema=schema)
