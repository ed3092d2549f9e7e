import bz2
import json
import os
import random
import zipfile

import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import recordreaders

pytestmark = pytest.mark.xdist_group("spark")

JOB = {
    "record": "r",
    "where": "not(@skip)",
    "fields": {
        "id": {"path": "@id", "type": "int64"},
        "kind": "kind",
        "text": "text",
        "tags": {"path": "tag", "list": True},
    },
}
COUNTS = ("seen", "written", "skipped", "rejected", "sources", "bytes", "unread", "tables")


def dump(count, broken=()):
    """With decoys in comments, skipped records, and text that does not compress away."""
    words = random.Random(1)
    records = [
        f'<r id="{"x" if n in broken else n}"{" skip=" + repr("1") if n % 7 == 0 else ""}><kind>k{n % 3}</kind>'
        f"<text>{words.randbytes(40).hex()}{'<open>' * (-n in broken and n > 0)}</text>{'<tag>t</tag>' * (n % 4)}</r>\n"
        + '<!-- <r id="-1"/> <r id="-2"/> --><other/>'
        * (n % 5 == 0)
        for n in range(count)
    ]
    return f"<d>\n{''.join(records)}</d>".encode()


def rows(folder):
    return pq.read_table(folder).to_pylist()


def on_both(spark, tmp_path, source, **options):
    """Returns the two folders, once the summaries are seen to agree."""
    summaries = [
        recordreaders.extract(source, f"{tmp_path}/{name}/", engine=engine, **options)
        for name, engine in (("local", "local"), ("cluster", spark))
    ]
    local, cluster = ({key: getattr(summary, key) for key in COUNTS} for summary in summaries)
    assert cluster == local
    assert local["written"]
    assert not [name for name in os.listdir(tmp_path) if name.startswith(".")]
    return tmp_path / "local", tmp_path / "cluster"


@pytest.mark.parametrize("kind", ["xml", "xml.bz2", "zip"])
def test_rows_equal_the_local_engines(spark, tmp_path, kind):
    source, content = tmp_path / f"dump.{kind}", dump(4000)
    if kind == "zip":
        with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.xml", content)
            archive.writestr("b.xml", dump(10))
    else:
        source.write_bytes(content if kind == "xml" else bz2.compress(content, 1))
    local, cluster = on_both(spark, tmp_path, source, split_size=50_000, with_source=True, **JOB)
    assert rows(cluster) == rows(local)
    if kind != "zip":
        assert len(list(cluster.glob("part-*"))) > 2


def test_relative_paths_are_the_drivers(spark, tmp_path, write, monkeypatch):
    write(dump(50), "dump.xml")
    monkeypatch.chdir(tmp_path)
    assert recordreaders.extract("dump.xml", "out/", engine=spark, **JOB).written == len(rows(tmp_path / "out")) == 42


def test_inferred_and_partitioned(spark, tmp_path, write):
    local, cluster = on_both(spark, tmp_path, write(dump(500)), split_size=20_000, partition_by="kind")
    tables = [ds.dataset(folder, partitioning="hive").to_table() for folder in (local, cluster)]
    assert tables[1].equals(tables[0])
    assert sorted(os.listdir(cluster)) == ["_SUCCESS", "kind=k0", "kind=k1", "kind=k2"]


def test_normalized_keys_equal_the_local_engines_also_when_appending(spark, tmp_path, write):
    sources = [write(dump(300, broken=(50, -120)), "a.xml"), write(dump(20), "b.xml")]
    options = {"split_size": 9000, "normalize": True, "append": True, "rejects": tmp_path / "bad.jsonl", **JOB}
    on_both(spark, tmp_path, sources, **options)
    local, cluster = on_both(spark, tmp_path, sources, **options)
    for table in ("r", "r_tags"):
        ordered = [sorted(rows(folder / table), key=lambda row: list(row.values())[:2]) for folder in (local, cluster)]
        assert ordered[1] == ordered[0]
    assert len({row["_key"] for row in rows(cluster / "r")}) == len(rows(cluster / "r"))


def test_rejects_are_the_same(spark, tmp_path, write):
    source = write(dump(600, broken=(3, 250, -251, 599)))
    for name, engine in (("local", "local"), ("cluster", spark)):
        options = {"engine": engine, "rejects": tmp_path / f"{name}.jsonl", "split_size": 10_000}
        assert recordreaders.extract(source, f"{tmp_path}/{name}/", **options, **JOB).rejected == 4
    assert (tmp_path / "cluster.jsonl").read_text() == (tmp_path / "local.jsonl").read_text()
    assert rows(tmp_path / "cluster") == rows(tmp_path / "local")


def test_bad_data_gives_the_same_error_and_no_output(spark, tmp_path, write):
    source, messages = write(dump(600, broken=(401,))), set()
    for engine in ("local", spark):
        with pytest.raises(recordreaders.DataError, match="line 403") as raised:
            recordreaders.extract(source, f"{tmp_path}/out/", engine=engine, split_size=10_000, **JOB)
        messages.add(str(raised.value))
    assert len(messages) == 1
    assert os.listdir(tmp_path) == ["input.xml"]


def test_a_single_file_is_refused(spark, tmp_path, write):
    with pytest.raises(recordreaders.JobError, match="-o FOLDER/"):
        recordreaders.extract(write(dump(5)), tmp_path / "out.parquet", engine=spark, **JOB)


def test_a_limit_gives_the_first_rows(spark, tmp_path, write):
    recordreaders.extract(write(dump(50)), f"{tmp_path}/out/", engine=spark, limit=3, format="jsonl", **JOB)
    (part,) = (tmp_path / "out").glob("part-*")
    assert [json.loads(line)["id"] for line in part.read_text().splitlines()] == [1, 2, 3]
