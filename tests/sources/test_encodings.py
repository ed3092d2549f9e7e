import json
import random
import re
from collections import Counter

import pytest
from support.packing import CODECS, JOB, dump, values

import recordreaders
from recordreaders.errors import DataError, JobError
from recordreaders.sources.repairs import Repair


def declared(name, body):
    return f'<?xml version="1.0" encoding="{name}"?>{body}'


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-8"])
@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_unicode_forms(codec, mark, write):
    document = (mark + declared(codec[:6].upper(), "<r>é🌲</r>")).encode(codec)
    assert values(write(document * 2)) == values(write(CODECS["xz"](document)), split_size=3) * 2 == ["é🌲"] * 2


@pytest.mark.parametrize(
    ("codec", "word"),
    [("windows-1252", "€"), ("KOI8-R", "да"), ("GB18030", "表"), ("ISO-2022-JP", "ソ表"), ("IBM037", "é")],
)
def test_declared(codec, word, write):
    words = [f"{word * 20}{number}" for number in range(40_000)]  # more than one chunk
    assert values(write(declared(codec, dump(words).decode()).encode(codec))) == words


def test_mark_beats_the_option_which_beats_the_declaration(write):
    assert values(write(declared("utf-8", "<r>€</r>").encode("cp1252")), encoding="cp1252") == ["€"]
    assert values(write(declared("utf-16", "<r>€</r>")), encoding="utf-8") == ["€"]
    assert values(write(declared("latin-1", "<r>€</r>").encode("utf-8-sig")), encoding="cp1252") == ["€"]


def test_encodings_that_cannot_be(write):
    for name, words in {"utf-16": "is not in it", "klingon": "unknown", "hex": "unknown"}.items():
        with pytest.raises(DataError, match=rf"(?s)input\.xml.*{words}.*--encoding"):
            values(write(declared(name, "<r/>")))
    with pytest.raises(JobError, match="unknown"):
        values(write("<r/>"), encoding="klingon")
    with pytest.raises(DataError, match="began in iso8859-1"):
        values(write(declared("latin-1", "<r/>") + declared("utf-8", "<r/>")))


def test_undecodable_byte_costs_only_its_record(write, tmp_path):
    path = write(declared("cp1252", "<d><r>a</r>\n<r>\x81</r><r>\x80</r></d>").encode("latin-1"))
    with pytest.raises(DataError, match=r"(?s)line 2.*--on-bad-bytes"):
        values(path)
    assert values(path, rejects=tmp_path / "rejects.jsonl") == ["a", "€"]
    assert json.loads((tmp_path / "rejects.jsonl").read_text())["source"] == str(path)
    assert values(path, on_bad_bytes="replace") == ["a", "\ufffd", "€"]


def test_half_a_character_at_the_end(write):
    with pytest.raises(DataError):
        values(write("<r>1</r>\n".encode("utf-16")[:-1]))


DIRTY = (
    b'<d><r k="&#0;">a\xffb\x00\x1fc\xef\xbf\xbf\xef\xbf\xbd</r><!-- <![CDATA[ &#1; -->'
    b"<r>&#x02;&#00031;&#xD800;&#xfffe;&#x110000;&#10;&#xE9;&#127794;&#99999999999;</r><?pi &#1; ?>"
    b"<r><![CDATA[<!--&#1;]]]>&amp;#1;&#1;</r></d>"
)


@pytest.mark.parametrize(("how", "done", "mark"), [("replace", "replaced", "\ufffd"), ("drop", "dropped", "")])
@pytest.mark.parametrize("split_size", [None, 7])
def test_bad_bytes_are_mended_and_counted(how, done, mark, split_size, write, tmp_path):
    options = {"on_bad_bytes": how, "split_size": split_size}
    expected = ["a?b??c?\ufffd", "?????\né🌲?", "<!--&#1;]&#1;?"]
    assert values(write(DIRTY), **options) == [value.replace("?", mark) for value in expected]
    assert recordreaders.extract(write(DIRTY), tmp_path / "out.tsv", **options, **JOB).changes == {
        f"undecodable byte sequences {done}": 1,
        f"forbidden characters {done}": 3,
        f"references to forbidden characters {done}": 8,
    }


def mended(chunks):
    changes = Counter()
    return b"".join(Repair("drop", changes).apply(iter(chunks))), changes


def test_repairs_are_the_same_at_every_cut():
    text = DIRTY.decode("ascii", "ignore").encode()
    assert mended(bytes([byte]) for byte in text) == mended([text])
    for cut in range(len(text)):
        assert mended([text[:cut], text[cut:]]) == mended([text]), cut


def test_passing_over_sections_changes_no_repair():
    chance, words = random.Random(1), b"<!-- --> <![CDATA[ ]]> <? ?> &#1; &#10; < > - ] a".split()
    for _ in range(2000):
        text = b"".join(chance.choices(words, k=chance.randrange(25)))
        sections = rb"(?s)(<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|<\?.*?(?:\?>|\Z))|&#1;"
        cut = chance.randint(0, len(text))
        assert mended([text[:cut], text[cut:]])[0] == re.sub(sections, rb"\1", text), (text, cut)


def test_exactly_the_forbidden_references_go():
    codes = [*range(0x10100), *range(0x10FFF0, 0x110010), 0xFFFFFF, 0x1000000]
    allowed = [
        c for c in codes if c in (9, 10, 13) or 32 <= c < 0xD800 or 0xE000 <= c < 0xFFFE or 0xFFFF < c < 0x110000
    ]
    for form in (b"&#%d;", b"&#x%x;", b"&#x%06X;"):
        assert mended([b"".join(form % code for code in codes)])[0] == b"".join(form % code for code in allowed)
