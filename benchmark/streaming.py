"""Races of the ways to run Python over records: a job under mrjob, and a loop over dataclasses."""

import sys
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from benchmark.harness import COMMAND, cached, compare, megabytes_of, race, run, scratch, self_timed, synthetic, timed

OURS, PEER = Path(__file__).parent.parent / "jobs/hackernews.py", Path(__file__).with_name("plain_mrjob.py")


@race
def mrjob(options):
    """jobs/hackernews.py under -r local, against a plain mrjob job with lxml; both read one record a line"""
    dump = synthetic("hn", options.megabytes or 200, options.seed)
    lines = cached(f"lines-{dump.name}", lambda path: run([*COMMAND, "split", dump, "--record", "row", "-o", path]))
    with scratch() as folder:

        def side(script):
            with open(folder / script.stem, "wb") as rows:
                return timed([sys.executable, script, "-r", "local", "--no-conf", "-q", lines], stdout=rows)

        compare("hn", lambda: side(OURS), lambda: side(PEER), options.runs, megabytes_of(lines))
        if _unordered_digest(folder / OURS.stem) != _unordered_digest(folder / PEER.stem):
            sys.exit("the two sides' rows differ")


def _unordered_digest(path):
    """mrjob prints its parts in any order."""
    with open(path, "rb") as lines:
        return sum(map(hash, lines))


@race
def rows(options):
    """rows(), against an lxml iterparse loop that builds the same dataclass; start-up left out"""
    dump = synthetic("hn", options.megabytes or 200, options.seed)
    ours, peer = (lambda side=side: self_timed(consume, side, dump) for side in ("ours", "lxml"))
    compare("hn", ours, peer, options.runs, megabytes_of(dump))
    if any(one != other for one, other in zip_longest(*(side(dump) for side in _sides().values()))):
        sys.exit("the two sides' rows differ")


def consume(side, path):
    comments = _sides()[side]
    start = time.perf_counter()
    for _ in comments(path):
        pass
    return time.perf_counter() - start


def _sides():
    from lxml import etree

    from recordreaders import At, rows

    @dataclass
    class Comment:
        id: Annotated[int, At("ID")]
        parent_id: Annotated[int | None, At("ParentID")]
        url: Annotated[str | None, At("Url")]
        title: Annotated[str | None, At("Title")]
        text: Annotated[str | None, At("Text")]
        username: Annotated[str, At("Username")]
        points: Annotated[int, At("Points")]
        type: Annotated[int, At("Type")]
        posted: Annotated[datetime, At("Timestamp")]
        comment_count: Annotated[int, At("CommentCount")]

    def with_lxml(path):
        for _, row in etree.iterparse(str(path), tag="row"):
            texts = {child.tag: child.text for child in row}
            parent = texts.get("ParentID")
            yield Comment(
                int(texts["ID"]),
                parent and int(parent),
                texts.get("Url"),
                texts.get("Title"),
                texts.get("Text"),
                texts["Username"],
                int(texts["Points"]),
                int(texts["Type"]),
                datetime.fromisoformat(texts["Timestamp"]),
                int(texts["CommentCount"]),
            )
            row.clear()
            while row.getprevious() is not None:
                del row.getparent()[0]

    return {"ours": lambda path: rows(path, Comment, record="row"), "lxml": with_lxml}
