"""Declared fields to Arrow and to Parquet, against xml2arrow; and the memory that it takes."""

import argparse
import itertools
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmark import harness
from benchmark.harness import COMMAND, WORKLOADS, calling, compare, race, self_timed, synthetic, timed, write_job


def xml2arrow_parser(tables: list[dict[str, Any]]) -> Any:
    from xml2arrow import XmlToArrowParser

    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump({"tables": tables}, config)
        config.flush()
        return XmlToArrowParser(config.name)


def xml2arrow_fields(base: str, fields: dict[str, list[str]]) -> list[dict[str, Any]]:
    native = {"int64": "Int64", "float64": "Float64"}
    return [
        {"name": name, "xml_path": f"{base}/{at}", "data_type": native.get(kind, "Utf8"), "nullable": True}
        for name, (at, kind) in fields.items()
    ]


def batches(side: str, work: dict[str, Any], dump: str) -> Any:
    import pyarrow as pa

    if side == "ours":
        import recordreaders

        fields = {name: {"path": at, "type": kind} for name, (at, kind) in work["fields"].items()}
        return recordreaders.read(dump, record=work["record"], fields=fields, workers=1)
    fields = xml2arrow_fields(f"/{work['root']}/{work['record']}", work["fields"])
    parser = xml2arrow_parser([{"name": "t", "xml_path": f"/{work['root']}", "levels": [], "fields": fields}])
    kinds = {"int64": pa.int64(), "float64": pa.float64(), "string": pa.string(), "timestamp": pa.timestamp("us")}
    return parser.parse_single_table(dump).cast(
        pa.schema({name: kinds[kind] for name, (_, kind) in work["fields"].items()})
    )


def to_parquet(side: str, work: dict[str, Any], dump: str, out: str) -> None:
    import pyarrow.parquet as pq

    reader = batches(side, work, dump)
    with pq.ParquetWriter(out, reader.schema, compression="snappy", use_dictionary=False) as writer:
        for batch in reader:
            writer.write_batch(batch)


def use_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def seconds_on_one_core(side: str, work: dict[str, Any], dump: str, out: str) -> float:
    use_one_core()
    to_parquet(side, work, dump, out)  # the rows to compare; also warms the process
    start = time.perf_counter()
    for _ in batches(side, work, dump):
        pass
    return time.perf_counter() - start


def race_on_one_core(name: str, work: dict[str, Any], dump: Path, runs: int) -> float:
    with harness.scratch() as folder:
        sides = [partial(self_timed, seconds_on_one_core, side, work, dump, folder / side) for side in ("ours", "peer")]
        ratio = compare(name, *sides, runs, harness.megabytes_of(dump))
        harness.require_same_rows(folder / "ours", folder / "peer")
    return ratio


def dumps(options: argparse.Namespace) -> Iterator[tuple[str, dict[str, Any], Path]]:
    for shape, work in WORKLOADS.items():
        if re.search(options.only, shape):
            yield shape, work, synthetic(shape, options.megabytes or 1000, options.seed)


@race
def arrow(options: argparse.Namespace) -> None:
    """One core, XML to typed Arrow batches, start-up left out, against xml2arrow."""
    harness.conclude([race_on_one_core(*dump, options.runs) for dump in dumps(options)])


def seconds_afresh(out: Path, command: list[Any]) -> float:
    harness.remove(out)
    return timed(command)


@race
def parquet(options: argparse.Namespace) -> None:
    """Whole process, all cores, XML to snappy Parquet, against xml2arrow and pyarrow's writer."""
    for output in ("ours/", "ours.parquet"):
        ratios = []
        for shape, work, dump in dumps(options):
            with harness.scratch() as folder:
                command = [
                    *COMMAND,
                    "extract",
                    "--job",
                    write_job(work, folder / "job.toml"),
                    dump,
                    "-o",
                    f"{folder}/{output}",
                ]
                ours = partial(seconds_afresh, folder / output, command)
                peer = partial(
                    seconds_afresh, folder / "peer", calling(to_parquet, "peer", work, dump, folder / "peer")
                )
                name = f"{shape}, {'folder' if output.endswith('/') else 'file'}"
                ratios.append(compare(name, ours, peer, options.runs, harness.megabytes_of(dump)))
                harness.require_same_rows(folder / output, folder / "peer")
        harness.conclude(ratios)


