"""Stops, kills, restarts and rivals. In the end every record is there once, and the counts add up."""

import bz2
import gzip
import json
import os
import random
import subprocess
import sys
import time
import zipfile

import pytest

import recordreaders
from benchmark.postgres_server import PASSWORD
from recordreaders import StorageError
from recordreaders.pipelines.scan import Scan
from recordreaders.sinks.sql.connection import Connection, PassingError
from recordreaders.stores.opening import open_database

COUNT = 12_000
RECORDS = [f'<r xmlns="urn:r" n="{number}">{"x" * 150}</r>' for number in range(1, COUNT + 1)]
WANTED = {str(number): record for number, record in enumerate(RECORDS, 1)}
# With "error", a record that were written twice would show.
OPTIONS = {"record": "r", "basename": False, "on_existing": "error", "split_size": "40KB", "workers": 2}
ARGUMENTS = "--record r --no-basename --on-existing error --split-size 40KB --workers 2".split()


@pytest.fixture
def store(database):
    return database


def document(records=RECORDS):
    return "\n".join(["<all>", *records, "</all>"])


class StopError(Exception):
    pass


def stop_after(records):
    def on_progress(summary):
        if summary.seen >= records:
            raise StopError

    return on_progress


def start(tmp_path, store, *arguments):
    command = [sys.executable, "-m", "recordreaders", "load", "--to", store, *arguments]
    return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)


def wait_for_documents(store, least, process):
    while process.poll() is None:
        try:
            with open_database(store) as opened:
                while process.poll() is None and opened.count() < least:
                    time.sleep(0.002)
            return
        except StorageError:
            time.sleep(0.02)


def finished(process):
    messages = process.communicate(timeout=200)[1]
    assert process.returncode == 0, messages
    return messages


@pytest.mark.parametrize("packing", ["plain", "gzip", "bzip2", "small files", "zip"])
def test_a_stopped_load_carries_on_without_scanning_again(load, stored, write, tmp_path, monkeypatch, packing):
    pieces = {f"in/{start:05}.xml": document(RECORDS[start : start + 100]) for start in range(0, COUNT, 100)}
    if packing == "small files":
        name = [write(content, name) for name, content in pieces.items()][0].parent  # noqa: RUF015
    elif packing == "zip":
        with zipfile.ZipFile(name := tmp_path / "in.zip", "w") as archive:
            archive.writestr("first.xml", document(RECORDS[:6000]))
            for member in list(pieces)[60:]:
                archive.writestr(member, pieces[member])
    else:
        name = write({"plain": bytes, "gzip": gzip.compress, "bzip2": bz2.compress}[packing](document().encode()))
    for records in (2000, 4000, 9000):
        with pytest.raises(StopError):
            load(name, on_progress=stop_after(records), **OPTIONS)
    done, scanned, scan = len(stored()), [], Scan.task

    def counting(self, task):
        for outcome in scan(self, task):
            scanned.append(outcome.records)
            yield outcome

    monkeypatch.setattr(Scan, "task", counting)
    summary = load(name, **OPTIONS | {"workers": 3, "split_size": None})
    assert 9000 <= done < COUNT
    assert (sum(scanned), summary.seen, summary.documents) == (COUNT - done, COUNT, {"added": COUNT})
    assert stored() == WANTED
    assert len({one.metadata.collections[0] for one in stored(whole=True).values()}) == 1


@pytest.mark.parametrize("change", ["input", "setting", "store"])
def test_a_change_is_not_taken_for_done(load, stored, write, store, sql, change):
    path, options = write(document()), OPTIONS | {"on_existing": "replace"}
    with pytest.raises(StopError):
        load(path, on_progress=stop_after(3000), **options)
    if change == "input":
        times = path.stat()
        write(document().replace("xx<", "yy<", 1))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    elif change == "store":
        sql(store, "DELETE FROM documents WHERE uri = '1'")
    load(path, **options, quality=int(change == "setting"))
    first = stored(whole=True)["1"]
    assert (b"yy" in first.content, first.metadata.quality) == (change == "input", change == "setting")


