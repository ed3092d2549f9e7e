import io
import json
import random
import subprocess
import sys

import pytest

import recordreaders
from recordreaders.scan.doctype import Doctype

TEXT = {"record": "r", "fields": {"v": "."}}


def read(source, tmp_path=None, **options):
    """The values; and the rejects, if there is a folder for them."""
    rejects = tmp_path and tmp_path / "rejects.jsonl"
    table = recordreaders.read(source, **{**TEXT, **options}, rejects=rejects).read_all()
    rows = table["v"].to_pylist()
    return (rows, list(map(json.loads, rejects.read_text().splitlines()))) if rejects else rows


@pytest.mark.parametrize("size", [9, 100, 10**6])
def test_an_error_says_what_where_and_what_to_do(size, write):
    path = write("<d>\n" + "<r>1</r>\n" * 50 + "<r>12kg</r>\n<r>&</r></d>", "posts.xml")
    reader, rows = (
        recordreaders.read(path, record="r", fields={"score": {"path": ".", "type": "int64"}}, split_size=size),
        0,
    )
    with pytest.raises(recordreaders.DataError) as raised:
        for batch in reader:
            rows += batch.num_rows
    assert rows == 50
    assert str(raised.value) == (
        f'{path}, line 52 (byte 454): field "score" is int64, but the value is "12kg"\n'
        "  Change the field's type, or set bad records aside with --rejects FILE."
    )


@pytest.mark.parametrize("size", [3, 17, 1000])
def test_a_reject_has_its_source_offset_reason_and_text(size, scanner, write, tmp_path):
    data = b'<d>\n<r>1</r>\n<r k="a & b"/>\n<r>caf\xe9</r>\n<r><a>4</r>\n<r>5</r>\n<r>6'
    rows, rejects = read(write(data), tmp_path, split_size=size)
    assert rows == ["1", "5"]
    assert [(one["line"], one["raw"]) for one in rejects] == [
        (3, '<r k="a & b"/>'),
        (4, "<r>caf\ufffd</r>"),
        (5, "<r><a>4</r>"),
        (7, "<r>6"),
    ]
    assert all(data[one["offset"] :].startswith(b"<r") and one["source"].endswith("input.xml") for one in rejects)
    assert "0xE9" in rejects[1]["reason"] and rejects[1]["raw_base64"] == "PHI+Y2Fm6Twvcj4="


def test_a_record_after_a_broken_one_keeps_its_own_ancestors(write, tmp_path):
    path = write('<d><g k="A"><r>&</r></g><g k="B"><r>1</r><r>2</g><g k="C"><r>3</r></g></d>')
    assert read(path, tmp_path, fields={"v": "../@k"})[0] == ["B", "C"]


def test_counts_add_up_and_max_rejects_ends_the_run(write, tmp_path):
    path = write("<d>" + "<r>1</r><r>x</r><r>&</r><r>0</r>" * 5 + "<other/></d>")
    options = {
        "record": "r",
        "fields": {"v": {"path": ".", "type": "int64"}},
        "where": ". != 0",
        "rejects": tmp_path / "bad",
    }
    summary = recordreaders.extract(path, tmp_path / "a.tsv", max_rejects=10, **options)
    assert (summary.seen, summary.written, summary.skipped, summary.rejected) == (20, 5, 5, 10)
    assert summary.unread == {"other": 1}
    with pytest.raises(recordreaders.DataError, match="more than 9 bad records"):
        recordreaders.extract(path, tmp_path / "b.tsv", max_rejects=9, **options)
    assert not (tmp_path / "b.tsv").exists()


def test_an_input_that_is_cut_off_is_never_silent(write, tmp_path):
    summary = recordreaders.extract(write("<d><r>1</r><r>2"), tmp_path / "o.tsv", rejects=tmp_path / "bad", **TEXT)
    assert summary.rejected == 1 and "cut off" in summary.notes[0]
    with pytest.raises(recordreaders.DataError, match="ends inside <d>"):
        read(write("<d><r>1</r>"), tmp_path)


