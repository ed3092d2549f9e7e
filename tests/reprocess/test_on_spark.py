import pytest

from recordreaders import reprocess

pytestmark = pytest.mark.xdist_group("spark")
KILLER = """
import os, signal, psutil

def process(document, flag):
    document.root.text = str(int(document.root.text) + 1)
    if document.uri == "d/20000" and not os.path.exists(flag):
        open(flag, "w").close()
        executor = next(one for one in psutil.Process().parents() if one.name() == "java")
        assert any("CoarseGrainedExecutorBackend" in word for word in executor.cmdline())
        executor.kill()
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_counter_ends_at_one_with_a_killed_executor(spark, postgres, fill, counters, write, tmp_path):
    flag = tmp_path / "killed"
    summary = reprocess(
        fill(postgres, 60_000), write(KILLER, "killer.py"), engine=spark, parameters={"flag": str(flag)}
    )
    assert flag.exists()
    assert (summary.seen, summary.written, counters(postgres)) == (60_000, 60_000, {1: 60_000})


def test_documents_and_rows_through_jdbc(spark, postgres, sql):
    sql(postgres, "CREATE TABLE notes (id integer PRIMARY KEY, body xml)")
    sql(postgres, "INSERT INTO notes VALUES (1, '<a>é</a>'), (2, '<b/>')")
    url = f"jdbc:{postgres.replace('postgres@', '')}?user=postgres"

    def process(document):
        if document.root.tag == "a":
            document.root.set("seen", "yes")
        return {"tag": document.root.tag}

    table = {"source_table": "notes", "id": "id", "column": "body", "to_table": "changed"}
    reprocess(url, process, engine=spark, to=url, output=url, table="tags", **table)
    assert sql(postgres, "SELECT id, body FROM changed") == [(1, '<a seen="yes">é</a>')]
    assert sql(postgres, "SELECT tag FROM tags ORDER BY tag") == [("a",), ("b",)]
