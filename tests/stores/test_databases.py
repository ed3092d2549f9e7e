import hashlib
import pickle
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from benchmark.postgres_server import PASSWORD
from recordreaders import Error, StorageError
from recordreaders.stores.document import Document, Metadata, Permission
from recordreaders.stores.opening import open_database
from recordreaders.stores.store import Selection
from recordreaders.stores.transaction import Mark

RICH = Metadata("text", ("b", 'a "x", {y}\\', "é"), (Permission("r", "read"),), "<p>é</p>", -3, (("language", "de"),))


@pytest.fixture
def store(database):
    with open_database(database, may_create=True) as store:
        yield store


def put(store, *documents, writer="test"):
    return store.write(writer, lambda transaction: transaction.put(documents))


def test_content_and_metadata_come_back_as_they_were(store):
    contents = [
        b"",
        b"<a>\r\n\xc3\xa9</a>",
        b"\xef\xbb\xbf<a/>",
        b"a\0b",
        b"\xff\xfe",
        b"\\x41",
        b"12",
        b"x" * 3_000_000,
    ]
    documents = [
        Document(f"{format}/'; --?%s{number}", content, RICH._replace(format=format))
        for format in ("binary", "text", "xml")
        for number, content in enumerate(contents)
    ]
    for _ in ("added", "replaced"):
        assert put(store, *documents) == {}
        assert list(store.documents()) == documents
    assert [(entry.content_hash, entry.size, entry.metadata) for entry in store.entries()] == [
        (hashlib.sha256(one.content).digest(), len(one.content), one.metadata) for one in documents
    ]


def test_selections_stream_in_uri_order(store):
    uris = [f"{folder}/{number}" for folder in ("a", "B", "a%", "é", "\U0001f600", "\uffee") for number in range(900)]
    put(store, *(Document(uri, b"<a/>", Metadata(collections=(uri[-1], "all"))) for uri in uris))
    assert list(store.uris()) == sorted(uris)
    assert list(store.uris(Selection(prefix="a%/"))) == sorted(uri for uri in uris if uri.startswith("a%/"))
    chosen = Selection(collections=("1", "2"), prefix="a", after="a/5", through="a/8")
    wanted = sorted(uri for uri in uris if uri[-1] in "12" and "a/5" < uri <= "a/8")
    assert [one.uri for one in store.documents(chosen)] == wanted
    assert store.count(chosen) == len(wanted)


def test_versions_never_return_and_tell_what_is_new(store):
    put(store, Document("a", b"1"))
    first, now = store.find(["a"])["a"].version, store.write("test", lambda transaction: transaction.version)
    put(store, Document("a", b"2"), Document("b", b"2"))
    assert list(store.uris(Selection(created_before=now))) == ["a"]
    assert store.write("test", lambda transaction: transaction.delete(["a", "none"])) == 1
    put(store, Document("a", b"1"))
    assert first < now < store.find(["b"])["b"].version < store.fetch(["a"])[0].version


def test_a_users_own_sql_counts_as_a_write(store, database, sql):
    put(store, Document("a", b"<a/>"), writer="mine")
    assert store.writes() == (1, 0)
    assert store.writes(except_by="mine") == (0, 0)
    before = store.find(["a"])["a"]
    sql(database, "UPDATE documents SET content = '<long/>'")
    after = store.find(["a"])["a"]
    assert after.version > before.version
    assert (after.content_hash, after.size) == (hashlib.sha256(b"<long/>").digest(), 7)
    sql(database, "INSERT INTO documents (uri, content) VALUES ('b', '<b/>')")
    sql(database, "DELETE FROM documents WHERE uri = 'a'")
    assert store.writes(except_by="mine") == (1, 2)
    assert list(store.documents()) == [Document("b", b"<b/>")]


