import bz2
import io
import pickle
import random
import threading
from contextlib import closing

import pytest
from support.packing import CODECS, JOB, dump, numbers, values

import recordreaders
from recordreaders.engines.local import LocalEngine
from recordreaders.errors import StorageError
from recordreaders.model.job_files import make_job
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.scan import Scan
from recordreaders.scan.harvest import RowHarvester
from recordreaders.sources import bzip2
from recordreaders.sources.bzip2_index import Stretch, index_stretch, indexed
from recordreaders.sources.inputs import find_inputs
from recordreaders.sources.source import read_range

MANY = numbers(120_000)
LARGE = dump(MANY)
each_codec = pytest.mark.parametrize("codec", CODECS)


@each_codec
@pytest.mark.parametrize("workers", [1, 3])
def test_codec_is_known_by_its_bytes(codec, workers, write):
    path = write(CODECS[codec](LARGE), "misnamed.xml")
    assert values(path, workers=workers, split_size=100_000) == MANY
    assert values(path, workers=workers) == MANY


@each_codec
def test_streams_may_be_cut_anywhere_empty_or_padded(codec, write):
    parts = [LARGE[:7], b"", LARGE[7:1_500_001], LARGE[1_500_001:], b""]
    assert values(write(b"".join(map(CODECS[codec], parts)) + bytes(512))) == MANY


@each_codec
def test_on_stdin(codec, cli):
    done = cli("extract", "-", "--record", "r", "--field", "v=.", stdin=CODECS[codec](LARGE))
    assert done.out.splitlines() == ["v", *MANY]


@each_codec
def test_cut_off_anywhere_is_an_error_even_with_rejects(codec, tmp_path):
    first, second = CODECS[codec](b"<r>1</r>"), CODECS[codec](b"<r>2</r>")
    for length in range(10, len(first + second)):
        if length != len(first):
            with pytest.raises(StorageError, match="damaged or cut off"):
                values(io.BytesIO((first + second)[:length]), rejects=tmp_path / "rejects.jsonl")


@pytest.mark.parametrize("codec", ["gzip", "bzip2", "xz"])  # Arrow writes zstd without a checksum
def test_no_damaged_byte_gives_other_rows(codec):
    streams = [CODECS[codec](b"<r>%d</r>" % number) for number in range(3)]
    for place in range(len(streams[0]), len(b"".join(streams))):
        damaged = bytearray(b"".join(streams))
        damaged[place] ^= 0x14
        try:
            assert values(io.BytesIO(damaged), workers=1) == ["0", "1", "2"], place
        except StorageError as error:
            assert "damaged" in str(error)


@each_codec
def test_what_follows_the_last_stream_is_not_ignored(codec, write):
    with pytest.raises(StorageError, match="damaged"):
        values(write(CODECS[codec](b"<r>1</r>") + b"<r>2</r>" * 4))


@each_codec
def test_nothing_compressed_is_an_empty_file(codec, write):
    with pytest.raises(StorageError, match=r"input\.xml is empty"):
        values(write(CODECS[codec](b"")))


@each_codec
def test_summary_counts_stored_bytes(codec, write, tmp_path):
    path = write(CODECS[codec](LARGE))
    summary = recordreaders.extract(path, tmp_path / "out.parquet", split_size=300_000, **JOB)
    assert summary.bytes == summary.total_bytes == path.stat().st_size


