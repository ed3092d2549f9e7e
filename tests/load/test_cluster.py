import json

import pytest

from recordreaders import DataError, JobError
from recordreaders.stores.opening import open_database

pytestmark = pytest.mark.xdist_group("spark")
RECORDS = [f'<r id="{number}"><!--<r/>--></r>' for number in range(1, 5001)]
XML = "\n".join(["<all>", *RECORDS, "</all>"])


@pytest.fixture
def store(postgres):
    return postgres


def test_the_job_keeps_to_its_connections(spark_submit, postgres, sql, write, stored):
    # One more than the cap holds the lock against the same command.
    sql(postgres, "CREATE ROLE capped LOGIN CONNECTION LIMIT 2; GRANT ALL ON SCHEMA public TO capped")
    store = postgres.replace("postgres@", "capped@")
    spark_submit("jobs/load.py", write(XML), "--to", store, "--record", "r", "--connections", 1, "--split-size", "20KB")
    assert stored() == {f"input/{number}": record for number, record in enumerate(RECORDS, 1)}


def test_a_load_that_bad_data_stopped_writes_nothing_twice(spark, load, stored, write, store, tmp_path):
    path = write(XML.replace(RECORDS[4000], "<r><a></r>").replace(RECORDS[4500], '<r id="7">again</r>'))
    options = {"record": "r", "id": "@id", "engine": spark, "split_size": "30KB", "connections": 1}
    with pytest.raises(DataError, match="line 4002"):
        load(path, **options)
    assert stored()
    summary = load(path, rejects="bad.jsonl", **options)
    assert (summary.rejected, summary.documents) == (2, {"added": 4998})
    assert json.loads((tmp_path / "bad.jsonl").read_text().splitlines()[1])["raw"] == '<r id="7">again</r>'
    with open_database(store) as opened:
        assert opened.writes() == (4998, 0)


def test_any_order_of_writing_gives_the_documents_of_one_machine(spark, load, stored, write, tmp_path):
    import recordreaders

    files = []
    for file in range(3):
        records = [f"<r><id>{number * 7 % 500}</id>{file}.{number}</r>" for number in range(600)]
        records.insert(200 * file, f"<gone>{''.join(f'<id>{number}</id>' for number in range(file, 500, 3))}</gone>")
        files.append(write(f"<all>{''.join(records)}</all>", f"{file}.xml"))
    options = {"record": "r", "id": "id", "delete_record": "gone", "on_duplicate": "last", "basename": False}
    load(*files, engine=spark, split_size="4KB", start_id="14", **options)
    recordreaders.load(files, "local.db", start_id="14", **options)
    with open_database("local.db") as local:
        assert stored() == {one.uri: one.content.decode() for one in local.documents()}
    assert load(*files, engine=spark, split_size="4KB").documents == {"added": 3}


def test_through_jdbc(spark, write, postgres_server, postgres, sql, tmp_path):
    import recordreaders

    url = f"jdbc:postgresql://127.0.0.1:{postgres_server.port}/{postgres.rpartition('/')[2]}?user=postgres"
    options = {"record": "r", "id": "@id", "engine": spark, "basename": False, "collections": "c"}
    first = write('<all><r id="1">a</r><r id="2">é</r><r id="1">b</r><r id="3">a</r></all>', "1.xml")
    second = write('<all><r id="3">b</r></all>', "2.xml")
    with pytest.raises(DataError, match="--on-duplicate"):
        recordreaders.load(first, url, **options)
    summary = recordreaders.load([first, second], url, on_duplicate="first", **options)
    assert (summary.written, summary.documents) == (4, {"stored": 3, "duplicate": 1, "replaced_by_later_input": 1})
    rows = sql(postgres, "SELECT content, collections::json ->> 0 FROM documents ORDER BY uri")
    assert rows == [('<r id="1">a</r>', "c"), ('<r id="2">é</r>', "c"), ('<r id="3">b</r>', "c")]
    with pytest.raises(JobError, match="SQLite"):
        recordreaders.load(first, tmp_path / "x.db", **options)
