import pytest

COUNTER = """
def process(document):
    document.root.text = str(int(document.root.text) + 1)
"""


@pytest.fixture
def fill():
    """Makes a store of documents "d/00000"... that each hold a counter. The even ones are in the collection "even"."""
    from recordreaders.stores.document import Document, Metadata
    from recordreaders.stores.opening import open_database

    def fill(address, count):
        documents = [
            Document(f"d/{n:05}", b"<n id='%d'>0</n>" % n, Metadata(collections=("odd" if n % 2 else "even",)))
            for n in range(count)
        ]
        with open_database(address, may_create=True) as store:
            store.write("test", lambda transaction: transaction.put(documents))
        return str(address)

    return fill


@pytest.fixture
def counters(sql):
    """How many documents hold each value."""
    from collections import Counter

    def counters(address):
        rows = sql(address, "SELECT content FROM documents WHERE uri LIKE 'd/%'")
        return Counter(int(content.split(">")[1].split("<")[0]) for (content,) in rows)

    return counters


@pytest.fixture
def counter_module(write):
    return write(COUNTER, "counter.py")
