import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordreaders


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["0", "-12", ""], "int64"),
        (["9223372036854775807"], "int64"),
        (["9223372036854775808"], "string"),
        (["-0"], "string"),
        ([" 7"], "string"),
        (["1.5", "2", "1e-07", "0.30000000000000004", "3.0"], "double"),
        (["1.5", "9007199254740993"], "string"),
        (["0.10000000000000001"], "decimal128(18, 17)"),
        (["0.00001"], "decimal128(18, 5)"),
        (["7.00", "-12.35"], "decimal128(18, 2)"),
        (["7.00", "1.5"], "string"),
        (["7.00", "7"], "string"),
        (["1" * 37 + ".00"], "string"),
        (["1.", ".5"], "string"),
        (["true", "false"], "bool"),
        (["True"], "string"),
        (["true", "1"], "string"),
        (["2020-02-29"], "date32[day]"),
        (["2021-02-29"], "string"),
        (["2020-01-02T03:04:05.5"], "timestamp[us]"),
        (["2020-01-02T03:04:05.1234567"], "string"),
        (["2020-01-02T03:04:05Z", "2020-01-02T03:04:05+01:00"], "timestamp[us, tz=UTC]"),
        (["2020-01-02T03:04:05Z", "2020-01-02T03:04:05"], "string"),
        (["2020-01-02", "2020-01-02T03:04:05"], "string"),
    ],
)
@pytest.mark.parametrize("size", [5, 1000])
def test_a_type_prints_every_value_back(texts, kind, size, write):
    source = write("<d>" + "".join(f'<r v="{text}"/>' for text in texts) + "</d>")
    assert str(recordreaders.read(source, record="r", split_size=size).schema.field("v").type) == kind


def test_names_stay_distinct(write):
    record = '<r xmlns:p="urn:p" id="1" ID="2" p:id="3"><id>4</id><Id>5</Id><t>6</t><p:t>7</p:t></r>'
    row = {"_id": 1, "_ID_2": 2, "p_id": 3, "id": 4, "Id_2": 5, "t": 6, "p_t": 7}
    assert recordreaders.read(write(record), record="r").read_all().to_pylist() == [row]


def test_a_subtree_past_the_depth_is_markup(write):
    reader = recordreaders.read(
        write('<r><a><b><c k="1"><d/></c></b></a></r>'), record="r", limits={"inferred_depth": 3}
    )
    assert reader.read_all().to_pylist() == [{"a": {"b": {"c": '<c k="1"><d/></c>'}}}]


@pytest.mark.parametrize("count", [10_001, 1_000_000])
def test_too_many_columns_are_refused(count, write):
    source = write("<d>" + "".join(f"<r><c{n}>1</c{n}></r>" for n in range(count)) + "</d>")
    with pytest.raises(recordreaders.DataError, match="more than 10,000 columns"):
        recordreaders.read(source, record="r")


def test_a_surprise_in_the_last_record_of_a_stream(cli):
    dump = b"<d>" + b'<r v="1"/>' * 1_500_000 + b'<r v="x"><new>2</new></r></d>'
    lines = cli("extract", "-", stdin=dump).out.splitlines()
    assert (lines[0], lines[1], lines[-1], len(lines)) == ("v\tnew", "1\t", "x\t2", 1_500_002)


def test_a_limit_surveys_only_a_head():
    source = io.BytesIO(b"<d>" + b'<r v="1"/>' * 10_000_000)
    assert recordreaders.read(source, limit=2).read_all().to_pylist() == [{"v": 1}] * 2
    assert source.tell() < 50_000_000


ITEM = "<item><title>{0}</title><link>{0}</link></item>"
IMAGE = "<image><title>T</title><link>L</link><url>U</url></image>"
REVISION = f"<revision><id>1</id><text>{'x' * 100_000}</text></revision>"
NODE = '<node id="1" version="1" lat="2"/>'