def test_rejects_and_lines_are_whole_after_a_stop(load, write, tmp_path, store, sql):
    bad = range(5, COUNT, 1000)
    path = write(document(["<r><a></r>" if place in bad else one for place, one in enumerate(RECORDS)]))
    with pytest.raises(StopError):
        load(path, on_progress=stop_after(5000), rejects="bad.jsonl", **OPTIONS)
    summary = load(path, rejects="bad.jsonl", **OPTIONS)
    assert (summary.written, summary.rejected) == (COUNT - len(bad), len(bad))
    lines = [json.loads(line)["line"] for line in (tmp_path / "bad.jsonl").read_text().splitlines()]
    assert lines == [place + 2 for place in bad]
    assert sql(store, "SELECT run FROM store_progress UNION SELECT run FROM store_marks") == []


def test_missing_documents_are_known_across_a_stop(load, stored, write):
    options = OPTIONS | {"on_existing": "replace", "id": "@n", "collections": "c"}
    load(write(document(RECORDS[:4000])), **options)
    path = write(document(RECORDS[10:4000]))
    with pytest.raises(StopError):
        load(path, on_progress=stop_after(2000), delete_missing=True, **options)
    assert load(path, delete_missing=True, **options).documents == {"unchanged": 3990, "deleted_as_missing": 10}


def test_a_commit_whose_answer_is_lost_is_not_repeated(load, stored, write, monkeypatch):
    transaction, chance = Connection.transaction, random.Random(1)

    class Unanswered:
        def __init__(self, connection):
            self.inner = transaction(connection)

        def __enter__(self):
            self.inner.__enter__()

        def __exit__(self, *failure):
            self.inner.__exit__(*failure)
            if failure[0] is None and chance.random() < 0.2:
                raise PassingError("the connection is lost")

    monkeypatch.setattr(Connection, "transaction", lambda connection: Unanswered(connection))
    assert load(write(document()), **OPTIONS).documents == {"added": COUNT}
    assert stored() == WANTED


def test_kills_at_random_moments(stored, write, store, tmp_path):
    arguments, chance = [write(document()), *ARGUMENTS, "--report", "report.json"], random.Random()
    for least in sorted(chance.sample(range(1, COUNT // 2), 5)):
        process = start(tmp_path, store, *arguments, "--records-per-second", "6000")
        wait_for_documents(store, least, process)
        time.sleep(chance.random() / 100)
        process.kill()
        process.communicate()
    assert "carried on after" in finished(start(tmp_path, store, *arguments))
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["seen"], report["written"]) == (COUNT, COUNT)
    assert stored() == WANTED
    with open_database(store) as opened:
        assert opened.writes() == (COUNT, 0)


def test_a_restart_of_the_server(postgres, postgres_server, write, tmp_path):
    process = start(tmp_path, postgres, write(document()), *ARGUMENTS, "--records-per-second", "5000")
    for least in (1000, 4000):
        wait_for_documents(postgres, least, process)
        assert process.poll() is None
        postgres_server.stop()
        postgres_server.start()
    assert f"{COUNT:,} written" in finished(process)
    with open_database(postgres) as opened:
        assert {one.uri: one.content.decode() for one in opened.documents()} == WANTED


@pytest.mark.parametrize("rival", ["the same command", "the same records backwards", "other records"])
def test_two_loads_at_once(stored, write, store, tmp_path, rival):
    first = write(document(RECORDS[:6000] if rival == "other records" else RECORDS), "first.xml")
    second = write(document(RECORDS[6000:] if rival == "other records" else RECORDS[::-1]), "second.xml")
    shared = [*ARGUMENTS, "--on-existing", "replace", "--id", "@n", "--records-per-second", "12000"]
    inputs = [first, first if rival == "the same command" else second]
    processes = [start(tmp_path, store, name, *shared, "--report", f"{at}.json") for at, name in enumerate(inputs)]
    list(map(finished, processes))
    assert sum(json.loads((tmp_path / f"{at}.json").read_text())["written"] for at in (0, 1)) == COUNT
    assert stored() == WANTED


def test_a_wrong_password_is_never_printed(cli, postgres, write, tmp_path):
    path, store = write(document(RECORDS[:3])), postgres.replace("postgres@", f"guarded:{PASSWORD}@")
    said = cli("load", path, "--to", store, "--report", "report", "--log", "log", "--log-level", "debug").err
    said += cli("load", path, "--to", store.replace(PASSWORD, f"{PASSWORD}!"), "--log", "log", status=1).err
    said += cli("extract", store, "--with-source").out + cli("get", store, "none", status=1).err
    assert "authentication failed" in said
    assert PASSWORD not in said + (tmp_path / "report").read_text() + (tmp_path / "log").read_text()
    assert recordreaders.load(path, store).output == postgres.replace("postgres@", "guarded:***@")
