"""Every feature through every interface, on three sizes of input: a look for slow corners."""

import argparse
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmark import harness
from benchmark.harness import COMMAND, race

_SMALL = 0.02  # megabytes
_JOB = "extract {plain.xml} --job job.toml"
_FIELD = "extract {plain.xml} --record product -o x.parquet --field"
# A name in braces is a file of the catalogue.
COMMANDS = {
    **{f"to {to}": f"{_JOB} -o x.{to}" for to in "parquet tsv csv jsonl wukong tsv.gz tsv.zst db".split()},
    "to zstd parquet": f"{_JOB} -o x.parquet --compression zstd",
    "to a folder": f"{_JOB} -o x/",
    "14 partitions": f"{_JOB} -o x/ --partition-by year(added)",
    "10,000 partitions": f"{_JOB} -o x/ --partition-by shop",
    **{
        f"from {kind}": f"extract {{plain.{kind}}} --job job.toml -o x.parquet"
        for kind in "gz bz2 xz zst zip tgz 7z db".split()
    },
    **{
        name: f"extract {{{name}.xml}} --job job.toml -o x.parquet --rejects rejects.jsonl"
        for name in "utf-16 cp1252 gb18030 entities broken mistyped".split()
    },
    "from members": "extract {members.zip} --job job.toml -o x.parquet",
    "patents": "extract {patents.xml} --job job.toml --dtd large.dtd -o x.parquet",
    "bad bytes": f"{_JOB} -o x.parquet --on-bad-bytes replace",
    "markers": "extract {columns.xml} --begin <product> --end </product> --field c1=c1 -o x.parquet",
    "short markers": "extract {plain.xml} --begin <tags> --end </tags> --field first=tag[1] -o x.parquet",
    "inference": "extract {plain.xml} -o x.parquet",
    "inference to jsonl": "extract {plain.xml} -o x.jsonl",
    "inference from gz": "extract {plain.gz} -o x.parquet",
    "normalize": "extract {plain.xml} --normalize -o x/",
    "500 columns": "extract {columns.xml} -o x.parquet",
    "500 columns to tsv": "extract {columns.xml} -o x.tsv",
    "inspect": "inspect {plain.xml}",
    "inspect --all": "inspect {plain.xml} --all",
    "where": f"{_JOB} -o x.parquet --where 'price > 5000'",
    "descendants": f"{_FIELD} tag=.//tag[1]",
    "markup": f"{_FIELD} all=.:xml",
    "xpath": f"{_FIELD} tags=count(tags/tag):int64",
    "split": "split {plain.xml} --record product -o x.txt",
    "load": "load {plain.xml} --record product --id @id --to x.db",
    "load members": "load {members.zip} --to x.db",
    "list": "list {plain.db}",
    "list --where": "list {plain.db} --where 'price > 5000'",
    "query": "query {plain.db} //name/text()",
    "reprocess python": "reprocess copy.db mark.py",
    "reprocess xslt": "reprocess copy.db mark.xsl",
    "sync to sqlite": "sync {plain.db} x.db",
    "sync to zip": "sync {plain.db} x.zip",
    "sync from zip": "sync {package.zip} x.db",
}
CALLS = {
    "read()": "read('{plain.xml}', job='job.toml')",
    "rows()": "rows('{plain.xml}', benchmark.catalog.Product, record='product')",
    "records()": "records('{plain.xml}', record='product')",
}
ON_SPARK = ["to a folder", "14 partitions", "from bz2", "from gz", "broken", "inference", "normalize", "xpath"]


def _commands() -> Iterator[tuple[str, list[str]]]:
    yield from ((name, [*COMMAND, *shlex.split(words)]) for name, words in COMMANDS.items())
    for name, call in CALLS.items():
        code = f"import recordreaders, benchmark.catalog\nfor _ in recordreaders.{call}: pass"
        yield name, [sys.executable, "-c", code]
    yield "mrjob map, reduce", [sys.executable, "-m", "benchmark.catalog", "-r", "local", "{plain.xml}"]


def _report(
    name: str, words: list[str], options: argparse.Namespace, run: Callable[[list[str], Path], harness.Usage]
) -> None:
    from benchmark.catalog import FILES, catalog

    if not re.search(options.only, name):
        return

    def usage(megabytes: float) -> harness.Usage:
        def place(found: re.Match[str]) -> str:
            return str(catalog(found[1], megabytes, options.seed))

        with harness.scratch() as folder:
            for file, content in FILES.items():
                (folder / file).write_text(content)
            if "copy.db" in words:
                shutil.copy(catalog("plain.db", megabytes, options.seed), folder / "copy.db")
            return run([re.sub(r"{([\w.-]+)}", place, word) for word in words], folder)

    large = options.megabytes or 30
    small, one, ten = (min(usage(size) for _ in range(options.runs)) for size in (_SMALL, large, 10 * large))
    figures = f"{small.seconds:7.2f} {large / one.seconds:7.0f} {10 * large / ten.seconds:7.0f}"
    print(f"  {name:20} {figures}" + f" {ten.cpu_seconds:7.1f} {ten.megabytes:7.0f}" * bool(ten.megabytes), flush=True)


@race
def wide(options: argparse.Namespace) -> None:
    """Whole processes: seconds for 20 KB; MB/s for 30 MB; MB/s, CPU seconds and peak MB for 300 MB."""
    for name, words in _commands():
        _report(name, words, options, lambda words, folder: harness.usage(words, cwd=folder))


@race
def wide_spark(options: argparse.Namespace) -> None:
    """As `wide`, on the Spark engine in local[2], with start-up left out."""
    from contextlib import chdir

    from benchmark.spark import local_session, seconds_of
    from recordreaders.cli.main import main

    def run(words: list[str], folder: Path) -> harness.Usage:
        def extract() -> None:
            if main([*words, "-o", "x/", "--engine", "spark", "--quiet"]):
                sys.exit(f"failed: {words}")

        with chdir(folder):
            return harness.Usage(seconds_of(extract), 0, 0)

    with local_session():
        for name in ON_SPARK:
            _report(name, shlex.split(COMMANDS[name]), options, run)