@pytest.mark.parametrize("size", ["64KB", "100MB"])
def test_many_records_without_end_tags(size, write, tmp_path):
    """Each would be read to the end of the input, if what the first one met were not remembered."""
    path = write("<d>" + ("<r>broken" + "<r>good</r>" * 100) * 3000 + "</d>")
    rows, rejects = read(path, tmp_path, split_size=size)
    assert rows == ["good"] * 300_000 and [one["raw"] for one in rejects] == ["<r>broken"] * 3000


def test_a_record_past_the_size_limit_is_one_reject(write, tmp_path):
    path, limits = write(f"<d><r>1</r><r>{'x' * 5_000_000}</r><r>3</r></d>"), {"record_size": "1MB"}
    with pytest.raises(recordreaders.DataError, match=r"byte 11\).*limit of 1 MB"):
        read(path, limits=limits)
    rows, (reject,) = read(path, tmp_path, limits=limits)
    assert rows == ["1", "3"] and reject["length"] == 5_000_007


def test_depth_is_limited(scanner, write):
    path = write("<d><r>" + "<a>" * 999 + "x" + "</a>" * 999 + "</r></d>")
    with pytest.raises(recordreaders.DataError, match="limit of 1000 levels"):
        read(path)
    assert read(path, limits={"depth": 1001}) == ["x"]


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
ENDLESS = "(printf '<d><r>'; yes 'and so on') | "


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f'<!DOCTYPE d [<!ENTITY e0 "ha">{LAUGHS}]><d><r>&e9;</r></d>', "multiply"),
        (f'<!DOCTYPE d [<!ENTITY e "{"x" * 100_000}">]><d><r>{"&e;" * 100_000}</r></d>', "100 times its size"),
        (f'<!DOCTYPE d [<!ENTITY e "<b>{"x" * 100_000}</b>">]><d><r>{"&e;" * 100_000}</r></d>', "ultiply"),
        ('<!DOCTYPE d [<!ENTITY a "&b;"><!ENTITY b "&a;">]><d><r>&a;</r></d>', "loop"),
        ("<d>" + "<a>" * 3_000_000, "1000 levels"),
        (None, "limit of 64 MB"),
    ],
    ids=["nested entities", "repeated entity", "repeated markup", "entity loop", "nesting", "endless record"],
)
def test_limits_hold_under_a_memory_cap(content, words, write):
    source = "-" if content is None else write(content)
    options = "--record r --field v=. --max-record-size 64MB --workers 2"
    command = f"'{sys.executable}' -m recordreaders extract '{source}' {options}"
    done = subprocess.run(
        ["sh", "-c", f"ulimit -d 2500000; {ENDLESS * (content is None)}{command}"],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_large_things_below_the_limits(write):
    attributes = " ".join(f'a{n}="{n}" xmlns:p{n}="urn:{n}" p{n}:b{n}=""' for n in range(100_000))
    assert read(write(f"<d><r {attributes}/></d>"), fields={"v": "@a99999"}) == ["99999"]
    names = "".join(f"<n{n}/>" for n in range(1_000_000))
    assert read(write(f"<d>{names}<r>{'<a/>' * 2_000_000}x</r></d>")) == ["x"]
    assert read(io.BytesIO(b"<d><r>%s</r><r>2</r></d>" % (b"x" * 40_000_000)))[1] == "2"


def test_no_file_is_read_but_a_dtd_beside_the_input(write, tmp_path):
    write('<!ENTITY e "secret">', "private.dtd")
    write('<!ENTITY e "secret">', "in/private.txt")
    for doctype in (
        'SYSTEM "../private.dtd"',
        f'SYSTEM "{(tmp_path / "private.dtd").as_uri()}"',
        '[<!ENTITY % p SYSTEM "private.txt">%p;]',
        '[<!ENTITY e SYSTEM "private.txt">]',
    ):
        with pytest.raises(recordreaders.DataError, match="&e;"):
            read(write(f"<!DOCTYPE d {doctype}><d><r>&e;</r></d>", "in/input.xml"))


def test_a_dtd_may_be_named_and_may_have_modules(scanner, write):
    write('<!ENTITY e "é">', "dtd/more/latin.ent")
    dtd = write(
        '<!ENTITY % m SYSTEM "more/latin.ent">%m;<!ENTITY % gone SYSTEM "gone.ent">%gone;<!ATTLIST r k CDATA "N">',
        "dtd/any",
    )
    for head in ("", '<?xml version="1.0"?>', '<!DOCTYPE d SYSTEM "https://example.org/d.dtd">'):
        path = write(f"{head}<d><r/><r>&e;</r><r/></d>")
        assert read(path, dtd=dtd, split_size=7) == ["", "é", ""]
        assert read(path, dtd=dtd, fields={"v": "@k"}) == ["N"] * 3


@pytest.mark.parametrize("size", [11, 60, 1000])
def test_each_document_has_its_own_dtd(size, scanner, write):
    documents = [f'<?xml version="1.0"?><!DOCTYPE r [<!ENTITY e "{n}">]><r>&e;</r>\n' for n in (1, 1, 2, 3)]
    assert read(write("".join(documents)), split_size=size) == ["1", "1", "2", "3"]
    with pytest.raises(recordreaders.DataError, match="&e; is not defined"):
        read(write(documents[0] + '<?xml version="1.0"?><r>&e;</r>'), split_size=size)


def test_strict_xml_has_no_references_to_control_characters(write):
    with pytest.raises(recordreaders.DataError, match="--on-bad-bytes"):
        list(recordreaders.records(write("<d><r>&#2;</r></d>"), record="r"))


def test_a_dtd_that_has_changed_is_read_again(write):
    path, job = write('<!DOCTYPE r SYSTEM "r.dtd"><r>&e;</r>'), {"record": "r", "fields": {"v": "."}}
    with pytest.raises(recordreaders.DataError, match="was not found"):
        recordreaders.read(path, **job).read_all()
    for text in ("first", "second", "first"):
        write(f'<!ENTITY e "{text}">', "r.dtd")
        assert recordreaders.read(path, **job).read_all()["v"].to_pylist() == [text]


@pytest.mark.parametrize("names_the_dtd", [False, True])
def test_one_dtd_is_parsed_once_for_many_folders_and_drawings(names_the_dtd, scanner, write, tmp_path, monkeypatch):
    made, make, text = [], Doctype.__init__, f'<!ENTITY e "{tmp_path}"><!ATTLIST r k CDATA "default">'
    monkeypatch.setattr(Doctype, "__init__", lambda *given: made.append(1) or make(*given))
    for number in range(5):
        drawing = f'\n<!ENTITY US{number}.TIF SYSTEM "US{number}.TIF" NDATA TIF>'
        write(f'<!DOCTYPE r SYSTEM "r.dtd" [{drawing}<!-- a -->{drawing}]><r>&e;</r>', f"in/{number}/a.xml")
        dtd = write(text, f"in/{number}/r.dtd")
    write("<r/>", "in/9.xml")
    options = {"record": "r", "fields": {"v": ".", "k": "@k"}, "dtd": dtd if names_the_dtd else None, "workers": 1}
    rows = recordreaders.read(tmp_path / "in", **options).read_all().to_pylist()
    assert rows == [{"v": str(tmp_path), "k": "default"}] * 5 + [{"v": "", "k": "default" if names_the_dtd else None}]
    assert len(made) == 1 + names_the_dtd


@pytest.mark.parametrize("seed", range(20))
def test_entities_that_fill_a_batch_in_the_middle_of_a_record(seed, write):
    chance = random.Random(seed)
    text, counts = "x" * chance.choice([30, 1000]), [chance.randrange(450) for _ in range(chance.randrange(2, 40))]
    records = "".join(f'<r k="{"&e;" * count}">{"&e;" * count}</r>' for count in counts)
    path = write(f'<!DOCTYPE d [<!ENTITY e "{text}">]><d>{records}</d>')
    rows = recordreaders.read(path, record="r", fields={"v": ".", "k": "@k"}).read_all().to_pylist()
    assert rows == [{"v": text * count, "k": text * count} for count in counts]