@pytest.mark.parametrize(
    ("documents", "record", "count", "unread"),
    [
        (
            [f"<rss><channel>{IMAGE}<c>a</c><c>b</c>{ITEM * 3}</channel></rss>"],
            "/*/channel/item",
            3,
            {"c": 2, "image": 1},
        ),
        ([f"<rss><channel><title/>{ITEM * 20}</channel></rss>"] * 3, "/*/channel/item", 60, {"title": 3}),
        (
            [f'<osm><bounds n="1"/>{NODE * 100_000}<way id="1" version="1"><nd/></way></osm>'],
            "node|way",
            100_001,
            {"bounds": 1},
        ),
        ([f"<w><info><n/></info>{f'<page><t>T</t>{REVISION * 30}</page>' * 2}</w>"], "page", 2, {"info": 1}),
        ([f"<page><t>T</t>{REVISION * 2}</page>" * 3], "page", 3, {}),
        (['<book id="1"><author n="a"/><author n="b"/></book>'] * 2, "book", 2, {}),
        (["<book><title>T</title><year>1</year></book>"], "book", 1, {}),
        (['<rows><row a="1"/></rows>'], "row", 1, {}),
        (["<d><v>1</v><v>2</v></d>"], "v", 2, {}),
        (["<d><head><r>0</r></head><r><a/></r><r><a/></r></d>"], "/*/r", 2, {"head": 1}),
    ],
)
def test_finding_the_record(documents, record, count, unread, write, tmp_path):
    summary = recordreaders.extract(
        [write(text, f"{n}.xml") for n, text in enumerate(documents)], tmp_path / "o.parquet"
    )
    assert (summary.record, summary.written, summary.unread) == (record, count, unread)
    assert record in summary.notes[0]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("mediawiki/*wiki*", "page"),
        ("pubmed/med*", "MedlineCitation"),
        ("pubmed/pubmed*", "PubmedArticle"),
        ("dblp/*.xml", "article inproceedings proceedings"),
        ("osm/*", "node relation way"),
        ("jats/*", "article"),
        ("uspto/*", "us-patent-grant"),
        ("discogs/*releases*", "release"),
        ("discogs/*labels*", "label"),
        ("stackexchange/*/*", "row"),
        ("marc-oai/*", "record"),
        ("applehealth/*.xml", "ActivitySummary Record Workout"),
        ("spark-xml/fias_house.large.xml", "House"),
    ],
)
def test_finding_the_record_in_public_files(pattern, names, public_data):
    paths = sorted(public_data.glob(pattern))
    assert paths
    for path in paths:
        record = recordreaders.inspect(path, all=True).job.record
        assert sorted(choice.rpartition("/")[2] for choice in record.split("|")) == names.split(), path


def test_keys_do_not_depend_on_workers_or_splits_and_go_on_in_an_append(write, tmp_path):
    source = write(
        "<d>" + "".join(f"<r><n>{n}</n>{'<a>x</a>' * (n % 3)}<b>y</b><b>z</b></r>" for n in range(30)) + "</d>"
    )
    results = []
    for number, options in enumerate([{"workers": 1}, {"workers": 3, "split_size": 40}]):
        summary = recordreaders.extract(source, f"{tmp_path}/{number}/", normalize=True, where="n != 1", **options)
        results.append({name: pq.read_table(tmp_path / str(number) / name) for name in summary.tables})
    assert results[0] == results[1] and summary.tables == {"r": 29, "r_b": 58, "r_a": 29}
    assert results[0]["r_a"].slice(0, 2).to_pylist() == [{"_key": 3, "_position": n, "value": "x"} for n in (1, 2)]
    recordreaders.extract(source, f"{tmp_path}/0/", normalize=True, append=True)
    assert pq.read_table(tmp_path / "0/r")["_key"].to_pylist() == [1, *range(3, 61)]


def test_several_tables_from_one_reading_of_a_stream(write, tmp_path):
    job = write(
        '[tables.pages]\nrecord = "p"\n[tables.edits]\nrecord = "e"\nfields = { page = "../@n", e = "." }', "job.toml"
    )
    dump = "<d>" + "".join(f'<p n="{n}"><e>a</e><e>b</e></p>' for n in range(2000)) + "<x/></d>"
    summary = recordreaders.extract(io.BytesIO(dump.encode()), f"{tmp_path}/out/", job=job, split_size=999)
    assert (summary.tables, summary.unread) == ({"pages": 2000, "edits": 4000}, {"x": 1})
    assert pq.read_table(tmp_path / "out/pages").schema.field("e").type == pa.list_(pa.string())
    assert pq.read_table(tmp_path / "out/edits").to_pylist()[-1] == {"page": "1999", "e": "b"}
    assert recordreaders.read(write(dump), job=job, table="edits").read_all().num_rows == 4000


@pytest.mark.parametrize(
    ("job", "pattern", "rows"),
    [
        ("medline", "pubmed/*", 177 + 604 + 88),
        ("pubmed", "pubmed/pubmed*", 177),
        ("mediawiki-pages", "mediawiki/*articles*", 209),
        ("mediawiki-history", "mediawiki/*history*", 1313),
        ("dblp", "dblp/*.xml", 4218),
        ("openstreetmap", "osm/*", 66611),
        ("discogs-releases", "discogs/*releases*", 1000),
        ("discogs-labels", "discogs/*labels*", 1000),
        ("stackexchange-posts", "stackexchange/*/Posts.xml", 2354),
    ],
)
def test_shipped_jobs(job, pattern, rows, public_data, tmp_path):
    summary = recordreaders.extract(sorted(public_data.glob(pattern)), f"{tmp_path}/out/", job=job, normalize=True)
    assert (summary.written, summary.rejected) == (rows, 0)
    assert summary.nulled.get("release_date", 0) == (646 if job == "discogs-releases" else 0)
    not_in_the_samples = "content_license articles.cited_pmids publication_type schools editors.orcid sublabels.id"
    assert set(summary.unmatched) <= set(not_in_the_samples.split()), summary.unmatched
