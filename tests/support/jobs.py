"""Inputs for the example jobs, the rows that they must give, and a way to run job files."""

import bz2
import importlib.util
import os
import random
import subprocess
import sys
from collections import defaultdict
from html.entities import codepoint2name
from pathlib import Path
from xml.sax.saxutils import escape

ROOT = Path(__file__).parent.parent.parent
HACKERNEWS, CONTRIBUTORS = ROOT / "jobs/hackernews.py", ROOT / "jobs/wikipedia_contributors.py"
_TAGS = "Username Url Title Text Timestamp ID Points CommentCount Type".split()
_SPECIAL = {"'": "&apos;", "\\": "&#x5C;"} | {chr(code): f"&{name};" for code, name in codepoint2name.items()}


def wukong_encode(text):
    """A character at a time, unlike the product."""
    return "".join(_SPECIAL.get(char) or (char if " " <= char <= "~" else f"&#{ord(char)};") for char in text)


def _words(chance, line_end):
    pieces = ["café", "<p>", "a\\b", "it's", '"so"', "&amp;", "日本", "\t", line_end, " "]
    return "".join(chance.choice(pieces) + chance.randbytes(12).hex() for _ in range(8))


def hackernews(line_end="\n", first=0, count=600):
    """A document with decoys in comments and CDATA, and its lines."""
    chance, records, lines = random.Random(first), [], []
    for number in range(first, first + count):
        values = [f"user{number % 7}", "http://a/?b&c", "Ask HN", _words(chance, line_end), "2010-02-03T04:05:06.7"]
        fields = dict(zip(_TAGS, [*values, str(number), "-3", "0", "2"], strict=True))
        fields = {tag: value for tag, value in fields.items() if tag == "ID" or chance.random() < 0.9}
        inner = line_end.join(f"<{tag}>{escape(value)}</{tag}>" for tag, value in fields.items())
        decoy = "<row><ID>-1</ID></row>"
        records.append(f"<row>{inner}<Note><![CDATA[{decoy}]]></Note></row>{line_end}<!-- {decoy} -->")
        fields |= {"Timestamp": "20100203040506"} if "Timestamp" in fields else {}
        lines.append("\t".join(["hackernews_comment", *(wukong_encode(fields.get(tag, "")) for tag in _TAGS)]))
    return f"<HackerNews>{line_end.join(records)}</HackerNews>", lines


def wikipedia(line_end="\n", first=0, count=600):
    """A document, and the lines for its contributors, whose names no other `first` gives."""
    chance, pages, years = random.Random(first), [], defaultdict(list)
    for _ in range(count):
        name, year = (
            f"{chance.choice(['Zoë', 'a b', '10.0.0.'])}{first + chance.randrange(9)}",
            chance.randint(2001, 2026),
        )
        tag = "ip" if name[0] == "1" else "username"
        years[name].append(year)
        parts = [f"<timestamp>{year}-01-02T03:04:05Z</timestamp>", f"<contributor><{tag}>{name}</{tag}></contributor>"]
        parts.append(f"<text>{escape(_words(chance, line_end))}</text>")
        pages.append(f"<page><revision>{line_end.join(parts)}</revision></page>")
    lines = [
        f"contributor\t{wukong_encode(name)}\t{len(own)}\t{min(own)}0102030405\t{max(own)}0102030405"
        for name, own in years.items()
    ]
    return f'<mediawiki xmlns="urn:wiki">{line_end.join(pages)}</mediawiki>', lines


EXAMPLES = {"hackernews": (HACKERNEWS, hackernews), "contributors": (CONTRIBUTORS, wikipedia)}


def three_ways(make, write):
    """A file on one line, one on many, and one in several blocks of bzip2; and the lines for all three."""
    (one, first), (many, second), (packed, third) = make("", 0), make("\n", 1000), make("\n", 2000)
    assert len(packed) > 200_000
    paths = [write(one, "one line.xml"), write(many, "many.xml"), write(bz2.compress(packed.encode(), 1), "in.xml.bz2")]
    return paths, first + second + third


def import_job(script, name, monkeypatch):
    """As a module that no other process could import."""
    specification = importlib.util.spec_from_file_location(f"imported_{script.stem}", script)
    module = importlib.util.module_from_spec(specification)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    specification.loader.exec_module(module)
    return getattr(module, name)()


def run_job(script, *arguments, cwd, status=0, stdin=b"", variables=None):
    """mrjob's own temporary files go to `cwd` too."""
    environment = os.environ | {"TMPDIR": str(cwd), "MRJOB_CONF": "", "HOME": str(cwd)} | (variables or {})
    command = [sys.executable, *map(str, [script, *arguments])]
    done = subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True, timeout=600)
    done.lines, done.err = done.stdout.decode().splitlines(), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.err[-5000:]
    assert "Traceback" not in done.err, done.err[-5000:]
    return done
