"""The keyword arguments that the public functions share. They are the command line's options, spelled for Python."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypedDict

import msgspec

from recordreaders.engines.choice import open_engine
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.job import Job
from recordreaders.model.job_files import make_job
from recordreaders.model.sizes import parse_size
from recordreaders.model.structs import struct_fields
from recordreaders.pipelines.ledger import Policy
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.summary import Summary
from recordreaders.sinks.sql.addresses import is_database
from recordreaders.sources.inputs import Inputs, find_inputs
from recordreaders.sources.source import Input

Path = str | os.PathLike[str]


class JobOptions(TypedDict, total=False):
    """A job file, or the name of a shipped one, and what to change in it."""

    job: Path | Job | None
    record: str | None
    struct: type | None
    fields: Mapping[str, str | Mapping[str, Any]] | None
    where: str | None
    namespaces: Mapping[str, str] | None
    begin: str | None
    end: str | None
    pattern: str | None
    encoding: str | None
    dtd: Path | None
    on_bad_bytes: Literal["fail", "replace", "drop"] | None
    with_source: bool | None
    limits: Mapping[str, int | str] | None


class RunOptions(TypedDict, total=False):
    workers: int | None
    split_size: int | str | None
    engine: Any  # "local", "spark" or a SparkSession
    rejects: Path | None
    max_rejects: int | None
    limit: int | None
    on_progress: Callable[[Summary], None] | None


class Options(JobOptions, RunOptions, total=False):
    pass


def job_from(options: Mapping[str, Any]) -> Job:
    for key in options.keys() - Options.__optional_keys__:
        raise JobError(f"unknown argument {quoted(key)}", suggest(key, sorted(Options.__optional_keys__)))
    amendments = {key: options.get(key) for key in JobOptions.__optional_keys__ - {"job", "struct"}}
    if (struct := options.get("struct")) is None:
        return make_job(options.get("job"), **amendments)
    without_fields = msgspec.structs.replace(
        make_job(options.get("job"), namespaces=options.get("namespaces")), fields={}
    )
    return make_job(
        without_fields, **amendments | {"fields": struct_fields(struct) | dict(options.get("fields") or {})}
    )


@contextmanager
def setting_for(
    inputs: Inputs,
    job: Job,
    options: Mapping[str, Any],
    outputs: tuple[Path | None, ...] = (),
    found: Sequence[Input] | None = None,
) -> Iterator[Setting]:
    """The engine runs for as long as the block does. None of `outputs` may be an input."""
    for key in ("limit", "max_rejects"):
        if not isinstance(options.get(key) or 0, int) or (options.get(key) or 0) < 0:
            raise JobError(f"{key} cannot be {options[key]!r}", "Give a whole number from 0.")
    if options.get("max_rejects") is not None and options.get("rejects") is None:
        raise JobError("there is nowhere to put bad records", "Give --rejects FILE with --max-rejects.")
    split_size = None if options.get("split_size") is None else parse_size(options["split_size"])
    found = inputs_for(inputs, job) if found is None else found
    protect_inputs(found, (*outputs, options.get("rejects")))
    policy = Policy(
        options.get("rejects"), options.get("max_rejects"), options.get("limit"), options.get("on_progress")
    )
    with open_engine(options.get("engine"), options.get("workers")) as engine:
        yield Setting(found, engine, split_size, policy)


def each_input(inputs: Inputs) -> list[Any]:
    is_one = (
        isinstance(inputs, (str, bytes, os.PathLike)) or hasattr(inputs, "read") or not isinstance(inputs, Iterable)
    )
    return [inputs] if is_one else list(inputs)  # type: ignore[arg-type]


def inputs_for(inputs: Inputs, job: Job) -> list[Input]:
    """As `find_inputs`, and also stores, and the folders that a job takes for records."""
    found: list[Input] = []
    for one in each_input(inputs):
        name = os.fspath(one) if isinstance(one, (str, os.PathLike)) else ""
        if job.folder:
            from recordreaders.sources.folders import FolderTree

            found += map(FolderTree.at, [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name])
        elif is_database(name):
            from recordreaders.stores.as_input import StoreInput

            found.append(StoreInput(name))
        else:
            found += find_inputs([one], job)
    return found or find_inputs([], job)


def protect_inputs(inputs: Sequence[Input], outputs: tuple[Path | None, ...]) -> None:
    for output in filter(os.path.isfile, filter(None, outputs)):
        sizes = (None, os.path.getsize(output))  # which spares asking about each of a million files
        names = (one.name for one in inputs if one.size in sizes)
        if any(os.path.isfile(name) and os.path.samefile(name, output) for name in names):
            raise JobError(f"{os.fspath(output)} is an input, and would be overwritten", "Name another output.")
