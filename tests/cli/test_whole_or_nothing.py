import os
import signal
import subprocess
import sys
import time

import pytest

JOB = ["--record", "r", "--field", "v=.:int64"]
MANY = b"<r>1234567890</r>\n" * 400_000


def contents(folder):
    """Of all that is not hidden."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if not path.relative_to(folder).parts[0].startswith(".")}


@pytest.fixture(params=["out.parquet", "out.tsv", "out/"])
def output(request, write, cli):
    """One that an earlier run has written."""
    cli("extract", write("<d><r>1</r></d>"), "-o", request.param, *JOB)
    return request.param


def test_an_output_is_replaced_only_when_asked_and_by_a_run_that_succeeds(output, cli, write, tmp_path):
    good, bad = write("<d><r>2</r></d>", "good.xml"), write(b"<d>" + MANY + b"<r>x</r></d>", "bad.xml")
    before, names = contents(tmp_path), set(os.listdir(tmp_path))
    assert "--overwrite" in cli("extract", good, "-o", output, *JOB, status=1).err
    cli("extract", bad, "-o", output, "--overwrite", *JOB, status=1)
    assert contents(tmp_path) == before and set(os.listdir(tmp_path)) == names
    cli("extract", good, "-o", output, "--overwrite", *JOB)
    assert (
        contents(tmp_path) != before and len(contents(tmp_path)) == len(before) and set(os.listdir(tmp_path)) == names
    )


def test_an_output_that_exists_is_refused_before_a_survey(output, cli, write):
    assert "already exists" in cli("extract", write("<d><r>1</broken>"), "-o", output, status=1).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_output(number, output, tmp_path):
    before, names = contents(tmp_path), set(os.listdir(tmp_path))
    command = [sys.executable, "-m", "recordreaders", "extract", "-", "-o", output, "--overwrite", *JOB]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"<d>" + MANY * 8)  # returns once nearly all has been read; the pipe stays open
        process.stdin.flush()
        time.sleep(0.2)
        process.send_signal(number)
        assert process.wait(30) == (-number if number == signal.SIGKILL else 128 + number)
        assert b"Traceback" not in process.stderr.read()
    assert contents(tmp_path) == before
    assert number == signal.SIGKILL or set(os.listdir(tmp_path)) == names


def test_a_signal_ends_a_run_whose_worker_waits_for_a_stalled_pipe(tmp_path):
    command = [sys.executable, "-m", "recordreaders", "extract", "-", "--workers=2", "--split-size=100KB", *JOB]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(b"<d><r>1</r><r>" + b" " * 20_000_000)  # the first task reads far past the planner
        process.stdin.flush()
        time.sleep(0.2)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM


def test_a_full_disk_leaves_the_old_output(output, write, tmp_path):
    source = write("<d>" + "".join(f"<r>{n * 7919}</r>" for n in range(100_000)) + "</d>", "large.xml")
    before, names = contents(tmp_path), set(os.listdir(tmp_path))
    command = [
        "sh",
        "-c",
        'ulimit -f 64; exec "$@"',
        "sh",
        sys.executable,
        "-B",
        "-m",
        "recordreaders",
        "extract",
        source,
    ]
    done = subprocess.run([*command, "-o", output, "--overwrite", *JOB], cwd=tmp_path, capture_output=True, text=True)
    assert (
        done.returncode == 1 and f"error: {output} cannot be written" in done.stderr and "Traceback" not in done.stderr
    )
    assert contents(tmp_path) == before and set(os.listdir(tmp_path)) == names


def test_overwrite_deletes_no_input_and_no_file_of_anothers(cli, write, tmp_path):
    source = write("<d><r>1</r></d>", "data/input.xml")
    cli("extract", source, "-o", "out/", *JOB)
    write("mine", "out/notes.txt")
    (tmp_path / "link.tsv").symlink_to(source)
    before = contents(tmp_path)
    for target in ("data/", "out/", "./"):
        assert "did not write" in cli("extract", source, "-o", target, "--overwrite", *JOB, status=1).err
    for target in (["-o", "link.tsv"], ["--rejects", source], ["--report", source], ["--log", source]):
        assert "is an input" in cli("extract", source, *target, "--overwrite", *JOB, status=2).err
    assert contents(tmp_path) == before


def test_head_ends_quietly(write, tmp_path):
    source = write(b"<d>" + MANY + b"</d>")
    command = f"'{sys.executable}' -m recordreaders extract '{source}' {' '.join(JOB)} | head -n 2"
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "v\n1234567890\n", "")
