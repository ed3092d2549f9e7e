"""What a load does about documents that are there already."""

import json
import random

import pytest

from recordreaders import DataError
from recordreaders.model.job_files import shipped_folder

BY_ID = {"record": "r", "id": "@id", "basename": False}


@pytest.fixture
def store(database):
    return database


def dump(*records):
    """From words like 1a: the id, and the text."""
    return "<all>" + "".join(f'<r id="{word[:-1]}">{word[-1]}</r>' for word in records) + "</all>"


def words(stored):
    return [uri + content[-5] for uri, content in stored().items()]


def test_only_changed_documents_are_written(load, stored, write):
    load(dump("1a", "2a", "3a"), **BY_ID)
    before = stored(whole=True)
    summary = load(write(dump("1a", "2b", "4a"), "newer.xml"), **BY_ID)
    assert (summary.written, summary.documents) == (2, {"unchanged": 1, "replaced": 1, "added": 1})
    assert words(stored) == ["1a", "2b", "3a", "4a"]
    assert stored(whole=True)["1"].version == before["1"].version
    for changed in ({"collections": "c"}, {"quality": 2}, {"permissions": [("r", "read")]}):
        assert load("newer.xml", **BY_ID, **changed).documents == {"replaced": 3}


def test_existing_documents_are_skipped_or_an_error(load, stored):
    load(dump("1a", "3a"), **BY_ID)
    with pytest.raises(DataError, match='"1" exists'):
        load(dump("1b", "2b"), on_existing="error", **BY_ID)
    assert load("a.xml", on_existing="skip", **BY_ID).documents == {"existing": 1, "added": 1}
    assert words(stored) == ["1a", "2b", "3a"]
    load(dump("1c", "4c", "3c"), on_existing="skip-until-miss", **BY_ID)
    assert words(stored) == ["1a", "2b", "3c", "4c"]


def test_a_later_input_replaces_an_earlier_one(load, stored, write):
    summary = load(write(dump("1a", "2a"), "1.xml"), write(dump("2b"), "2.xml"), **BY_ID)
    assert summary.documents == {"added": 2, "replaced_by_later_input": 1}
    assert words(stored) == ["1a", "2b"]


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("between", [0, 3000])
def test_two_records_with_one_uri(load, stored, is_stored, between):
    """Also where the first is unchanged, and so not written; and where they are in different batches."""
    if is_stored:
        load(dump("0a"), **BY_ID)
    xml, options = (
        dump("0a", *(f"{number + 1}x" for number in range(between)), "0a", "0b"),
        BY_ID | {"split_size": 9000},
    )
    with pytest.raises(DataError, match="--on-duplicate"):
        load(xml, **options)
    for choice, wanted in (("last", "0b"), ("first", "0a")):
        assert load(xml, on_duplicate=choice, **options).documents["duplicate"] == 2
        assert words(stored)[0] == wanted


def test_missing_documents_are_deleted_only_after_a_complete_run(load, stored):
    load(dump("9z"), collections="other", **BY_ID)
    load(dump("1a", "2a", "3a"), collections="c", **BY_ID)
    options = BY_ID | {"collections": "c", "delete_missing": True}
    broken = dump("1a", "4a").replace("</all>", '<r id="2"></x></all>')
    with pytest.raises(DataError):
        load(broken, **options)
    assert "no missing documents were deleted" in load(broken, rejects="bad.jsonl", **options).notes[-1]
    assert words(stored) == ["1a", "2a", "3a", "4a", "9z"]
    assert load(dump("1a", "2b"), **options).documents == {"unchanged": 1, "replaced": 1, "deleted_as_missing": 2}
    assert load(dump("1c"), on_existing="skip", **options).documents == {"existing": 1, "deleted_as_missing": 1}
    assert words(stored) == ["1a", "9z"]


def test_a_refused_record_is_one_reject(load, stored, store, sql, tmp_path):
    load(dump("0a"), **BY_ID)
    if "://" in store:
        sql(store, "ALTER TABLE documents ADD CHECK (content NOT LIKE '%>x<%')")
    else:
        for event in ("INSERT", "UPDATE"):
            when = "WHEN new.content LIKE '%>x<%' BEGIN SELECT RAISE(ABORT, 'no'); END"
            sql(store, f"CREATE TRIGGER no_{event} BEFORE {event} ON documents {when}")
    xml = dump("0x", "1a", "2x", "3a")
    with pytest.raises(DataError, match="database refuses"):
        load(xml, **BY_ID)
    with pytest.raises(DataError, match="--max-rejects"):
        load(xml, rejects="bad.jsonl", max_rejects=1, **BY_ID)
    assert load(xml, rejects="bad.jsonl", **BY_ID).rejected == 2
    assert words(stored) == ["0a", "1a", "3a"]
    rejects = [json.loads(line)["raw"] for line in (tmp_path / "bad.jsonl").read_text().splitlines()]
    assert rejects == ['<r id="0">x</r>', '<r id="2">x</r>']


def pubmed(articles, deleted=()):
    cited = "<CommentsCorrections><PMID>999</PMID></CommentsCorrections>"
    records = [
        f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID>{cited}<T>{title}</T></MedlineCitation></PubmedArticle>"
        for pmid, title in articles
    ]
    deletions = "".join(f'<PMID Version="1">{pmid}</PMID>' for pmid in deleted)
    return f"<PubmedArticleSet>{''.join(records)}<DeleteCitation>{deletions}</DeleteCitation></PubmedArticleSet>"


@pytest.mark.parametrize("is_one_command", [True, False])
def test_pubmed_updates_replace_and_delete(load, stored, write, is_one_command):
    chance, files, wanted = random.Random(1), [], {}
    for number in range(6):
        articles = [(chance.randrange(150), f"{number}.{place}") for place in range(100)]
        deleted = [chance.randrange(150) for _ in range(20)] * bool(number)
        files.append(write(pubmed(articles, deleted), f"pubmed{number}.xml"))
        wanted = {pmid: title for pmid, title in (wanted | dict(articles)).items() if pmid not in deleted}
    for inputs in [files] if is_one_command else zip(files):
        summary = load(shipped_folder() / "pubmed.properties", *inputs, split_size=5000)
    assert summary.documents["deleted"]
    assert {uri: content.split("T>")[1][:-2] for uri, content in stored().items()} == {
        f"pubmed/{pmid}": title for pmid, title in wanted.items()
    }


def test_a_real_baseline_and_an_update(load, stored, write, public_data):
    load("pubmed.properties", public_data / "pubmed/pubmedsample18n0001.xml.gz")
    before = stored()
    revised, deleted = (uri.removeprefix("pubmed/") for uri in list(before)[:2])
    summary = load("pubmed.properties", write(pubmed([(revised, "new")], [deleted]), "update.xml"))
    assert summary.documents == {"replaced": 1, "deleted": 1}
    assert before.keys() - stored().keys() == {f"pubmed/{deleted}"}
    assert "<T>new</T>" in stored()[f"pubmed/{revised}"]
