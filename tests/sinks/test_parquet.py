import os
from xml.sax.saxutils import quoteattr

import duckdb
import polars as pl
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import recordreaders
from recordreaders.pipelines import extract as pipeline
from recordreaders.sinks import partitions
from recordreaders.sinks.parquet import ParquetEncoder

FIELDS = {
    "n": {"path": "@n", "type": "int64"},
    "k": "@k",
    "t": {"path": "@t", "type": "timestamptz"},
    "l": {"path": "a", "list": True},
}
JOB = {"record": "r", "fields": FIELDS}


def dump(count, keys="abc", start=0):
    spelled = ["" if key is None else f"k={quoteattr(key)}" for key in keys]
    records = (
        f'<r n="{n}" {spelled[n % len(keys)]} t="{2020 + n % 2}-03-04T05:06:07Z">{"<a>x</a>" * (n % 3)}</r>\n'
        for n in range(start, start + count)
    )
    return f"<d>{''.join(records)}</d>"


def numbers(folder):
    return sorted(ds.dataset(folder, partitioning="hive").to_table(["n"])["n"].to_pylist())


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_row_groups_that_were_encoded_apart_are_one_file(compression, write, tmp_path, monkeypatch):
    monkeypatch.setattr(ParquetEncoder, "group_rows", 40_000)
    source, output = write(dump(200_000)), tmp_path / "o.parquet"
    recordreaders.extract(source, output, compression=compression, workers=2, **JOB)
    table, metadata = recordreaders.read(source, **JOB).read_all(), pq.read_metadata(output)
    assert (
        metadata.num_row_groups > 2 and metadata.row_group(1).column(0).compression == (compression or "snappy").upper()
    )
    assert pq.read_table(output) == table
    assert pl.read_parquet(output)["l"].to_list() == table["l"].to_pylist()
    assert duckdb.sql(f"select n, k from '{output}' where n = 150001").fetchall() == [(150001, "b")]


@pytest.mark.parametrize("output", ["o.parquet", "parts/"])
def test_small_splits_make_no_small_row_groups(output, write, tmp_path):
    recordreaders.extract(write(dump(5000)), f"{tmp_path}/{output}", split_size=1000, **JOB)
    (fragment,) = ds.dataset(tmp_path / output).get_fragments()
    assert fragment.metadata.num_row_groups == 1


def test_tasks_write_parts_on_their_guess_and_only_proven_ones_show(write, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_SMALLEST_PART", 0)
    decoys = "<!--" + '<r n="-1"/>' * 400 + "-->"
    source = write(dump(300).replace('<r n="100"', decoys + '<r n="100"'))
    recordreaders.extract(source, f"{tmp_path}/parts/", split_size=2000, **JOB)
    assert len(os.listdir(tmp_path / "parts")) > 5 and (tmp_path / "parts/_SUCCESS").exists()
    assert pq.read_table(tmp_path / "parts")["n"].to_pylist() == list(range(300))


def test_partition_values_come_back_as_they_were(write, tmp_path):
    keys = ["a/b", "../..", ".", "50%", "a=b", "x y ", "é木", "a\nb", "NULL", "a+b", None]
    recordreaders.extract(write(dump(110, keys)), f"{tmp_path}/out/", partition_by=["k", "year(t)"], **JOB)
    expected = [(n, keys[n % len(keys)], 2020 + n % 2) for n in range(110)]
    table = ds.dataset(tmp_path / "out", partitioning="hive").to_table(["n", "k", "t_year"]).sort_by("n")
    assert list(zip(*table.to_pydict().values(), strict=True)) == expected
    assert duckdb.sql(f"select n, k, t_year from '{tmp_path}/out/*/*/*.parquet' order by n").fetchall() == expected
    assert sorted(os.listdir(tmp_path)) == ["input.xml", "out"]


def test_many_partitions_are_sorted_on_disk_and_get_one_file_each(write, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "_RUN_SIZE", 5000)
    monkeypatch.setattr(partitions, "_MAX_RUNS", 4)
    keys = [f"k{n}" for n in range(200)]
    recordreaders.extract(write(dump(6000, keys)), f"{tmp_path}/out/", partition_by="k", split_size=5000, **JOB)
    for folder in (tmp_path / "out").glob("k=*"):
        (part,) = folder.iterdir()
        assert pq.read_table(part)["n"].to_pylist() == list(range(int(folder.name[3:]), 6000, 200))
    assert numbers(tmp_path / "out") == list(range(6000))


def test_append_and_overwrite_partitions(write, tmp_path):
    out, job = f"{tmp_path}/out/", {**JOB, "partition_by": "k"}
    recordreaders.extract(write(dump(3)), out, **job)
    recordreaders.extract(write(dump(3, start=3)), out, append=True, **job)
    assert numbers(out) == [0, 1, 2, 3, 4, 5]
    recordreaders.extract(write(dump(2, "az", start=10)), out, overwrite_partitions=True, **job)
    assert numbers(out) == [1, 2, 4, 5, 10, 11]
    for change, words in (
        ({"fields": FIELDS | {"n": "@n"}}, "column n: stored int64, now string"),
        ({"partition_by": ()}, "partitions"),
    ):
        with pytest.raises(recordreaders.JobError, match=words):
            recordreaders.extract(write(dump(3)), out, append=True, **job | change)
    assert numbers(out) == [1, 2, 4, 5, 10, 11]


def test_inferred_rows_conform_to_the_stored_schema_where_they_fit(write, tmp_path):
    out = f"{tmp_path}/out/"
    recordreaders.extract(write('<d><r n="1" c="007"><a>x</a><a>y</a></r><r n="2" f="1.5"/></d>'), out, record="r")
    recordreaders.extract(write('<d><r n="3" c="8" f="2"><a>z</a></r></d>'), out, record="r", append=True)
    assert pq.read_table(out).to_pylist()[2] == {"n": 3, "c": "8", "f": 2.0, "a": ["z"]}
    with pytest.raises(recordreaders.JobError, match="column new: stored absent"):
        recordreaders.extract(write('<d><r n="4" new="x"/></d>'), out, record="r", append=True)


def test_a_footer_may_be_far_larger_than_the_rows(write, tmp_path):
    fields = {f"{'long_name_' * 20}{number}": "@n" for number in range(3000)}
    recordreaders.extract(write(dump(1)), tmp_path / "o.parquet", record="r", fields=fields)
    assert (tmp_path / "o.parquet").stat().st_size > 2_000_000
    assert pq.read_table(tmp_path / "o.parquet").to_pylist() == [dict.fromkeys(fields, "0")]
