import io

import duckdb
import pyarrow.parquet as pq
import pytest
from lxml import etree
from support import oracle
from support.documents import Author
from support.lossless import check_row, joined
from support.public import public_entries

import recordreaders
from recordreaders.schema.tables import Layout


def check_everything(source, elements, folder, **options):
    job = recordreaders.inspect(source, save=folder / "job.toml", **options).job
    table = recordreaders.read(source, **options).read_all()
    assert recordreaders.read(source, job=folder / "job.toml").read_all() == table
    for element, row in zip(elements, table.to_pylist(), strict=True):
        check_row(element, row, job, job.fields)

    recordreaders.extract(source, folder / "nested.parquet", **options)
    recordreaders.extract(source, f"{folder}/linked/", normalize=True, table="t", **options)
    layout = Layout({"t": table.schema}, normalize=True)
    places = {
        name: folder / "linked" / (name.replace(".", "%2E") if len(layout.tables) > 1 else "") for name in layout.tables
    }
    tables = {name: pq.read_table(place).to_pylist() for name, place in places.items()}
    assert joined(layout, tables)(table.schema) == table.to_pylist()
    for path in folder.rglob("*.parquet"):
        assert duckdb.read_parquet(str(path)).to_arrow_table().shape == pq.read_table(path).shape
    return table


@pytest.mark.parametrize("seed", range(30))
def test_generated_documents(seed, write, tmp_path):
    document = Author(seed, with_dtd=False).document()
    source, elements = write(document), oracle.records(oracle.parse(document), ["r"])
    options = {"record": "r", "limits": {"inferred_depth": 2 + seed % 4}}
    table = check_everything(source, elements, tmp_path, split_size=97, **options)
    assert recordreaders.read(io.BytesIO(document), split_size=31, **options).read_all() == table


def test_the_survey_runs_uncompiled_too(scanner, write):
    document = b'<d><r k="1.5" t="2020-01-02"><a>1</a><a>0.30000000000000004</a><b>x<i/></b></r><r><c/></r></d>'
    found = recordreaders.inspect(write(document))
    assert [line.type for line in found.paths] == ["float64", "date", "float64", "inner_xml", "exists"]


@pytest.mark.parametrize(
    "collection",
    "applehealth camt dblp discogs encodings jats marc-oai mediawiki osm pubmed spark-xml stackexchange uspto".split(),
)
def test_public_files(collection, public_data, tmp_path):
    for source, record, count in public_entries(public_data, collection):
        (folder := tmp_path / source.name).mkdir()
        # tests/sources shows that these are the records that lxml finds.
        elements = [etree.fromstring(one.xml) for one in recordreaders.records(source, record=record)]
        assert len(elements) == count
        check_everything(source, elements, folder, record=record)
