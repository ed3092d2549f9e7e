import pytest

from recordreaders.api.sync import sync
from recordreaders.stores.document import Document
from recordreaders.stores.opening import open_database, open_store

pytestmark = pytest.mark.xdist_group("spark")


def test_executors_copy_through_every_kind_of_store(spark, postgres, tmp_path):
    documents = [Document(f"/d/{number:03}", b"<a>%d</a>" % number) for number in range(200)]
    stops = [f"{tmp_path}/a.db", postgres, f"{tmp_path}/p.zip", f"{tmp_path}/f/", f"{tmp_path}/b.db"]
    with open_database(stops[0], True) as store:
        store.write("test", lambda transaction: transaction.put(documents))
    for number in range(4):
        assert sync(stops[number], stops[number + 1], engine=spark, split_size=1000).written == 200
    with open_store(stops[-1]) as store:
        assert list(store.documents()) == documents
