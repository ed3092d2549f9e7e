import io
import json

import pytest

import recordreaders

LOG = b"""09:00 a < b & \xff <rows> <row id="1">one\ntwo</row><row id="2"/>x</row>
09:01 <row id="3">3</row><row id="4">4</row> </row>
09:02 done"""
MARKERS = {"begin": "<row", "end": "</row>", "fields": {"id": "@id"}}


@pytest.mark.parametrize("as_stream", [False, True])
def test_records_are_cut_out_of_a_log_at_every_split_size(as_stream, write, tmp_path):
    for size in range(1, len(LOG) + 1):
        source = io.BytesIO(LOG) if as_stream else write(LOG)
        output, rejects = tmp_path / "o.tsv", tmp_path / "bad"
        summary = recordreaders.extract(source, output, overwrite=True, rejects=rejects, split_size=size, **MARKERS)
        assert output.read_text().split() == ["id", "1", "2", "3", "4"], size
        assert [(one["line"], one["raw"]) for one in map(json.loads, rejects.read_text().splitlines())] == [
            (2, "x</row>")
        ]
        assert summary.unread == {"</row> without a begin marker": 1}


def test_markers_that_are_not_markup_are_left_out(scanner, write):
    path = write('x BEGIN<?xml version="1.0"?><a>1</a> END y BEGIN <a>2</a>END')
    assert [record.xml for record in recordreaders.records(path, begin="BEGIN", end="END")] == ["<a>1</a>", "<a>2</a>"]


def test_fields_are_inferred_and_records_may_be_large(write):
    path = write(
        "".join(f"at {n}: <row><n>{n}</n><t>{'x' * (3_000_000 if n == 9 else 100)}</t></row>\n" for n in range(50_000))
    )
    table = recordreaders.read(path, begin="<row>", end="</row>", split_size="1MB").read_all()
    assert table["n"].to_pylist() == list(range(50_000))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("<row>1</row> <row>2", "ends before the marker"),
        ("<row><a></row>", "</a> was expected"),
        ("nothing", "is nowhere"),
    ],
)
def test_errors(content, words, write):
    with pytest.raises(recordreaders.DataError, match=words):
        recordreaders.read(write(content), **MARKERS).read_all()
