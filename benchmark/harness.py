"""What all races share. Import nothing heavy at the top of a race's module: each side runs in a process of its own."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmark.make_dump import write_dump

Race = Callable[[argparse.Namespace], None]
RACES: dict[str, Race] = {}
WORKLOADS: dict[str, Any] = json.loads(Path(__file__).with_name("workloads.json").read_text())
COMMAND = [sys.executable, "-m", "recordreaders"]


class Result(NamedTuple):
    name: str
    ours: float
    peer: float
    unit: str


RESULTS: list[Result] = []


def race(function: Race) -> Race:
    """Registers a race under its name. Its docstring is one line."""
    RACES[function.__name__.replace("_", "-")] = function
    return function


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """A file that is made once, and kept in the temporary folder."""
    path = Path(tempfile.gettempdir(), f"race-{name}")
    if not path.exists():
        make(unfinished := path.with_name(f"{path.name}.{os.getpid()}"))
        unfinished.rename(path)
    return path


def synthetic(shape: str, megabytes: int, seed: int) -> Path:
    return cached(f"{shape}-{megabytes}-{seed}.xml", lambda path: write_dump(shape, megabytes, str(path), seed))


def write_job(work: dict[str, Any], path: Path) -> Path:
    fields = [f'{name} = {{ path = "{at}", type = "{kind}" }}' for name, (at, kind) in work["fields"].items()]
    path.write_text("\n".join([f'record = "{work["record"]}"', "[fields]", *fields, ""]))
    return path


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="race-") as folder:
        yield Path(folder)


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def run(command: Sequence[object], **options: Any) -> str:
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\nfailed: {command}")
    return done.stdout


def timed(command: Sequence[object], **options: Any) -> float:
    """The seconds of a whole process."""
    start = time.perf_counter()
    run(command, **options)
    return time.perf_counter() - start


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak of the largest process


def usage(command: Sequence[object], **options: Any) -> Usage:
    """By way of a small process, because a child's peak memory starts at its parent's."""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)}
    return Usage(*json.loads(run(calling(measure, *command), env=environment, **options)))


def measure(*command: object) -> list[float]:
    seconds, used = timed(command, stdout=subprocess.DEVNULL), resource.getrusage(resource.RUSAGE_CHILDREN)
    return [seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000]


def calling(function: Callable[..., Any], *arguments: Any) -> list[str]:
    """A command that prints the result of a function. The arguments travel as JSON, paths as strings."""
    code = f"import json, sys, {function.__module__} as m; print(m.{function.__name__}(*json.loads(sys.argv[1])))"
    return [sys.executable, "-c", code, json.dumps(arguments, default=str)]


def self_timed(function: Callable[..., float], *arguments: Any) -> float:
    """The seconds that a function reports, from a process of its own."""
    return float(run(calling(function, *arguments)).split()[-1])


def compare(
    name: str, ours: Callable[[], float], peer: Callable[[], float], runs: int, amount: float, unit: str = "MB"
) -> float:
    """The sides take turns, each returning seconds. Prints the median rates, and returns their ratio."""
    our_seconds, peer_seconds = map(statistics.median, zip(*[(ours(), peer()) for _ in range(runs)], strict=True))
    RESULTS.append(result := Result(name, amount / our_seconds, amount / peer_seconds, unit))
    rates = f"ours {result.ours:11,.1f} {unit}/s   peer {result.peer:11,.1f} {unit}/s"
    print(f"  {name:16} {rates}   {peer_seconds / our_seconds:6.2f}x", flush=True)
    return peer_seconds / our_seconds


def conclude(ratios: list[float]) -> None:
    print(f"  geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x", flush=True)


def megabytes_of(path: Path) -> float:
    return path.stat().st_size / 1e6


def require_same_rows(ours: Path, peer: Path) -> None:
    """Both are Parquet. A race whose sides disagree is no race."""
    import pyarrow.parquet as pq

    theirs = pq.read_table(peer)
    mine = pq.read_table(ours).select(theirs.column_names).cast(theirs.schema)
    if not (mine.equals(theirs) or mine.sort_by(theirs.column_names[0]).equals(theirs.sort_by(theirs.column_names[0]))):
        sys.exit("the two sides' rows differ")
