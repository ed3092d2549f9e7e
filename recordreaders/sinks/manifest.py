"""`_SUCCESS`: which files of a folder this product wrote, and what they hold."""

import msgspec
import pyarrow as pa

from recordreaders.errors import StorageError
from recordreaders.model.job import Job

NAME = "_SUCCESS"
VERSION = 1


class Manifest(msgspec.Struct, kw_only=True):
    recordreaders: int = VERSION  # the version of this layout
    written_by: str = ""  # the product's version: no other resumes its work
    format: str
    partition_by: list[str]
    columns: dict[str, dict[str, str]]  # by table: each column's Arrow type
    jobs: dict[str, Job] = {}  # the record and fields of each of the job's tables, for runs that add to it
    records: int = 0  # the greatest key that normalized tables have used
    files: dict[str, int] = {}  # rows, by path

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def decode(content: bytes, output: str) -> Manifest | None:
    """None for the `_SUCCESS` of another program."""
    try:
        version = msgspec.json.decode(content)["recordreaders"]
        if version > VERSION:
            raise StorageError(f"{output} was written by a newer recordreaders", "Upgrade, or name another output.")
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, KeyError, TypeError):
        return None


def columns_of(schema: pa.Schema) -> dict[str, str]:
    return {column.name: str(column.type) for column in schema}


def differences(stored: Manifest, new: Manifest) -> list[str]:
    found = [
        f"{what}: stored {old or 'none'}, now {now or 'none'}"
        for what, old, now in (
            ("format", stored.format, new.format),
            ("partitions", ", ".join(stored.partition_by), ", ".join(new.partition_by)),
        )
        if old != now
    ]
    for table in stored.columns | new.columns:
        old_columns, new_columns = stored.columns.get(table, {}), new.columns.get(table, {})
        for name in old_columns | new_columns:
            old, now = old_columns.get(name, "absent"), new_columns.get(name, "absent")
            found += [f"column {table}{'.' * bool(table)}{name}: stored {old}, now {now}"] * (old != now)
    return found
