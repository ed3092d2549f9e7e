import gc
import gzip
import io
import json
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow.parquet as pq
import pytest
from support.packing import ARCHIVES, CODECS, JOB, dump, numbers, values

import recordreaders
from recordreaders.errors import DataError, JobError, StorageError
from recordreaders.sources.remote import RemoteFile, locate
from recordreaders.sources.urls import without_secrets

pytestmark = pytest.mark.xdist_group("s3")
MANY = numbers(250_000)
LARGE = dump(MANY)  # more than is fetched in one request
WITH_DTD, DTD = b'<!DOCTYPE r SYSTEM "r.dtd"><r>&e;</r>', b'<!ENTITY e "defined">'


def test_s3_object_is_split(s3):
    assert values(s3.put("a b/100% [1]?.xml", LARGE), split_size="1MB") == MANY


@pytest.mark.parametrize("pack", [CODECS["bzip2"], lambda text: ARCHIVES["zip"]({"a.xml": text, "b.txt": LARGE * 2})])
def test_s3_packed(pack, s3):
    assert values(s3.put("packed", pack(LARGE))) == MANY


def test_s3_folder_glob_and_dtd(s3):
    files = {"in/b.xml": dump("2"), "in/a/z.xml.gz": gzip.compress(dump("1")), "in/c.xml": WITH_DTD, "in/r.dtd": DTD}
    for key, content in (files | {"in/.hidden.xml": dump("0"), "inner.xml": dump("0")}).items():
        s3.put(key, content)
    assert values(f"{s3.url}/in") == values(f"{s3.url}/in/") == ["1", "2", "defined"]
    assert values(f"{s3.url}/in/*.xml") == ["2", "defined"]
    assert values(f"{s3.url}/**/*.gz") == values(s3.url, pattern="z.*") == ["1"]


def test_small_objects_are_asked_for_at_once_and_fail_in_their_turn(s3, monkeypatch, tmp_path):
    wanted, together, read = numbers(96), threading.Barrier(8, timeout=60), RemoteFile.read
    for number, value in enumerate(wanted):
        s3.put(f"in/{number:02}.xml", dump([value]))
    monkeypatch.setattr(RemoteFile, "read", lambda file: (together.wait(), read(file))[1])
    assert values(f"{s3.url}/in", workers=1) == wanted
    for format in ("xml", "binary"):
        assert recordreaders.load(f"{s3.url}/in", to=tmp_path / f"{format}.db", format=format).written == 96

    monkeypatch.setattr(RemoteFile, "read", lambda file: read(replace(file, url=file.url.replace("/50.", "/gone."))))
    with pytest.raises(StorageError, match=r"gone\.xml cannot be read"):
        values(f"{s3.url}/in")
    s3.put("in/49.xml", b"<r></broken>")
    with pytest.raises(DataError, match=r"49\.xml"):
        values(f"{s3.url}/in")


def test_s3_partitions_large_and_small(s3, write):
    rows = [(str(number % 50), "x" * (600_000 if number % 50 == 7 else number)) for number in range(150)]
    path = write("<d>" + "".join(f'<r k="{key}">{text}</r>' for key, text in rows) + "</d>")
    recordreaders.extract(path, f"{s3.url}/out/", record="r", fields={"k": "@k", "v": "."}, partition_by="k")
    store, folder = locate(f"{s3.url}/out")
    parts = {name.split("/")[-2]: store.cat_file(name) for name in store.find(folder) if name.endswith(".parquet")}
    stored = {name: pq.read_table(io.BytesIO(part))["v"].to_pylist() for name, part in parts.items()}
    assert stored == {f"k={key}": [text for other, text in rows if other == key] for key, _ in rows}


def test_s3_missing_or_empty(s3):
    s3.put("empty.xml", b"")
    for key, words in {"absent.xml": "cannot be read", "*.gz": "matches no file", "empty.xml": "is empty"}.items():
        with pytest.raises(StorageError, match=re.escape(f"{s3.url}/{key} {words}")):
            values(f"{s3.url}/{key}")


