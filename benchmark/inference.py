"""Nested and inferred extraction, and real records in place of generated ones."""

import argparse
import bz2
import codecs
import gzip
import os
import re
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmark import chart, harness
from benchmark.extract import arrow, race_on_one_core, use_one_core, xml2arrow_fields, xml2arrow_parser
from benchmark.harness import compare, race, self_timed, synthetic

# A public file, its root, its record, and some fields.
REAL: dict[str, tuple[str, str, str, dict[str, list[str]]]] = {
    "pubmed": (
        "pubmed/pubmedsample18n0001.xml.gz",
        "PubmedArticleSet",
        "PubmedArticle",
        {
            "pmid": ["MedlineCitation/PMID", "int64"],
            "status": ["MedlineCitation/@Status", "string"],
            "journal": ["MedlineCitation/Article/Journal/Title", "string"],
            "volume": ["MedlineCitation/Article/Journal/JournalIssue/Volume", "string"],
            "country": ["MedlineCitation/MedlineJournalInfo/Country", "string"],
        },
    ),
    "discogs": (
        "discogs/discogs_20200806_releases.xml.gz",
        "releases",
        "release",
        {
            "id": ["@id", "int64"],
            "title": ["title", "string"],
            "country": ["country", "string"],
            "notes": ["notes", "string"],
        },
    ),
    "osm": (
        "osm/north-bayreuth.osm.gz",
        "osm",
        "node",
        {
            "id": ["@id", "int64"],
            "lat": ["@lat", "float64"],
            "lon": ["@lon", "float64"],
            "version": ["@version", "int64"],
        },
    ),
    "cyrillic": (
        "mediawiki/bgwiki-latest-pages-articles-shortened.xml.bz2",
        "mediawiki",
        "page",
        {"id": ["id", "int64"], "title": ["title", "string"], "text": ["revision/text", "string"]},
    ),
}


def real_dump(name: str, options: argparse.Namespace, megabytes: int) -> Path:
    """The file's records, over and over."""
    if not options.data:
        sys.exit("this race needs --data")
    file, root, record, _ = REAL[name]

    def write(path: Path) -> None:
        content = (gzip if file.endswith(".gz") else bz2).decompress(Path(options.data, file).read_bytes())
        if content.startswith(codecs.BOM_UTF16_LE):
            content = content.decode("utf-16").replace("\r\n", "\n").encode()
        first = re.search(rb"<%s[\s>]" % record.encode(), content)
        assert first
        body = content[first.start() : content.rindex(b"</%s>" % root.encode())]
        with path.open("wb") as out:
            out.writelines(
                [b"<%s>\n" % root.encode(), *[body] * (megabytes * 10**6 // len(body) + 1), b"</%s>" % root.encode()]
            )

    return harness.cached(f"{name}-{megabytes}.xml", write)


@race
def real(options: argparse.Namespace) -> None:
    """As `arrow`, on public records that are repeated to size."""
    ratios = []
    for name, (_, root, record, fields) in REAL.items():
        work = {"root": root, "record": record, "fields": fields}
        ratios.append(race_on_one_core(name, work, real_dump(name, options, options.megabytes or 300), options.runs))
    harness.conclude(ratios)


AUTHOR = {"last": ["LastName", "string"], "fore": ["ForeName", "string"], "valid": ["@ValidYN", "string"]}


def authors_seconds(side: str, dump: str, out: str) -> float:
    import pyarrow as pa
    import pyarrow.parquet as pq

    import recordreaders

    def authors() -> Any:
        if side == "ours":
            listed = {
                "path": "Article/AuthorList/Author",
                "list": True,
                "fields": {name: at for name, (at, _) in AUTHOR.items()},
            }
            fields = {"pmid": {"path": "PMID", "type": "int64"}, "authors": listed}
            return recordreaders.read(dump, record="MedlineCitation", fields=fields, workers=1).read_all()["authors"]
        root, below = "/MedlineCitationSet", "/MedlineCitationSet/MedlineCitation/Article/AuthorList"
        tables = [
            {
                "name": "t",
                "xml_path": root,
                "levels": ["citation"],
                "fields": xml2arrow_fields(f"{root}/MedlineCitation", {"pmid": ["PMID", "int64"]}),
            },
            {
                "name": "authors",
                "xml_path": below,
                "levels": ["citation", "author"],
                "fields": xml2arrow_fields(f"{below}/Author", AUTHOR),
            },
        ]
        return xml2arrow_parser(tables).parse(dump)["authors"]

    use_one_core()
    found = authors()
    rows = pa.Table.from_struct_array(found.combine_chunks().flatten()) if side == "ours" else pa.table(found)
    pq.write_table(rows.select(list(AUTHOR)), out)
    start = time.perf_counter()
    authors()
    return time.perf_counter() - start


@race
def nested(options: argparse.Namespace) -> None:
    """One core, a declared list of structs, against xml2arrow's child table."""
    dump = synthetic("medline", options.megabytes or 200, options.seed)
    with harness.scratch() as folder:
        sides = [partial(self_timed, authors_seconds, side, dump, folder / side) for side in ("ours", "peer")]
        compare("medline authors", *sides, options.runs, harness.megabytes_of(dump))
        harness.require_same_rows(folder / "ours", folder / "peer")


def inferred_seconds(side: str, record: str, dump: str, out: str) -> float:
    """The second of two runs, so that neither side pays for starting or warming up."""
    if side == "ours":
        import recordreaders

        def run() -> None:
            recordreaders.extract(dump, f"{out}/", record=record, overwrite=True, workers=2)
    else:
        from pyspark.sql import SparkSession

        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {"spark.ui.enabled": "false", "spark.driver.memory": "4g"}
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()

        # Spark does not split an XML file, so it is given the dump twice to keep both cores busy, and half the time.
        def run() -> None:
            session.read.format("xml").option("rowTag", record).load([dump, dump]).write.parquet(out, "overwrite")

    run()
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) / (1 if side == "ours" else 2)


@race
def inferred(options: argparse.Namespace) -> None:
    """Two cores, public records to nested Parquet with no schema given, against Spark's XML source."""
    import pyarrow.dataset as ds

    for name in ("pubmed", "discogs"):
        dump = real_dump(name, options, options.megabytes or 100)
        with harness.scratch() as folder:
            sides = [
                partial(self_timed, inferred_seconds, side, REAL[name][2], dump, folder / side)
                for side in ("ours", "peer")
            ]
            compare(name, *sides, options.runs, harness.megabytes_of(dump))
            if 2 * ds.dataset(folder / "ours").count_rows() != ds.dataset(folder / "peer").count_rows():
                sys.exit("the two sides' counts differ")


@race
def headline(options: argparse.Namespace) -> None:
    """`arrow` and `real`, drawn as the README's chart."""
    earlier = len(harness.RESULTS)
    arrow(options)
    real(options)
    title = "XML to typed Arrow columns, on one core"
    chart.draw(harness.RESULTS[earlier:], title, "xml2arrow (Rust)", Path("docs/race.svg"))
