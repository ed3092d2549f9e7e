import gzip
import io
import os
import pickle
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from support.packing import ARCHIVES, CODECS, JOB, dump, numbers, values, zipped

import recordreaders
from recordreaders.errors import DataError, JobError, StorageError
from recordreaders.model.job import Job
from recordreaders.sources.inputs import find_inputs
from recordreaders.sources.source import read_range


def names(inputs, **job):
    return [Path(one.name).name for one in find_inputs(inputs, Job(**job))]


def test_folder_is_read_in_order_and_the_rest_is_counted(write, tmp_path):
    for name, value in {"b.xml": "3", "a/z.xml": "2", "a/b/c.XML": "1", ".git/x.xml": "0", "._b.xml": "0"}.items():
        write(dump(value), f"in/{name}")
    write(gzip.compress(dump("4")), "in/c.xml.gz")
    for name in ("README", "a/d.dtd", "e.dtd"):
        write("not XML", f"in/{name}")
    assert values(tmp_path / "in") == ["1", "2", "3", "4"]
    for split_size in (5, None):
        summary = recordreaders.extract(tmp_path / "in", tmp_path / f"{split_size}.tsv", split_size=split_size, **JOB)
        counts = {"hidden": 2, "*.dtd": 2, "other": 1}
        assert summary.changes == {f"{kind} files passed over": count for kind, count in counts.items()}


def test_command_tells_what_it_passes_over(write, cli):
    write(dump("1"), "in/a.xml"), write(dump("2"), "in/b.dat")
    assert "*.dat files passed over (1)" in cli("extract", "in", "--record", "r", "--field", "v=.").err


def test_default_pattern(write, tmp_path):
    taken = "a.nxml b.osm.bz2 c.xml-p10p30302.bz2 d.tar.gz e.7z f.ZIP g.xml.zst part-00000.gz readme.xml"
    left = "README.gz a.dtd a.xml.gz.md5 a.xsd b.csv.gz b.osm.pbf c.xml.bak c.xml.part c.xml~ md5sums.txt part-00001"
    for name in f"{taken} {left}".split():
        write("?", name)
    assert names(tmp_path) == taken.split()
    assert len(names(tmp_path, begin="<r>", end="</r>")) == len(f"{taken} {left}".split())


def test_pattern_chooses_files_and_then_leaves_their_members_alone(write, tmp_path):
    write(dump("1"), "a.dat"), write(dump("2"), "in/b.dat"), write(zipped({"c.xml": dump("3"), "d.txt": "?"}), "c.zip")
    assert values(tmp_path, pattern="*.dat") == ["1", "2"]
    assert values(tmp_path, pattern="in/*") == ["2"]
    assert values(tmp_path, pattern="*.zip") == ["3"]
    assert values(tmp_path, pattern=r"re:[b-z]\.dat") == ["2"]
    with pytest.raises(JobError, match="pattern"):
        values(tmp_path, pattern="re:(")


def test_links_are_followed_but_not_in_circles(write, tmp_path):
    write(dump("1"), "in/a.xml"), write(dump("2"), "elsewhere/b.xml")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert values(tmp_path / "in") == ["1", "2"]
    (tmp_path / "in/gone.xml").symlink_to("absent")
    with pytest.raises(StorageError, match=r"gone\.xml cannot be read"):
        values(tmp_path / "in")


def test_globs(write, tmp_path):
    write(dump("1"), "a/1.xml"), write(dump("2"), "a/b/2.xml"), write(dump("3"), "c/3.xml"), write("?", "a/b/d.dtd")
    assert values(f"{tmp_path}/*/*.xml") == ["1", "3"]
    for pattern in ("**/*.xml", "?", "**", "**/"):
        assert values(f"{tmp_path}/{pattern}") == ["1", "2", "3"], pattern


def test_existing_path_is_no_glob(write, tmp_path):
    write(dump("other"), "copy 2/a.XML")
    path = write(dump("1"), "copy [2]/a.XML")
    assert values(str(path)) == values(path.parent) == values(path.as_uri()) == ["1"]
    assert values(f"{tmp_path}/copy [2]/*.XML") == ["1"]