def test_s3_login_in_the_url_is_used_and_never_shown(s3, monkeypatch):
    s3.put("a.xml", dump("1"))
    secret = s3.environment["AWS_SECRET_ACCESS_KEY"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    (record,) = recordreaders.records(f"s3://testing:{secret}@{s3.name}/a.xml", record="r")
    assert record.source == f"{s3.url}/a.xml"
    with pytest.raises(StorageError, match="cannot be read") as raised:
        values(f"s3://testing:not/this@{s3.name}/a.xml")
    assert "not/this" not in str(raised.value)


def test_s3_file_appears_only_when_whole(s3, write):
    output, seen = f"{s3.url}/out/rows.parquet", []
    recordreaders.extract(write(LARGE), output, on_progress=lambda _: seen.extend(s3.keys()), **JOB)
    assert (s3.keys(), "out/rows.parquet" in seen) == (["out/rows.parquet"], False)
    with pytest.raises(StorageError, match="already exists"):
        recordreaders.extract(write(LARGE), output, **JOB)
    with pytest.raises(DataError):
        recordreaders.extract(write(LARGE[:-9]), output, overwrite=True, **JOB)
    assert s3.keys() == ["out/rows.parquet"]
    assert pq.read_table(io.BytesIO(s3.get("out/rows.parquet")))["v"].to_pylist() == MANY


def test_s3_file_too_large_to_be_copied(s3, write, monkeypatch):
    monkeypatch.setattr("recordreaders.sinks.remote._LARGEST_S3_COPY", 1)
    recordreaders.extract(write(dump("12")), f"{s3.url}/rows.tsv", **JOB)
    assert (s3.keys(), s3.get("rows.tsv")) == (["rows.tsv"], b"v\n1\n2\n")

    def copy_a_little(source, target, size):
        target.write(source.read(1))
        raise OSError("the connection was lost")

    monkeypatch.setattr("shutil.copyfileobj", copy_a_little)
    with pytest.raises(StorageError, match="connection was lost"):
        recordreaders.extract(write(dump("3")), f"{s3.url}/rows.tsv", overwrite=True, **JOB)
    gc.collect()
    assert (s3.keys(), s3.get("rows.tsv")) == (["rows.tsv"], b"v\n1\n2\n")


def test_s3_folder_of_parts(s3, write):
    def stored():
        return sorted(line for key in set(s3.keys()) - {"out/_SUCCESS"} for line in s3.get(key).split()[1:])

    for content, mode, expected in [("1", {}, b"1"), ("2", {"append": True}, b"1 2"), ("3", {"overwrite": True}, b"3")]:
        recordreaders.extract(write(dump(content)), f"{s3.url}/out/", format="tsv", **mode, **JOB)
        assert stored() == expected.split()
        assert "out/_SUCCESS" in s3.keys()  # noqa: SIM118
    with pytest.raises(StorageError, match="is a folder"):
        recordreaders.extract(write(dump("1")), f"{s3.url}/out", format="tsv", overwrite=True, **JOB)


def test_s3_from_the_command_line(s3, cli):
    arguments = [s3.put("a.xml", dump("1")), "--record", "r", "--field", "v=.", "-o"]
    cli("extract", *arguments, f"{s3.url}/rows.csv")
    assert s3.get("rows.csv").split() == [b"v", b"1"]
    assert "cannot be written" in cli("extract", *arguments, "s3://absent-bucket/rows.csv", status=1).err


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, content = self.server, self.server.files.get(self.path.partition("?")[0])
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.gives_ranges else None
        if content is None or isinstance(content, int):
            return self.send_error(content or 404)
        if wanted and int(wanted[1]) > 1 and server.faults:
            return self.send_error(server.faults.pop())
        self.send_response(206 if wanted else 200)
        if wanted:
            server.ranges.append(int(wanted[1]))
            content = content[int(wanted[1]) : int(wanted[2]) + 1]
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: server.most_sent])

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.ranges, server.faults, server.gives_ranges, server.most_sent = {}, [], [], True, None
        server.url, server.handle_error = f"http://127.0.0.1:{server.server_port}", lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("gives_ranges", [True, False])
