import pytest

import recordreaders
from recordreaders.stores.opening import open_database


@pytest.fixture
def store(tmp_path):
    """For tests in which the kind of database plays no part. Others override it."""
    return str(tmp_path / "test.db")


@pytest.fixture
def load(store, write, tmp_path, monkeypatch):
    """Loads files in the test's folder. An input that begins with < is written as a.xml first."""
    monkeypatch.chdir(tmp_path)

    def load(*inputs, **options):
        names = [write(one, "a.xml").name if isinstance(one, str) and one.startswith("<") else one for one in inputs]
        summary = recordreaders.load(names, store, **options)
        assert summary.seen == summary.written + summary.skipped + summary.rejected
        return summary

    return load


@pytest.fixture
def stored(store):
    """Each document's content as text, by URI; or the whole document."""

    def stored(whole=False):
        with open_database(store) as opened:
            return {one.uri: one if whole else one.content.decode() for one in opened.documents()}

    return stored