def test_progress_commits_with_the_documents(store):
    def work(transaction, fails):
        if (state := transaction.claim("run", "step", "done")) is not None:
            return state
        transaction.put([Document("a", b"")])
        transaction.mark("run", {"a": Mark("source", 1, b"hash")})
        if fails:
            raise KeyError

    with pytest.raises(KeyError):
        store.write("run", lambda transaction: work(transaction, True))
    assert (list(store.progress("run")), store.count()) == ([], 0)
    assert [store.write("run", lambda transaction: work(transaction, False)) for _ in "12"] == [None, "done"]
    assert list(store.progress("run")) == [("step", "done")]
    assert store.write("run", lambda one: one.marks("run", ["a", "b"])) == {"a": Mark("source", 1, b"hash")}
    store.write("run", lambda transaction: transaction.forget("run"))
    assert list(store.progress("run")) == []


def test_writers_at_once_lose_no_update(store):
    def count_up(transaction):
        locked = transaction.lock(["n"])
        number = int(transaction.fetch(["n"])[0].content) if locked else 0
        transaction.put([Document("n", b"%d" % (number + 1))], locked)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: pickle.loads(pickle.dumps(store)).write("test", count_up), range(20)))
    assert store.fetch(["n"])[0].content == b"20"


def test_a_refused_document_leaves_the_others(store, database, sql):
    if "://" in database:
        sql(database, "ALTER TABLE documents ADD CHECK (uri <> '7')")
    else:
        refusal = "BEGIN SELECT RAISE(ABORT, 'no'); END"
        sql(database, f"CREATE TRIGGER no BEFORE INSERT ON documents WHEN new.uri = '7' {refusal}")
    assert set(put(store, *(Document(str(uri), b"") for uri in [*range(20), "a\0", "\udcff"]))) == {
        "7",
        "a\0",
        "\udcff",
    }
    assert list(put(store, Document("bad", b"", Metadata(collections=("\udcff",))))) == ["bad"]
    assert store.count() == store.writes().added == 19


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_snapshot_does_not_change(store, is_shared):
    put(store, old := Document("a", b"1"))
    with store.snapshot(is_shared) as snapshot:
        put(store, replace(old, content=b"2"), Document("b", b""))
        with pickle.loads(pickle.dumps(snapshot)) if is_shared else snapshot as reader:
            assert list(reader.documents()) == [old]
    assert store.count() == 2


def test_one_process_at_a_time_has_a_run(store):
    events = []

    def hold():
        with store.exclusively("run"):
            events.append("in")
            time.sleep(0.1)
            events.append("out")

    threads = [threading.Thread(target=hold) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert events == ["in", "out"] * 3


def test_a_newer_format_is_refused(store, database, sql):
    sql(database, "UPDATE store_format SET version = 2")
    with pytest.raises(StorageError, match="format 2"):
        open_database(database, may_create=True)


def test_reading_makes_no_store(database, tmp_path):
    with pytest.raises(StorageError, match="recordreaders load"):
        open_database(database)
    assert not list(tmp_path.iterdir())


def test_a_uri_too_long_for_the_index_is_refused(postgres):
    with open_database(postgres, may_create=True) as store:
        uri = random.Random(1).randbytes(4000).hex()
        assert list(put(store, Document(uri, b""), Document("a", b""))) == [uri]


def test_a_selection_outlives_a_restart(postgres, postgres_server):
    with open_database(postgres, may_create=True) as store:
        put(store, *(Document(f"{number:04}", b"") for number in range(5000)))
        uris = store.uris()
        seen = [next(uris)]
        postgres_server.stop()
        postgres_server.start()
        assert [*seen, *uris] == [f"{number:04}" for number in range(5000)]


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2@hunter2", "hunter2/hunter2", "hunter2%zz", "hunter2?x=hunter2"]
)
def test_a_wrong_password_fails_at_once_and_unseen(postgres, password):
    started = time.monotonic()
    with pytest.raises(Error) as raised:
        open_database(postgres.replace("postgres@", f"guarded:{password}@"), may_create=True)
    assert "hunter2" not in str(raised.value)
    assert time.monotonic() - started < 5
    with open_database(postgres.replace("postgres@", f"guarded:{PASSWORD}@"), may_create=True) as store:
        assert PASSWORD not in store.name
