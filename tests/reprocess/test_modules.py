import gzip
import http.server
import shutil
import threading
import time
import tracemalloc
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import recordreaders
from recordreaders import Error, JobError, reprocess
from recordreaders.modules.module import find_module
from recordreaders.pipelines.choosing import take_choice
from recordreaders.stores.document import Document

JOBS = Path(__file__).parents[2] / "jobs"
SHEET = '<xsl:stylesheet version="{}" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{}</xsl:stylesheet>'


@pytest.fixture
def store(tmp_path, fill):
    return fill(tmp_path / "a.db", 20)


def test_the_medline_examples_agree(public_data, tmp_path, sql):
    recordreaders.load(public_data / "pubmed/medsamp2006.xml", tmp_path / "loaded.db", id="PMID")
    contents = []
    for suffix in ("py", "xsl", "xqy"):
        store, module = (
            shutil.copy(tmp_path / "loaded.db", tmp_path / f"{suffix}.db"),
            JOBS / f"medline_iso8601.{suffix}",
        )
        assert reprocess(store, module).written == 88
        assert reprocess(store, module, again=True).skipped == 88
        contents.append(sql(store, "SELECT uri, content FROM documents ORDER BY uri"))
    assert contents[0] == contents[1] == contents[2]
    assert '<DateCreated iso8601="1999-06-09">' in contents[0][0][1]


@pytest.mark.parametrize("version", ["1.0", "3.0"])
def test_xslt_with_parameters_and_instructions(version, write):
    body = """<xsl:output encoding="ISO-8859-1"/><xsl:param name="p"/><xsl:param name="URI"/><xsl:template match="/">
        <xsl:processing-instruction name="recordreaders">add-collection c</xsl:processing-instruction>
        <b u="{$URI}"><xsl:value-of select="concat(., $p)"/></b></xsl:template>"""
    module = find_module(write(SHEET.format(version, body), "m.xsl"), parameters={"p": "'é"})
    (document,) = module.transform(Document("u", b'<!DOCTYPE a SYSTEM "a.dtd"><a>1</a>'))
    assert (document.content.decode(), document.metadata.collections) == ('<b u="u">1\'é</b>', ("c",))


def test_xslt_adds_documents(write):
    body = """<xsl:template match="/"><xsl:result-document href="/new/{.}.xml"><b><c/></b></xsl:result-document>
        </xsl:template>"""
    module = find_module(write(SHEET.format("3.0", body), "m.xsl"))
    for number in (b"1", b"2"):
        documents = module.transform(Document("u", b"<a>%s</a>" % number))
        assert [(one.uri, one.content) for one in documents[1:]] == [(f"/new/{int(number)}.xml", b"<b><c/></b>")]


def test_nothing_reaches_the_network(write):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/x"
        with_dtd = f'<!DOCTYPE a SYSTEM "{url}"><a/>'
        queries = [f'doc("{url}")', f'unparsed-text("{url}")', f'json-doc("{url}")', f"parse-xml('{with_dtd}')", "."]
        modules = [f"INLINE-XQUERY|{query}" for query in queries] + [lambda document: document.root]
        reading = f"""<xsl:template match="/"><xsl:copy-of select="document('{url}')"/></xsl:template>"""
        for number, body in enumerate([reading, f'<xsl:import href="{url}"/>']):
            modules += [write(SHEET.format(version, body), f"{version}-{number}.xsl") for version in ("1.0", "3.0")]
        entities = [
            f'<!DOCTYPE a [<!ENTITY e SYSTEM "{url}">]><a>&e;</a>',
            f'<!DOCTYPE a [<!ENTITY % e SYSTEM "{url}">%e;]><a/>',
        ]
        for module in modules:
            for content in (with_dtd, *entities):
                with suppress(Error):
                    find_module(module).transform(Document("u", content.encode()))
        server.shutdown()
    assert asked == []


def test_metadata_moves_and_deletions(store, sql):
    def process(document):
        if document.uri == "d/00000":
            document.delete()
        elif document.uri == "d/00001":
            document.uri, document.quality = "moved", 3
            document.collections.append("new")

    assert reprocess(store, process).documents == {"deleted": 2, "added": 1}
    rows = sql(store, "SELECT content, quality, collections FROM documents WHERE uri = 'moved'")
    assert rows == [("<n id='1'>0</n>", 3, '["odd","new"]')]


