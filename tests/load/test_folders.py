import json
import tracemalloc

import pytest

import recordreaders
from recordreaders import DataError
from recordreaders.model.job_files import make_job
from recordreaders.sources import folders

NOT_CITED = "<cited-by><count>0</count></cited-by>"


def article(*references, title="t"):
    listed = "".join(f'<reference id="{one}"/>' for one in references)
    return (
        f'<xocs:doc xmlns:xocs="http://www.elsevier.com/xml/xocs/dtd"><t>{title}</t><xocs:item><item><bibrecord><tail>'
        f"<bibliography>{listed}</bibliography></tail></bibrecord></item></xocs:item></xocs:doc>"
    )


@pytest.fixture
def scopus(write, tmp_path):
    write('\ufeff<?xml version="1.0" encoding="UTF-8"?>\r\n' + article(1, 2), "scopus/2001/a&1/a&1.xml")
    write("<cited-by><citing-doc><eid>e1</eid></citing-doc></cited-by>", "scopus/2001/a&1/citedby.xml")
    write(f'<?xml version="1.0" encoding="latin1"?>{article(3, title="é")}'.encode("latin1"), "scopus/2002/x/b/b.xml")
    write("", "scopus/2002/x/b/notes.txt")
    (tmp_path / "scopus/2002/up").symlink_to("..")
    return tmp_path / "scopus"


def test_each_leaf_is_a_row_that_is_upserted(scopus, write, database, sql):
    def rows():
        recordreaders.extract(scopus, database, job="scopus", table="articles", key="id")
        return sql(database, "SELECT * FROM articles ORDER BY id")

    cited = "<cited-by><citing-doc><eid>e1</eid></citing-doc></cited-by>"
    assert rows() == [("a&1", article(1, 2), cited), ("b", article(3, title="é"), NOT_CITED)]
    write(cited, "scopus/2002/x/b/citedby.xml")
    write('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "scopus/c/c.xml")
    assert rows()[1:] == [("b", article(3, title="é"), cited), ("c", "<a>x</a>", NOT_CITED)]


def test_references_and_citations_are_tables(scopus, database, sql):
    recordreaders.extract(scopus, database, job="scopus-links")
    assert sql(database, "SELECT * FROM refs") == [("a&1", "1"), ("a&1", "2"), ("b", "3")]
    assert sql(database, "SELECT * FROM citations") == [("a&1", "e1")]


@pytest.mark.parametrize("split_size", [None, 1])
def test_a_bad_folder_is_one_reject(scopus, write, tmp_path, split_size):
    write("<a><b></a>", "scopus/1/1.xml")
    write(NOT_CITED, "scopus/3/citedby.xml")
    (scopus / "4").mkdir()
    with pytest.raises(DataError, match="scopus/1"):
        recordreaders.read(scopus, job="scopus", split_size=split_size).read_all()
    table = recordreaders.read(scopus, job="scopus", rejects=tmp_path / "bad", split_size=split_size).read_all()
    assert table["id"].to_pylist() == ["a&1", "b"]
    assert [json.loads(line)["source"][-1] for line in (tmp_path / "bad").read_text().splitlines()] == ["1", "3", "4"]


def test_a_wide_folder_is_not_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_MOST_SORTED", 100)
    for number in range(3000):
        (tmp_path / str(number)).mkdir()
    sources = folders.FolderTree.at(str(tmp_path)).sources(make_job("scopus"))
    tracemalloc.start()
    count = sum(1 for _ in sources)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < 150_000