def test_bzip2_block_that_is_missing_is_noticed():
    packed = bz2.compress(LARGE, 1)
    for piece in list(bzip2.pieces(iter([packed])))[3:6]:
        damaged = bytearray(packed)
        damaged[piece.start // 8 + 2] ^= 0xFF
        with pytest.raises(StorageError, match="damaged"):
            values(io.BytesIO(damaged))


def test_bzip2_markers_are_found_at_every_bit_and_cut():
    texts = [dump(numbers(count)) for count in range(40)]
    packed = b"".join(map(bz2.compress, texts))
    assert {piece.start % 8 for piece in bzip2.pieces(iter([packed]))} == set(range(8))
    for size in (1, 2, 7, 8, 101):
        chunks = (packed[at : at + size] for at in range(0, len(packed), size))
        assert b"".join(bzip2.decompress(chunks)) == b"".join(texts), size


def test_bzip2_data_that_looks_like_a_marker():
    # A block lists the bytes that it uses as a bitmap, and these spell the marker there.
    used = [0x40 + bit for bit, is_set in enumerate(f"{0x314159265359:048b}") if is_set == "1"]
    order = random.Random(1)
    text = b"".join(bytes(order.sample(used, len(used))) for _ in range(15_000))
    packed = bz2.compress(text, 1)
    found = list(bzip2.pieces(iter([packed])))
    assert len(found) > len(list(bzip2.entries(iter(found))))
    assert b"".join(bzip2.decompress(iter([packed]))) == text
    from_false_marker = list(bzip2.entries(iter(found[1:])))
    assert [entry.kind for entry in from_false_marker[:2]] == ["broken", "block"]


@pytest.mark.parametrize(("workers", "most"), [(1, 0), (3, 3)])
def test_workers_bound_the_bzip2_threads(workers, most, write, monkeypatch):
    used, decode = set(), bzip2.decode
    monkeypatch.setattr(bzip2, "decode", lambda piece: (used.add(threading.current_thread()), decode(piece))[1])
    assert values(write(bz2.compress(LARGE, 1)), workers=workers, split_size=100_000) == MANY
    used.discard(threading.main_thread())
    assert bool(most) <= len(used) <= most


class PicklingEngine(LocalEngine):
    """Passes tasks on as a cluster does."""

    shares_memory = False

    def map(self, run, tasks):
        return super().map(lambda task: pickle.loads(pickle.dumps(run))(pickle.loads(pickle.dumps(task))), tasks)


def read_as_a_cluster(path, split_size):
    job = make_job(None, **JOB)
    scan = Scan([job], RowHarvester)
    with closing(PicklingEngine(2)) as engine:
        proven = list(Plan(scan, find_inputs(path, job), engine, split_size).run(scan.task))
    return len({id(task) for task, _ in proven}), [v for _, outcome in proven for v in outcome.content["v"].to_pylist()]


@pytest.mark.parametrize("stream_size", [len(LARGE), 250_001])
def test_cluster_shares_a_bzip2_file(stream_size, write, monkeypatch):
    monkeypatch.setattr("recordreaders.pipelines.planning._SMALLEST_STRETCH", 1)
    packed = b"".join(bz2.compress(LARGE[at : at + stream_size], 1) for at in range(0, len(LARGE), stream_size))
    tasks, rows = read_as_a_cluster(write(packed, "dump.bz2"), 300_000)
    assert rows == MANY
    assert tasks >= len(LARGE) // 300_000
    for damaged in (packed[:-20], packed[:400_000] + b"??" + packed[400_002:]):
        with pytest.raises(StorageError, match="damaged"):
            read_as_a_cluster(write(damaged, "dump.bz2"), 300_000)


def test_sparse_bzip2_index_reads_any_offset(write):
    job = make_job(None, **JOB)
    (one,) = find_inputs(write(bz2.compress(LARGE[:999_999], 1) + bz2.compress(LARGE[999_999:], 1)), job)
    (entries,) = index_stretch(Stretch(one.file, 0, one.size))
    source = indexed(one.file, next(one.sources(job)), entries, 450_000)
    assert (source.size, len(source.starts) < len(entries) / 4) == (len(LARGE), True)
    with closing(source.open()) as text:
        for offset in [*random.Random(1).sample(range(len(LARGE)), 30), len(LARGE) - 1, len(LARGE), 0]:
            assert read_range(text, offset, 150_000) == LARGE[offset : offset + 150_000]


def test_cluster_gives_another_stream_to_one_task(write):
    assert read_as_a_cluster(write(CODECS["gzip"](LARGE), "dump.gz"), 1000) == (1, MANY)