@race
def workers(options: argparse.Namespace) -> None:
    """Whole process, XML to a folder of Parquet: two workers, against one."""
    for shape, work, dump in dumps(options):
        with harness.scratch() as folder:
            command = [*COMMAND, "extract", "--job", write_job(work, folder / "job.toml"), dump, "-o", f"{folder}/out/"]
            sides = [partial(seconds_afresh, folder / "out", [*command, "--workers", count]) for count in (2, 1)]
            compare(shape, *sides, options.runs, harness.megabytes_of(dump))


def seconds_of_each_stage(work: dict[str, Any], dump: str, out: str) -> list[float]:
    """To scan, for pyarrow to encode the rows in memory, and to write its bytes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    use_one_core()
    seconds, room, reader = [0.0] * 3, pa.allocate_buffer(1 << 27), batches("ours", work, dump)
    harness.remove(Path(out))
    with open(out, "wb") as file:
        while True:
            times = [time.perf_counter()]
            if not (group := list(itertools.islice(reader, 16))):
                return seconds
            times.append(time.perf_counter())
            pq.write_table(pa.Table.from_batches(group), sink := pa.FixedSizeBufferWriter(room), use_dictionary=False)
            times.append(time.perf_counter())
            file.write(room[: sink.tell()])
            times.append(time.perf_counter())
            seconds = [
                total + end - start for total, (start, end) in zip(seconds, itertools.pairwise(times), strict=True)
            ]


def seconds_side_by_side(folder: Path, command: list[Any], count: int) -> float:
    for number in range(count):
        harness.remove(folder / str(number))
    with ThreadPoolExecutor(count) as pool:
        return max(pool.map(timed, ([*command, "-o", f"{folder}/{number}/"] for number in range(count))))


@race
def bounds(options: argparse.Namespace) -> None:
    """What limits `parquet` and `workers`: each stage alone, and two one-worker processes against one."""
    for shape, work, dump in dumps(options):
        with harness.scratch() as folder:
            command = calling(seconds_of_each_stage, work, dump, folder / "out")
            runs = [json.loads(harness.run(command)) for _ in range(options.runs)]
            stages = zip(("scan", "encode", "write"), map(statistics.median, zip(*runs, strict=True)), strict=True)
            print(f"  {shape:16} {'   '.join(f'{stage} {seconds:.2f} s' for stage, seconds in stages)}")
            command = [*COMMAND, "extract", "--job", write_job(work, folder / "job.toml"), dump, "--workers", 1]
            two, one = (partial(seconds_side_by_side, folder, command, count) for count in (2, 1))
            compare("", lambda two=two: two() / 2, one, options.runs, harness.megabytes_of(dump))


@race
def start_up(options: argparse.Namespace) -> None:
    """A whole process for a few records, against one that only imports pyarrow and lxml."""
    with harness.scratch() as folder:
        command = [
            *COMMAND,
            "extract",
            "--job",
            "stackexchange-posts",
            "examples/posts.xml",
            "-o",
            folder / "x.parquet",
        ]
        peer = partial(timed, [sys.executable, "-c", "import pyarrow, lxml.etree"])
        compare("extract", partial(seconds_afresh, folder / "x.parquet", command), peer, 5 * options.runs, 1, "runs")


def read_slowly(job: str, dump: str) -> None:
    import recordreaders

    for number, _ in enumerate(recordreaders.read(dump, job=job, workers=2)):
        time.sleep(0.5 if number % 200 == 0 else 0.002)


def linked(dump: Path, times: int, folder: Path) -> Path:
    """A folder with the dump under many names, which needs no room."""
    folder.mkdir()
    for number in range(times):
        os.link(dump, folder / f"{number}.xml")
    return folder


@race
def memory(options: argparse.Namespace) -> None:
    """Peak resident memory with two workers, on an input and on ten times as much."""
    for shape, work, dump in dumps(options):
        for times in (1, 10):
            with harness.scratch() as folder:
                job, inputs = write_job(work, folder / "job.toml"), linked(dump, times, folder / "inputs")
                peaks = {"slow reader": harness.usage(calling(read_slowly, job, inputs))}
                for name, output in (("file", "out.parquet"), ("folder", "out/")):
                    extract = ["extract", "--job", job, inputs, "--workers", 2, "-o", f"{folder}/{output}"]
                    peaks[name] = harness.usage([*COMMAND, *extract])
                    harness.remove(folder / output)
                listed = ", ".join(f"{name} {peak.megabytes:.0f} MB" for name, peak in peaks.items())
                print(f"  {shape:8} {times * harness.megabytes_of(dump):7,.0f} MB of XML: {listed}", flush=True)
