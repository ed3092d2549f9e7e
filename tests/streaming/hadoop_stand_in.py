"""Answers the `hadoop` commands that mrjob gives, on local files. It notes each streaming step, and runs its tasks.

Each line of a step's input goes to a mapper of its own.
"""

import glob
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def local(url):
    return Path(url.removeprefix("file://"))


def files_in(url):
    matches = map(Path, glob.glob(str(local(url))))
    return sorted(path for match in matches for path in (match, *match.rglob("*")) if path.is_file())


def file_system(command, *arguments):
    path = local(arguments[-1])
    if command == "-mkdir":
        path.mkdir(parents=True, exist_ok=True)
    elif command == "-put":
        shutil.copy(arguments[0], path)
    elif command == "-cat":
        sys.stdout.buffer.write(path.read_bytes())
    elif command == "-rm":
        shutil.rmtree(path)
    elif command == "-ls":
        for file in files_in(arguments[-1]):
            print(f"-rw-r--r--   1 me us {file.stat().st_size} 2026-01-01 00:00 file://{file}")
        sys.exit(not path.exists())


def streaming(words):
    with open("steps.jsonl", "a") as steps:
        print(json.dumps(words), file=steps)
    options = dict(zip(words[::2], words[1::2], strict=True))
    with tempfile.TemporaryDirectory() as node:

        def task(role, lines):
            return subprocess.check_output(shlex.split(options[role]), input=b"".join(lines), cwd=node)

        for url, name in (file.split("#") for file in options["-files"].split(",")):
            shutil.copy(local(url), Path(node, name))
        lines = [line for file in files_in(options["-input"]) for line in file.read_bytes().splitlines(True)]
        parts = [task("-mapper", [b"0\t" * ("-inputformat" in options), line]) for line in lines]
        if "-reducer" in options:
            parts = [task("-reducer", sorted(b"".join(parts).splitlines(True)))]
    local(options["-output"]).mkdir(parents=True)
    for number, part in enumerate(parts):
        (local(options["-output"]) / f"part-{number:05}").write_bytes(part)


if sys.argv[1] == "version":
    print("Hadoop 3.4.1")
elif sys.argv[1] == "fs":
    file_system(*sys.argv[2:])
else:
    streaming(sys.argv[3:])
