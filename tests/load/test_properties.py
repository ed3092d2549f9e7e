import re
from pathlib import Path

import pytest

from recordreaders import DataError, JobError
from recordreaders.model import recordloader
from recordreaders.stores.document import Permission

XML = '<all xmlns:n="urn:n"><n:r><id>x1</id></n:r><r><id>x2</id></r></all>'
BASE = {"RECORD_NAME": "r", "ID_NAME": "id"}


def test_later_files_and_definitions_win(cli, write):
    write(XML, "in/a.xml")
    write(
        "\ufeffINPUT_PATH=in\r\nRECORD_NAME : r \r\nID_NAME=none\r\nURI_PREFIX=1\r\nQUEUE_CAPACITY=5\r\n",
        "a.properties",
    )
    write("# a comment\nID_NAME=id\nURI_PREFIX=2\nOUTPUT_URI_SUFFIX=.\\u00e9é\nCONNECTION_STRING=x.db", "b.properties")
    done = cli("load", "a.properties", "-DURI_PREFIX=3", "b.properties")
    assert "QUEUE_CAPACITY has no meaning here" in done.err
    assert cli("list", "x.db").out == "3/a/x1.éé\n3/a/x2.éé\n"
    cli(
        "load",
        "a.properties",
        write("ID_NAME=id", "C.PROPERTIES"),
        "--uri-prefix",
        "4",
        "--to",
        "y.db",
        "-DLOG_LEVEL=SEVERE",
    )
    assert cli("list", "y.db").out.startswith("4/a/")


def test_metadata(load, stored):
    properties = {"OUTPUT_COLLECTIONS": "a, b c", "ROLES_READ": "x y", "ROLES_UPDATE": "x", "OUTPUT_QUALITY": "-2"}
    properties |= {"USE_TIMESTAMP_COLLECTION": "No", "USE_FILENAME_COLLECTION": "", "LANGUAGE": "de"}
    load(XML, properties=BASE | properties)
    granted = (Permission("x", "read"), Permission("y", "read"), Permission("x", "update"))
    assert stored(whole=True)["a/x1"].metadata == ("xml", ("a", "b", "c"), granted, None, -2, (("language", "de"),))


@pytest.mark.parametrize(
    ("properties", "uris"),
    [
        ({"RECORD_NAMESPACE": "urn:n"}, ["a/x1"]),
        ({"RECORD_NAME": "#DOCUMENT"}, ["a/x1"]),
        ({"OUTPUT_URI_PREFIX": "/p/", "IGNORE_FILE_BASENAME": "1", "INPUT_STRIP_PREFIX": "^x"}, ["/p/1", "/p/2"]),
        ({"START_ID": "x2", "THREADS": "3", "THROTTLE_EVENTS_PER_SECOND": "0"}, ["a/x2"]),
        ({"ID_NAME": "#FILENAME", "DOCUMENT_FORMAT": "TEXT"}, ["a.xml"]),
        ({"XML_REPAIR_LEVEL": "NONE", "LOOP_FOREVER": "false", "OUTPUT_ENCODING": "UTF8"}, ["a/x1", "a/x2"]),
    ],
)
def test_properties_that_shape_uris(load, stored, properties, uris):
    load(XML, properties=BASE | properties)
    assert list(stored()) == uris


def test_properties_that_choose_inputs(load, stored, write):
    for name in ("in/a.dat", "in/deep/b.dat", "in/c.xml"):
        write(b"<r>\xe9</r>", name)
    write(f"<r>{'x' * 100}</r>", "in/large.dat")
    chosen = {"INPUT_PATTERN": r"^.+\.[Dd]at$", "INPUT_FILE_SIZE_LIMIT": "50", "INPUT_PATH": "in"}
    load(properties=chosen | {"INPUT_ENCODING": "ISO-8859-1"})
    assert stored() == {"in/a.dat": "<r>é</r>", "in/deep/b.dat": "<r>é</r>"}
    load(properties=chosen | {"INPUT_MALFORMED_ACTION": "IGNORE"})
    assert set(stored().values()) == {"<r></r>"}


def test_errors_existing_and_fatal(load, tmp_path):
    load(XML, properties=BASE)
    assert load(XML, properties=BASE | {"SKIP_EXISTING": "true", "ERROR_EXISTING": "f"}).documents == {"existing": 2}
    strict = BASE | {"SKIP_EXISTING": "true", "ERROR_EXISTING": "true"}
    with pytest.raises(DataError, match="exists"):
        load(XML, properties=strict)
    assert load(XML, properties=strict | {"FATAL_ERRORS": "false"}).rejected == 2
    assert len((tmp_path / "rejects.jsonl").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("ID_NAM", "id", 'Did you mean "ID_NAME"'),
        ("THREADS", "many", "THREADS cannot be"),
        ("INPUT_PATTERN", "*.xml", "INPUT_PATTERN cannot be"),
        ("DELETE_MISSING", "off", 'DELETE_MISSING cannot be "off"\n  Write true or false'),
        ("URI_PREFIX", '"/p/"', "URI_PREFIX has quotes"),
        ("OUTPUT_COLLECTIONS", "a # for now", "a comment after it"),
        ("DELETE_INPUT_FILES", "true", "not supported"),
        ("LOADER_CLASSNAME", "my.Loader", "Java"),
        ("OUTPUT_ENCODING", "latin1", "UTF-8"),
    ],
)
def test_what_is_refused(load, key, value, message):
    with pytest.raises(JobError, match=message):
        load(XML, properties={key: value})


def test_marklogic_is_reached_by_packages(cli, write):
    done = cli(
        "load", write(XML), "-DCONNECTION_STRING=xcc://admin:hunter2@a:9000/ xcc://admin:hunter2@b:9000/", status=2
    )
    assert "recordreaders sync" in done.err
    assert "hunter2" not in done.err


@pytest.mark.parametrize(
    ("name", "sample", "count"),
    [
        ("medline", "pubmed/medsamp2006.xml", 88),
        ("wikipedia", "mediawiki/enwiki-history-page_sample.xml", 3),
        ("wikipedia-history", "mediawiki/enwiki-history-page_sample.xml", 6),
    ],
)
def test_shipped_properties(load, public_data, name, sample, count):
    assert load(f"{name}.properties", public_data / sample).documents == {"added": count}


def test_the_docs_say_what_each_property_does():
    page = (Path(__file__).parents[2] / "docs/recordloader.md").read_text()
    sections = {part.split("\n")[0]: part for part in page.split("\n## ")}
    for heading, keys in (
        ("Honoured", recordloader.HONOURED),
        ("Without meaning", recordloader.WITHOUT_MEANING),
        ("Refused", recordloader.REFUSED),
    ):
        first_cells = " ".join(re.findall(r"^\|(.*?)\|", sections[heading], re.MULTILINE))
        assert set(re.findall(r"`(\w+)`", first_cells)) == set(keys)