def test_ways_to_choose(store, cli, write):
    def listed(*options):
        return [int(uri[2:]) for uri in cli("list", store, *options).out.split()]

    write("\ufeffd/00004 \r\n\r\nd/00001\r\nd/00004\r\nabsent", "uris.txt")
    assert listed("--uris=uris.txt") == [1, 4]
    assert listed("--collection=odd", "--directory=d", "--where=@id < 4") == [1, 3]
    write("def select(store):\n    return (uri for uri in store.uris('even') if '8' in uri)", "s.py")
    assert listed("--selector=s.py") == [8, 18]
    query = 'cts:uris((), "limit=2", cts:and-query((cts:collection-query("odd"), cts:directory-query("d/"))))'
    for returned in ("(fn:count($u), $u)", "(2, reverse($u))"):
        assert listed(f"--selector=INLINE-XQUERY|let $u := {query} return {returned}") == [1, 3]
    assert "announces 2" in cli("list", store, '--selector=INLINE-XQUERY|2, "a"', status=2).err


def test_listed_uris_are_not_held():
    tracemalloc.start()
    choice = take_choice({"uris": (f"document/{number}" for number in range(50_000))})
    assert sum(1 for _ in choice.listed) == 50_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


@dataclass
class Row:
    number: int
    kind: str


@pytest.mark.parametrize("row", [Row, dict])
def test_rows_go_to_partitioned_parquet(store, tmp_path, row):
    def process(document):
        yield row(number=int(document.root.get("id")), kind=document.collections[0])

    reprocess(store, process, output=f"{tmp_path}/rows/", partition_by="kind", read_only=row is dict)
    assert pq.read_table(tmp_path / "rows/kind=odd")["number"].to_pylist() == list(range(1, 20, 2))


def test_corb_arguments_steps_and_export(store, cli, write, tmp_path):
    write('declare variable $URI external; declare variable $x external; concat($URI, "\t", $x)', "lib/p.xqy")
    selector = 'let $u := cts:uris((), "limit=2", cts:collection-query($URIS)) return ("PROCESS-MODULE.x=y", 2, $u)'
    write(f"declare variable $URIS external; {selector}", "lib/s.xqy")
    write('declare variable $URIS_TOTAL_COUNT external; "total " || $URIS_TOTAL_COUNT', "lib/after.xqy")
    write("EXPORT-FILE-NAME=out.csv\nEXPORT-FILE-TOP-CONTENT=top\nPOST-BATCH-MODULE=after.xqy", "job.properties")
    cli("reprocess", store, "odd", "p.xqy", 2, "s.xqy", "/lib/", "-DOPTIONS-FILE=job.properties")
    assert (tmp_path / "out.csv").read_text() == "top\nd/00001\ty\nd/00003\ty\ntotal 2\n"
    assert "BATCH-SIZE" in cli("reprocess", store, "lib/p.xqy", "-DBATCH-SIZE=5", status=2).err


def test_a_dry_run_shows_and_writes_nothing(store, cli, counter_module, counters):
    shown = cli("reprocess", store, counter_module, "--dry-run", "--show=2").out
    assert shown.count("\n+<n id=") == 2
    assert counters(store) == {0: 20}


def test_parameters_are_checked_and_the_rate_is_kept(store):
    with pytest.raises(JobError, match='Did you mean "year"'):
        reprocess(store, lambda document, year=1: None, parameters={"yaer": 2})
    started = time.monotonic()
    reprocess(store, lambda document: None, rate=40)
    assert time.monotonic() - started >= 0.5


def test_from_a_dump_to_a_dump_and_a_store(write, tmp_path, counter_module, sql):
    dump, options = write("<all><n k='a'>0</n><n k='b'>5</n></all>"), {"record": "n", "id": "@k", "where": ". > 0"}
    reprocess(dump, counter_module, to=tmp_path / "new.xml.gz", keep_unchanged=True, **options)
    assert b"<n k='a'>0</n>\n<n k=\"b\">6</n>\n</documents>" in gzip.decompress((tmp_path / "new.xml.gz").read_bytes())
    reprocess(dump, counter_module, to=tmp_path / "new.db", id="@k", where=". > 0")
    assert sql(tmp_path / "new.db", "SELECT uri, content FROM documents") == [("input/b", '<n k="b">6</n>')]
    with pytest.raises(Error, match="--to"):
        reprocess(dump, counter_module, **options)


def test_from_a_package_to_a_package(store, tmp_path, counter_module, counters):
    recordreaders.sync(store, tmp_path / "old.zip")
    reprocess(tmp_path / "old.zip", counter_module, collections="odd", to=tmp_path / "new.zip")
    recordreaders.sync(tmp_path / "new.zip", tmp_path / "new.db")
    assert counters(tmp_path / "new.db") == {1: 10}


@pytest.mark.parametrize("name", ["empty.xqy", "empty.xsl", "empty.py"])
def test_an_empty_module_is_refused(name, write):
    with pytest.raises(JobError, match="is empty"):
        reprocess(write("<r/>"), write("\ufeff\r\n", name), record="r", dry_run=True)
