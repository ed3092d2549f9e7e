"""Inputs as they are published: compressed, piped, and in very many files."""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmark import harness
from benchmark.extract import seconds_afresh
from benchmark.harness import COMMAND, WORKLOADS, cached, calling, compare, race, synthetic, timed, write_job
from benchmark.make_dump import SHAPES, Faker

SHAPE = "posts"
CITATION_FIELDS = {name: at for name, (at, _) in WORKLOADS["medline"]["fields"].items() if not at.startswith("@")}


def extract_command(folder: Path, source: object, output: str = "ours.parquet") -> list[Any]:
    job = write_job(WORKLOADS[SHAPE], folder / "job.toml")
    return [*COMMAND, "extract", "--job", job, source, "-o", folder / output]


def compress(program: str, dump: Path, path: Path) -> None:
    with path.open("wb") as out:
        harness.run([program, "-c", dump], stdout=out)


def race_decompressor(program: str, options: argparse.Namespace) -> None:
    dump = synthetic(SHAPE, options.megabytes or 400, options.seed)
    packed = cached(f"{dump.name.removeprefix('race-')}.{program}", partial(compress, program, dump))
    with harness.scratch() as folder:
        ours = partial(seconds_afresh, folder / "ours.parquet", extract_command(folder, packed))
        peer = partial(timed, [program, "-dc", packed], stdout=subprocess.DEVNULL)
        compare(SHAPE, ours, peer, options.runs, harness.megabytes_of(dump))
        harness.run(extract_command(folder, dump, "plain.parquet"))
        harness.require_same_rows(folder / "ours.parquet", folder / "plain.parquet")


@race
def bzip2(options: argparse.Namespace) -> None:
    """Whole process, a single-stream .bz2 to Parquet, against `bzip2 -dc` alone."""
    race_decompressor("bzip2", options)


@race
def gzip(options: argparse.Namespace) -> None:
    """Whole process, .gz to Parquet, against `gzip -dc` alone."""
    race_decompressor("gzip", options)


@race
def stdin(options: argparse.Namespace) -> None:
    """Whole process, XML to Parquet: through a pipe from `cat`, against from the file."""
    dump = synthetic(SHAPE, options.megabytes or 1000, options.seed)
    with harness.scratch() as folder:

        def piped() -> float:
            harness.remove(folder / "ours.parquet")
            with subprocess.Popen(["cat", dump], stdout=subprocess.PIPE) as cat:
                return timed(extract_command(folder, "-"), stdin=cat.stdout)

        direct = partial(seconds_afresh, folder / "plain.parquet", extract_command(folder, dump, "plain.parquet"))
        compare(SHAPE, piped, direct, options.runs, harness.megabytes_of(dump))
        harness.require_same_rows(folder / "ours.parquet", folder / "plain.parquet")


def write_citations(count: int, seed: int, folder: Path) -> None:
    faker, citation = Faker(seed), SHAPES["medline"][1]
    for number in range(count):
        path = folder / f"{number // 1000:04}" / f"{number:07}.xml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n{citation(faker, number + 1)}', "utf-8")


def lxml_loop(folder: str, out: str | None) -> int:
    from lxml import etree

    rows = []
    for parent, _, names in sorted(os.walk(folder)):
        for name in sorted(names):
            tree = etree.parse(os.path.join(parent, name))
            rows.append([tree.findtext(at) for at in CITATION_FIELDS.values()])
    if out:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table(dict(zip(CITATION_FIELDS, zip(*rows, strict=True), strict=True))), out)
    return len(rows)


@race
def small_files(options: argparse.Namespace) -> None:
    """Whole process, 100,000 files of one citation to Parquet, against a loop of lxml's parse and five findtexts."""
    count = options.megabytes * 400 if options.megabytes else 100_000
    files = cached(f"citations-{count}-{options.seed}", partial(write_citations, count, options.seed))
    fields = [f"--field={name}={at}" for name, at in CITATION_FIELDS.items()]
    with harness.scratch() as folder:
        command = [*COMMAND, "extract", files, "--record", "MedlineCitation", *fields, "-o", folder / "ours.parquet"]
        ours = partial(seconds_afresh, folder / "ours.parquet", command)
        compare("medline", ours, partial(timed, calling(lxml_loop, files, None)), options.runs, count, "files")
        harness.run(calling(lxml_loop, files, folder / "peer.parquet"))
        harness.require_same_rows(folder / "ours.parquet", folder / "peer.parquet")


def plan_tasks(folder: str, count: int) -> None:
    from recordreaders.engines.local import LocalEngine
    from recordreaders.model.job import Job
    from recordreaders.pipelines.planning import IN_MEMORY_SPLIT, Plan
    from recordreaders.pipelines.scan import Scan
    from recordreaders.scan.harvest import Harvester
    from recordreaders.sources.inputs import find_inputs

    job = Job(record="r")
    tasks = list(Plan(Scan([job], Harvester), find_inputs(folder, job), LocalEngine(1), IN_MEMORY_SPLIT).tasks())
    if sum(len(task.members) for task in tasks) != count:
        sys.exit("files are missing from the plan")


@race
def planning(options: argparse.Namespace) -> None:
    """The time and memory that it takes to list a million files and group them into tasks."""
    count = options.megabytes * 400 if options.megabytes else 1_000_000
    with harness.scratch() as folder:
        for number in range(count):  # links, which need no room
            if number % 1000 == 0:
                (first := folder / f"{number:07}" / "first.xml").parent.mkdir()
                first.write_text("<r/>")
            else:
                os.link(first, f"{first.parent}/{number:07}.xml")
        used = harness.usage(calling(plan_tasks, folder, count))
        print(f"  {count:,} files: {used.seconds:.1f} s, {used.megabytes:.0f} MB", flush=True)
