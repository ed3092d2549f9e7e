import json
import os
import pty
import subprocess
import sys
import termios
import time

import pytest

POSTS = '<d>\n<r Id="1"><a><b>x</b></a></r>\n<r Id="2"/>\n<note/></d>'


def test_rows_go_to_stdout_and_the_summary_to_stderr(cli, write, tmp_path):
    done = cli(
        "extract", "--field", "id=@Id:int64", write(POSTS), "--record", "r", "--report", "r.json", "--log", "log"
    )
    assert done.out == "id\n1\n2\n"
    assert "2 records: 2 written, 0 skipped, 0 rejected" in done.err and "not read: note (1)" in done.err
    assert "INFO 2 records" in (tmp_path / "log").read_text()
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["seen"], report["written"], report["bytes"]) == (2, 2, len(POSTS))
    assert cli("extract", "-", "--quiet", "--format", "jsonl", "--limit", 1, stdin=POSTS.encode()).err == ""


def test_source_and_offset_as_columns(cli, write):
    write(POSTS)
    done = cli("extract", "input.xml", "--record", "r", "--field", "id=@Id", "--with-source")
    assert done.out == "id\t_source\t_member\t_offset\n1\tinput.xml\t\t4\n2\tinput.xml\t\t34\n"


def test_a_field_that_never_matches(cli, write, tmp_path):
    done = cli("extract", write(POSTS), "--record", "r", "--field", "b=b", "-o", "o.tsv", status=1)
    assert 'Did you mean the path "a/b"?' in done.err and not (tmp_path / "o.tsv").exists()
    job = write('record = "r"\nfields.id = "@id"', "job.toml")
    assert 'field "id" never matched; did you mean the path "@Id"?' in cli("extract", "input.xml", "--job", job).err


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["absent.xml"], 1, "absent.xml"),
        (["input.xml", "--record", "R"], 1, 'Did you mean "r"?'),
        (["input.xml", "-o", "out.xyz"], 2, "tells no format"),
        (["input.xml", "--field", "id=@Id:int"], 2, 'Did you mean "int64"?'),
        (["input.xml", "--field", "id"], 2, "NAME=PATH"),
        (["input.xml", "--job", "medlin"], 2, 'Did you mean "medline"?'),
        (["input.xml", "--split-size", "0"], 2, "is no size"),
        (["input.xml", "--workers", "0"], 2, "workers"),
        (["input.xml", "--partition-by", "Id"], 2, "folder"),
        (["input.xml", "--partition-by", "id", "-o", "o/"], 2, 'Did you mean "Id"?'),
    ],
)
def test_errors(arguments, status, words, cli, write):
    write(POSTS)
    done = cli("extract", *arguments, status=status)
    assert done.err.startswith("error: ") and words in done.err


def test_a_value_cannot_steer_the_terminal(cli, write):
    done = cli("extract", write("<d><r>&#27;[2J</r></d>"), "--record", "r", "--field", "v=.:bool", status=1)
    assert "\x1b" not in done.err and r"\x1b[2J" in done.err


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    command = [sys.executable, "-m", "recordreaders", "extract", "-", "--record", "r", "--field", "v=.", "-o", "o.tsv"]
    with subprocess.Popen(
        [*command, "--workers", "1"], cwd=tmp_path, stdin=subprocess.PIPE, stderr=terminal
    ) as process:
        for _ in range(4):
            process.stdin.write(b"<r>1234567890</r>\n" * 500_000)
            time.sleep(0.3)
    os.close(terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert "\rreading: " in shown and "B/s" in shown and "2,000,000 records: 2,000,000 written" in shown


def test_help_imports_nothing_heavy_and_extract_no_pandas(write):
    for arguments, absent in ((["--help"], ("pyarrow", "lxml")), (["extract", write(POSTS)], (" pandas",))):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "recordreaders", *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0 and not any(name in done.stderr for name in absent)
