import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest

import recordreaders
from recordreaders import DataError, reprocess


def increment(document):
    document.root.text = str(int(document.root.text) + 1)


def test_a_counter_ends_at_one_under_repeated_kills(database, fill, counters, write, sql, tmp_path):
    fill(database, 60_000)
    module = write(
        "def process(d):\n    d.root.text = str(int(d.root.text) + 1)\n    return d.uri", "counter_with_rows.py"
    )
    command = [sys.executable, "-m", "recordreaders", "reprocess", database, module, "--workers=2", "-o", "uris.txt"]
    written, partial = "SELECT coalesce(sum(changed), 0) FROM store_writes", 0
    for goal in (0, 1, 10_000, 25_000, 40_000, 60_000):
        with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
            while process.poll() is None and sql(database, written)[0][0] < goal:
                time.sleep(0.02)
            time.sleep(random.uniform(0, 0.05 if goal else 0.6))
            if process.poll() is None:
                (os.killpg if goal % 2 else os.kill)(process.pid, signal.SIGKILL)
        partial += len(counters(database)) == 2
    subprocess.run(command, cwd=tmp_path, check=True)
    assert partial >= 3
    assert counters(database) == {1: 60_000}
    assert (tmp_path / "uris.txt").read_text().split() == [f"d/{n:05}" for n in range(60_000)]


def test_a_finished_run_is_repeated_only_for_a_reason(database, fill, counters, sql):
    fill(database, 30)
    assert reprocess(database, increment).written == 30
    assert "finished already" in reprocess(database, increment).notes[0]
    assert counters(database) == {1: 30}
    reprocess(database, increment, again=True)
    sql(database, "DELETE FROM documents WHERE uri = 'd/00000'")
    reprocess(database, increment)
    assert counters(database) == {3: 29}


def test_another_writer_is_not_overwritten(database, fill, counters, sql):
    fill(database, 3)
    intrusions = ["UPDATE documents SET content = '<n>10</n>' WHERE uri = 'd/00001'"]

    def process(document):
        while intrusions:
            sql(database, intrusions.pop())
        increment(document)

    reprocess(database, process, workers=1)
    assert counters(database) == {1: 2, 11: 1}


def test_workers_that_change_one_document_lose_nothing(database, fill, counters):
    fill(database, 100)
    reprocess(database, lambda document: increment(document.store.get("d/00000")), workers=2)
    assert counters(database) == {100: 1, 0: 99}


def test_added_documents_are_not_selected_and_unchanged_ones_not_written(database, fill, sql):
    fill(database, 40)
    versions = "SELECT uri, version, content FROM documents WHERE uri NOT LIKE '%+' ORDER BY uri"
    before = sql(database, versions)
    summary = reprocess(database, lambda document: document.store.add(f"{document.uri}+", document.root))
    assert (summary.seen, summary.documents) == (40, {"added": 40})
    assert sql(database, versions) == before


def test_a_corrected_module_goes_on_with_the_rest(tmp_path, fill, counters, counter_module):
    store, good = fill(tmp_path / "a.db", 100), counter_module.read_text()
    counter_module.write_text(f"{good}    assert document.uri != 'd/00070'")
    with pytest.raises(DataError, match=r'"d/00070": AssertionError.*counter.py, line 4'):
        reprocess(store, counter_module, workers=1)
    assert set(counters(store)) == {0, 1}
    counter_module.write_text(good)
    summary = reprocess(store, counter_module)
    assert counters(store) == {1: 100}
    assert summary.seen == 100 > summary.resumed > 0


def test_rejects_are_run_again(tmp_path, fill, counters, counter_module, cli):
    store, good = fill(tmp_path / "a.db", 20), counter_module.read_text()
    counter_module.write_text(f"{good}    assert '7' not in document.uri")
    assert "18 written, 0 skipped, 2 rejected" in cli("reprocess", store, counter_module, "--rejects=bad.jsonl").err
    assert [json.loads(line)["uri"] for line in (tmp_path / "bad.jsonl").open()] == ["d/00007", "d/00017"]
    counter_module.write_text(good)
    cli("reprocess", store, counter_module, "--uris=bad.jsonl")
    assert counters(store) == {1: 20}


def test_a_document_that_the_store_refuses_is_one_reject(database, fill, counters, tmp_path):
    def process(document):
        increment(document)
        if document.uri == "d/00002":
            document.store.add("no\0good", "<a/>")

    summary = recordreaders.reprocess(fill(database, 5), process, rejects=tmp_path / "bad.jsonl")
    assert (summary.rejected, counters(database)) == (1, {1: 4, 0: 1})
