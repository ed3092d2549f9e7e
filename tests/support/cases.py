"""The cases in tests/cases.

A case has `xml` (written in `encoding`), perhaps `beside` (other files) and `job` (a job file), and then `rows` (JSON)
or `error` (words of the message). With `rejected`, bad records are set aside, and there must be that many.
"""

import json
import tomllib
from pathlib import Path


def load_cases(*names):
    folder = Path(__file__).parent.parent / "cases"
    return {
        key: case for name in names for key, case in tomllib.loads((folder / f"{name}.toml").read_text("utf-8")).items()
    }


def write_case(case, folder):
    """Returns the input, and the options to read it with."""
    source = folder / "input.xml"
    source.write_bytes(case["xml"].encode(case.get("encoding", "utf-8")))
    for name, text in case.get("beside", {}).items():
        (folder / name).write_text(text, "utf-8")
    options = {"rejects": folder / "rejects.jsonl"} if "rejected" in case else {}
    if "job" in case:
        options["job"] = folder / "job.toml"
        options["job"].write_text(case["job"], "utf-8")
    return source, options


def as_json(rows):
    """Tells 1 from 1.0 and from true."""
    return json.dumps(json.loads(json.dumps(rows, default=str)), sort_keys=True)