def test_nothing_to_read_is_an_error_that_names_it(write, tmp_path):
    write("", "holds-empty/a.xml"), write("?", "others/a.txt"), (tmp_path / "bare").mkdir()
    expected = {
        "absent.xml": r"absent\.xml cannot be read",
        "*.gz": r"\*\.gz matches no file",
        "holds-empty": r"a\.xml is empty",
        "others": r"others is named like XML.*a\.txt",
        "bare": "bare holds no file",
    }
    for name, message in expected.items():
        with pytest.raises(StorageError, match=message):
            values(tmp_path / name)
    with pytest.raises(StorageError, match="<stream> is empty"):
        values(io.BytesIO())


@pytest.mark.parametrize("wrong", [b"<r/>", "<r/>", 3, [None]])
def test_what_is_no_input(wrong):
    with pytest.raises(JobError, match="is no input"):
        values(wrong)


def test_file_objects(write):
    class Trickle:
        def __init__(self, content):
            self.stream = io.BytesIO(content)

        def read(self, size):
            return self.stream.read(1)

    write('<!ENTITY e "é">', "r.dtd")
    text = '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE r SYSTEM "r.dtd"><r>ß&e;</r>'
    path = write(text.encode("latin-1"))
    with open(path, "rb") as binary, open(path, encoding="latin-1") as decoded:
        assert values([binary, decoded, io.StringIO("<r>🌲</r>")]) == ["ßé", "ßé", "🌲"]
        assert not binary.closed
    assert values(Trickle(gzip.compress(dump("12")))) == ["1", "2"]
    with open(path, encoding="utf-8") as misread, pytest.raises(StorageError, match="binary mode"):
        values(misread)


def test_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(dump("12"))], daemon=True).start()
    assert values(pipe) == ["1", "2"]


def test_inputs_can_be_read_from_another_folder(write, tmp_path, monkeypatch):
    write(dump("1"), "in/a.xml"), write("<!-- -->", "in/given.dtd")
    monkeypatch.chdir(tmp_path / "in")
    (one,) = pickle.loads(pickle.dumps(find_inputs("a.xml", job := Job(dtd="given.dtd"))))
    monkeypatch.chdir(tmp_path)
    (source,) = pickle.loads(pickle.dumps(list(one.sources(job))))
    with closing(source.open()) as text:
        assert (source.name, read_range(text, 0, 100)) == ("a.xml", dump("1"))
    assert source.read_beside("given-by-the-job.dtd") == b"<!-- -->"


def test_first_error_is_the_first_in_order(write):
    inputs = [write("<r>&</r>", "a.xml"), write(gzip.compress(dump(numbers(99)))[:-9] + bytes(9000), "b.gz")]
    with pytest.raises(DataError, match=r"a\.xml"):
        values(inputs, split_size=10_000)


@pytest.mark.parametrize("pack", [CODECS["gzip"], CODECS["bzip2"], lambda text: ARCHIVES["zip"]({"a.xml": text})])
def test_nothing_stays_open(pack, write):
    path = write(pack(dump(numbers(400_000))))
    earlier_threads = set(threading.enumerate())
    reader = recordreaders.read([path, path], split_size="100KB", workers=2, **JOB)
    reader.read_next_batch()
    reader.close()
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
    for thread in set(threading.enumerate()) - earlier_threads:
        if thread.name.startswith("bzip2"):
            thread.join(10)
            assert not thread.is_alive()


def test_record_longer_than_a_split_of_a_stream():
    long = "x" * 40_000_000
    assert values(io.BytesIO(dump([long, "2"]))) == [long, "2"]


def test_empty_parts_of_hadoop_are_counted(write, tmp_path):
    write("", "in/_SUCCESS"), write(dump("1"), "in/part-00001")
    alone = write("", "in/part-00000")
    summary = recordreaders.extract(tmp_path / "in", tmp_path / "out.tsv", pattern="*", **JOB)
    assert summary.changes == {"hidden files passed over": 1, "empty part files passed over": 1}
    assert values(f"{tmp_path}/in/part-*") == ["1"]
    with pytest.raises(StorageError, match="part-00000 is empty"):
        values(alone)