def test_web(gives_ranges, web):
    web.gives_ranges = gives_ranges
    web.files = {"/a.xml": LARGE, "/a.zip": ARCHIVES["zip"]({"a.xml": LARGE}), "/d/b.xml": WITH_DTD, "/d/r.dtd": DTD}
    assert values(f"{web.url}/a.xml?version=2", split_size="1MB") == MANY
    assert (max(web.ranges, default=0) > len(LARGE) / 2) == gives_ranges
    assert values([f"{web.url}/a.zip", f"{web.url}/d/b.xml?a=b/c"]) == [*MANY, "defined"]


def test_google_storage_is_read_in_ranges(web, cli, monkeypatch):
    """The server stands in for the two calls of Google's JSON API that reading a file makes."""

    class Google(Handler):
        def do_GET(self):
            if "alt=media" not in self.path:
                self.path = "/facts"
            elif start := re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")):
                self.headers.replace_header("Range", f"bytes={start[1]}-{len(LARGE) - 1}")
            super().do_GET()

    facts = {"bucket": "dumps", "name": "a.xml", "size": str(len(LARGE)), "generation": "1"}
    web.files = {"/facts": json.dumps(facts).encode(), "/storage/v1/b/dumps/o/a.xml": LARGE}
    web.RequestHandlerClass = Google
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", web.url)
    # In a process of its own, because Arrow's client waits for the server without releasing the GIL.
    done = cli("extract", "gs://dumps/a.xml", "--record", "r", "--field", "v=.", "--split-size", "2MB")
    assert done.out.splitlines() == ["v", *MANY]
    assert max(web.ranges) > len(LARGE) / 2


def test_web_passing_faults_are_outlasted(web):
    web.files, web.faults = {"/a.xml": LARGE}, [503, 500]
    assert values(f"{web.url}/a.xml") == MANY
    assert not web.faults


def test_web_download_that_breaks_off(web):
    web.files, web.gives_ranges, web.most_sent = {"/a.xml": b"<r>1</r>" * 1_000_000}, False, 8 * 500_000
    with pytest.raises(StorageError, match="cannot be read"):
        values(f"{web.url}/a.xml")


@pytest.mark.parametrize(("answer", "words"), [(404, "No such file"), (403, "403"), (b"<r>", "ends inside")])
def test_web_errors_show_no_secret(answer, words, web):
    web.files = {"/a.xml": answer}
    with pytest.raises(recordreaders.Error, match=words) as raised:
        values(web.url.replace("://", "://me:hunter2@") + "/a.xml?X-Amz-Signature=hunter2")
    assert "hunter2" not in str(raised.value)


def test_web_is_no_output_and_other_schemes_are_refused(web, write):
    with pytest.raises(JobError, match="can only be read"):
        recordreaders.extract(write(dump("1")), f"{web.url}/rows.tsv", **JOB)
    with pytest.raises(JobError, match=r"^ftp://127\.0\.0\.1/a\.xml is of no known kind"):
        values("ftp://me:hunter2@127.0.0.1/a.xml")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:a/b+c@bucket/k@1", "s3://bucket/k@1"),
        ("https://me:p@ss@host/a", "https://host/a"),
        ("https://host:8080/a@b?page=2&api_key=k", "https://host:8080/a@b?page=2&api_key=***"),
        ("folder/a:b@c?key=1", "folder/a:b@c?key=1"),
    ],
)
def test_without_secrets(url, shown):
    assert without_secrets(url) == shown
