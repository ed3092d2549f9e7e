"""Loading documents into a store."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal, Unpack, cast

import msgspec

from recordreaders.api.options import Options, Path, each_input, inputs_for, job_from, setting_for
from recordreaders.engines.choice import open_engine
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.job import Job
from recordreaders.model.job_files import make_job
from recordreaders.model.properties import is_properties, read_properties
from recordreaders.model.sizes import parse_size
from recordreaders.pipelines.loading import load as pipeline
from recordreaders.pipelines.loading.attempt import Pace
from recordreaders.pipelines.loading.load import LoadSummary
from recordreaders.pipelines.loading.records import fields_for, with_deletions
from recordreaders.pipelines.loading.settings import AUTO, FILENAME, LoadSettings
from recordreaders.pipelines.reading import Setting
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.sources.inputs import Inputs, find_inputs
from recordreaders.sources.source import Input
from recordreaders.stores.files import is_files
from recordreaders.stores.opening import open_database

DEFAULT_STORE = "documents.db"
_PACE = ("connections", "records_per_second", "bytes_per_second")
_RECORDS_SURVEYED = 100


class LoadOptions(Options, total=False):
    id: str | Sequence[str] | None
    keep: str | Sequence[str] | None
    delete_record: str | None
    default_namespace: str | None
    uri_prefix: str | None
    uri_suffix: str | None
    basename: bool | None
    strip_id: str | None
    normalize_paths: bool | None
    escape_ids: bool | None
    format: Literal["xml", "text", "binary"] | None
    collections: str | Sequence[str] | None
    batch_collection: bool | None
    file_collection: bool | None
    permissions: Sequence[tuple[str, str]] | None
    quality: int | None
    language: str | None
    on_existing: Literal["replace", "skip", "error", "skip-until-miss"] | None
    on_duplicate: Literal["error", "first", "last"] | None
    start_id: str | None
    delete_missing: bool | None
    max_file_size: int | str | None
    connections: int | None
    records_per_second: float | None
    bytes_per_second: float | str | None


def load(
    inputs: Inputs = (),
    to: Path | None = None,
    *,
    properties: Mapping[str, str] | None = None,
    **options: Unpack[LoadOptions],
) -> LoadSummary:
    """Make a document of each record, or of each file.

    Inputs that end in .properties are RecordLoader's settings. `properties` beats those, and options beat both.
    """
    named, given, notes = _with_properties(each_input(inputs), to, properties or {}, options)
    store_name = os.fspath(given.pop("to", DEFAULT_STORE))
    pace = _pace(given)
    own = {key: given.pop(key) for key in LoadSettings.__struct_fields__ if key in given}
    job = job_from(given)
    settings = _settings(own, job, named)
    _check(settings, job, pace, given, store_name)
    job = _reading_job(job, settings)
    with ExitStack() as stack:
        found = _inputs(named, job, settings, notes)
        if len(found) == 1 and settings.takes_whole_files and settings.format == "xml" and "id" not in own:
            notes.append("a file is one document; --record or --id makes one of each record in it")
        is_jdbc = store_name.startswith("jdbc:")
        database = store_name
        if is_files(store_name):
            from recordreaders.api.sync import through_database

            database = stack.enter_context(through_database(store_name))
        store = None if is_jdbc else stack.enter_context(open_database(database, may_create=True))
        setting = stack.enter_context(setting_for(named, job, given, (store_name,), found))
        if not job.record:
            job, setting = _with_record(job, setting, stack)
            notes.append(f"the record was found to be {job.record}; --record chooses another")
        job = with_deletions(job, settings)
        stack.callback(setting.engine.settle)
        if not setting.engine.shares_memory:
            cap = pace.connections or min(setting.engine.workers, 8)
            writing_engine = stack.enter_context(open_engine(cast(Any, setting.engine).session, cap))
            pace = pace._replace(connections=cap, writing_engine=writing_engine)
        if store:
            summary = pipeline.load(job, settings, setting, pace, store)
        else:
            from recordreaders.engines.spark.jdbc.load import load as load_through_jdbc

            summary = load_through_jdbc(job, settings, setting, store_name, pace.connections)
    summary.output, summary.notes = without_password(store_name), notes + summary.notes
    return summary


def _with_properties(
    named: list[Any], to: Path | None, properties: Mapping[str, str], options: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any], list[str]]:
    for key in options.keys() - LoadOptions.__optional_keys__:
        raise JobError(f"unknown argument {quoted(key)}", suggest(key, sorted(LoadOptions.__optional_keys__)))
    files = [one for one in named if is_properties(one)]
    given = {key: value for key, value in {**options, "to": to}.items() if value not in (None, [], (), {})}
    if not (files or properties):
        return named, given, []
    from recordreaders.model.recordloader import load_arguments

    arguments, notes = load_arguments(read_properties(files, [f"{key}={value}" for key, value in properties.items()]))
    if (level := arguments.pop("log_level", None)) and (
        log := logging.getLogger("recordreaders")
    ).level == logging.INFO:
        log.setLevel(level.upper())
    if "rejects" in arguments and "rejects" not in given:
        notes.append(f"with FATAL_ERRORS=false, bad records go to {arguments['rejects']}")
    given["namespaces"] = arguments.get("namespaces", {}) | dict(given.get("namespaces", {}))
    named = [one for one in named if one not in files] + ([arguments.pop("inputs")] if "inputs" in arguments else [])
    return named or ["-"], arguments | given, notes


def _pace(given: dict[str, Any]) -> Pace:
    if isinstance(given.get("bytes_per_second"), str):
        given["bytes_per_second"] = parse_size(given["bytes_per_second"])
    for key in _PACE:
        if not isinstance(value := given.get(key, 1), int if key == "connections" else (int, float)) or value <= 0:
            raise JobError(f"{key} cannot be {value!r}", "Give a number above 0.")
    return Pace(*(given.pop(key, None) for key in _PACE))


def _settings(own: dict[str, Any], job: Job, named: list[Any]) -> LoadSettings:
    own |= {key: [own[key]] for key in ("id", "keep", "collections") if isinstance(own.get(key), str)}
    if isinstance(own.get("max_file_size"), str):
        own["max_file_size"] = parse_size(own["max_file_size"])
    has_no_name = named == ["-"] and own.get("format", "xml") == "xml"
    has_records = job.record or job.begin or job.folder
    if ("id" not in own and has_records) or (has_no_name and list(own.get("id", [FILENAME])) == [FILENAME]):
        own["id"] = [AUTO]
    try:
        settings = msgspec.convert(own, LoadSettings)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace("`", "").partition(" - at $.")
        raise JobError(f"{key}: {problem}", "Correct its value.") from None
    settings.check()
    return settings


def _check(settings: LoadSettings, job: Job, pace: Pace, given: Mapping[str, Any], store_name: str) -> None:
    if job.tables or given.keys() & {"fields", "struct", "limit", "with_source"}:
        raise JobError("a load takes every record whole", "Give a record, and no tables, fields or limit.")
    if given.get("engine", "local") == "local":
        if store_name.startswith("jdbc:"):
            raise JobError("JDBC needs Spark", "Add --engine spark, or load into x.db or postgresql://...")
    elif "://" not in store_name and not store_name.startswith("jdbc:"):
        raise JobError(
            "a cluster cannot load into SQLite, a package or a folder", "Load --to postgresql://... or jdbc:..."
        )
    elif pace.records_per_second or pace.bytes_per_second or settings.on_existing == "skip-until-miss":
        raise JobError(
            "a cluster cannot keep to a rate, or skip until a miss", "Use --connections, or the local engine."
        )


def _reading_job(job: Job, settings: LoadSettings) -> Job:
    job = msgspec.structs.replace(job.by_table()[""], fields={}, with_source=False)
    record = "/*" if settings.takes_whole_files else job.record
    pattern = job.pattern or (None if settings.format == "xml" else "*")
    return make_job(job, record=record, pattern=pattern, fields=fields_for(settings))


def _inputs(named: list[Any], job: Job, settings: LoadSettings, notes: list[str]) -> list[Input]:
    if settings.format == "xml":
        found = inputs_for(named, job)
    else:
        from recordreaders.sources.verbatim import VerbatimInput

        files = find_inputs(named, job, takes_empty=True)
        found = [cast(Input, VerbatimInput(one, settings.format == "text")) for one in files]
    if most := settings.max_file_size:
        small = [one for one in found if (one.size or 0) <= most or one.name.lower().endswith((".zip", ".gz"))]
        if not small:
            raise JobError(f"every input is larger than {most:,} bytes", "Raise the limit on the size of files.")
        if len(small) < len(found):
            notes.append(f"{len(found) - len(small):,} files were passed over for their size")
        return small
    return found


def _with_record(job: Job, setting: Setting, stack: ExitStack) -> tuple[Job, Setting]:
    """By the head of the input, so that a load can start at once."""
    from recordreaders.pipelines.completion import rereadable, survey

    setting = stack.enter_context(rereadable(setting))
    with open_engine("local", 1) as engine:
        return survey(job, replace(setting, engine=engine), _RECORDS_SURVEYED).job, setting
