"""jobs/extract.py, each time in a JVM of its own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support.needs import missing
from support.spark_fixtures import ROOT, spark_home

import recordreaders

pytestmark = pytest.mark.xdist_group("spark")

POSTS = ROOT / "examples/posts.xml"


def test_from_the_packed_archive(spark_submit, tmp_path, write):
    subprocess.run([sys.executable, ROOT / "scripts/pack-env"], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    assert subprocess.run([tmp_path / "bare/bin/python", "-c", "import recordreaders"], cwd=tmp_path, env={}).returncode
    # Only the driver has the project on its path.
    driver = write(f'#!/bin/sh\nPYTHONPATH="{ROOT}:$PYTHONPATH" exec "{sys.executable}" "$@"\n', "driver")
    driver.chmod(0o755)
    variables = {"PYTHONPATH": None, "PYSPARK_PYTHON": None, "PATH": f"{tmp_path}/bare/bin:{os.environ['PATH']}"}
    done = spark_submit(
        *("jobs/extract.py", "--job", "stackexchange-posts", POSTS, "-o", "out/", "--split-size", "500"),
        master="local-cluster[2,1,1024]",
        options=[
            "--properties-file",
            ROOT / "conf/spark-packed.conf",
            "--conf",
            f"spark.pyspark.driver.python={driver}",
        ],
        variables=variables | spark_home(tmp_path / "home"),
    )
    expected = recordreaders.read(POSTS, job="stackexchange-posts").read_all()
    assert pq.read_table(tmp_path / "out").to_pylist() == expected.to_pylist()
    assert f"{expected.num_rows} written" in done.output


def test_on_spark_3(spark_submit, tmp_path, write):
    folder = os.environ.get("RECORDREADERS_PYSPARK_3")
    if not folder:
        missing('set RECORDREADERS_PYSPARK_3 to the folder of: pip install --target FOLDER "pyspark==3.5.*"')
    script = f"""
        import json, recordreaders.spark
        from pyspark.sql import SparkSession
        from recordreaders.cli.main import main

        session = SparkSession.builder.getOrCreate()
        arguments = ["extract", {str(POSTS)!r}, "--job=stackexchange-posts", "--engine=spark", "--split-size=500"]
        assert main([*arguments, "-o", "out/"]) == main([*arguments, "-o", "jdbc:derby:memory:db;create=true"]) == 0
        frame = recordreaders.spark.read(session, {str(POSTS)!r}, job="stackexchange-posts", split_size=500)
        stored = session.read.jdbc("jdbc:derby:memory:db", '"ROW"')
        try:
            recordreaders.spark.register(session)
        except recordreaders.JobError as error:
            rows = [row.asDict() for row in frame.collect()]
            print("SEEN", json.dumps([session.version, error.remedy, stored.count(), rows], default=str))
    """
    done = spark_submit(
        write(textwrap.dedent(script), "job.py"), variables={"SPARK_HOME": str(Path(folder, "pyspark"))}
    )
    version, remedy, stored, rows = json.loads(done.stdout.partition("SEEN")[2].splitlines()[0])
    expected = recordreaders.read(POSTS, job="stackexchange-posts").read_all().to_pylist()
    assert (version[:3], remedy, stored) == ("3.5", "Use recordreaders.spark.read.", len(expected))
    assert rows == json.loads(json.dumps(expected, default=str))
    assert pq.read_table(tmp_path / "out").to_pylist() == expected
