"""What is handed to EMR and to Hadoop. Neither runs here: stand-ins take it, and the tests run its commands."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.jobs import CONTRIBUTORS, HACKERNEWS, ROOT, hackernews, run_job, three_ways, wikipedia

PYTHON_ON_CLUSTER = "/opt/recordreaders/bin/python"


def option(words, name):
    return words[words.index(name) + 1]


def test_emr(aws, write, tmp_path):
    document, expected = hackernews()
    endpoints = [f"--{service}-endpoint={aws.url}" for service in ("s3", "emr", "iam", "ec2")]
    options = ["-c", ROOT / "conf/mrjob.conf", "--cloud-fs-sync-secs=0", "--check-cluster-every=1", *endpoints]
    command = [sys.executable, HACKERNEWS, "-r", "emr", *options, "--split-size=100KB", write(document, "hn.xml")]
    with open(tmp_path / "log", "w") as log:
        launcher = subprocess.Popen(command, stderr=log, env=os.environ | {"TMPDIR": str(tmp_path)})
    try:  # in moto, a step never ends
        cluster, step = submitted(aws.emr, launcher, tmp_path / "log")
    finally:
        launcher.kill()
        launcher.wait()

    def download(url):
        bucket, key = url.removeprefix("s3://").split("/", 1)
        with closing(aws.s3.get_object(Bucket=bucket, Key=key)["Body"]) as body:
            return body.read()

    assert aws.emr.describe_cluster(ClusterId=cluster)["Cluster"]["ReleaseLabel"].startswith("emr-7.")
    [action] = aws.emr.list_bootstrap_actions(ClusterId=cluster)["BootstrapActions"]
    bootstrap = download(action["ScriptPath"]).decode()
    assert "python3.11 -m venv /opt/recordreaders" in bootstrap
    assert "/opt/recordreaders/bin/pip install recordreaders==" in bootstrap
    words = step["Config"]["Args"]
    assert (step["Config"]["Jar"], words[0]) == ("command-runner.jar", "hadoop-streaming")
    assert option(words, "-inputformat").endswith(".NLineInputFormat")
    assert "mapreduce.job.reduces=0" in words
    assert download(option(words, "-input").replace("splits.txt", "input-0/hn.xml")) == document.encode()

    (tmp_path / "hn.xml").unlink()
    (node := tmp_path / "node").mkdir()
    for url, name in (file.split("#") for file in option(words, "-files").split(",")):
        (node / name).write_bytes(download(url))
    assert (node / "hackernews.py").read_bytes() == HACKERNEWS.read_bytes()
    python, *mapper = shlex.split(option(words, "-mapper"))
    splits = download(option(words, "-input")).splitlines(keepends=True)
    assert (python, len(splits)) == (PYTHON_ON_CLUSTER, 3)
    assert [line for split in splits for line in run_job(*mapper, cwd=node, stdin=b"0\t" + split).lines] == expected


def submitted(emr, launcher, log):
    deadline = time.monotonic() + 240
    while launcher.poll() is None and time.monotonic() < deadline:
        for cluster in emr.list_clusters()["Clusters"]:
            if steps := emr.list_steps(ClusterId=cluster["Id"])["Steps"]:
                return cluster["Id"], *steps
        time.sleep(0.3)
    pytest.fail(log.read_text())


def test_the_bootstrap_installs_this_version():
    from recordreaders import __version__

    assert f"recordreaders=={__version__}\n" in (ROOT / "conf/mrjob.conf").read_text()


@pytest.fixture
def hadoop(tmp_path, write):
    """Runs a job with `-r hadoop`, and gives the command line of each step too."""

    def hadoop(script, *arguments):
        stand_in = shlex.join([sys.executable, str(Path(__file__).with_name("hadoop_stand_in.py"))])
        options = ["-r", "hadoop", "--hadoop-bin", stand_in, "--hadoop-streaming-jar", write("", "streaming.jar")]
        options += ["--hadoop-tmp-dir", f"file://{tmp_path}/shared", "--python-bin", sys.executable]
        done = run_job(script, *options, *arguments, cwd=tmp_path)
        return done, list(map(json.loads, (tmp_path / "steps.jsonl").read_text().splitlines()))

    return hadoop


def test_hadoop(hadoop, write, tmp_path):
    document, expected = hackernews()
    done, [step] = hadoop(HACKERNEWS, write(document), "--split-size=100KB", "--output-dir", f"file://{tmp_path}/out")
    assert option(step, "-inputformat").endswith(".NLineInputFormat")
    assert "mapreduce.job.reduces=0" in step
    assert option(step, "-mapper") == f"{sys.executable} hackernews.py --step-num=0 --mapper --steps-file steps.pickle"
    parts = sorted((tmp_path / "out").iterdir())
    assert (len(parts), done.lines) == (3, [])
    assert [line for part in parts for line in part.read_text().splitlines()] == expected


def test_hadoop_proves_large_input_in_earlier_steps(hadoop, write):
    paths, expected = three_ways(wikipedia, write)
    done, steps = hadoop(CONTRIBUTORS, paths[2], "--split-size=120KB", "--prove-on=cluster")
    assert ["-inputformat" in step for step in steps] == [True, False, False]
    assert ["mapreduce.job.reduces=1" in step for step in steps] == [True, True, False]
    assert any(word.startswith("mapreduce.job.maps=") for word in steps[2])
    assert sorted(done.lines) == sorted(line for line in expected if line.split("\t")[1][-4:-1] == "200")
