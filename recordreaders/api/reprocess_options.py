"""The arguments of `reprocess`, sorted and checked."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.modules.module import Named
from recordreaders.pipelines.choosing import ChoiceOptions
from recordreaders.pipelines.reprocessing.batches import Reach
from recordreaders.pipelines.summary import Summary
from recordreaders.sinks.sql.addresses import is_database, is_postgres, without_password
from recordreaders.stores.files import is_files
from recordreaders.stores.opening import database_class

Path = str | os.PathLike[str]
_GROUPS = {
    "of_choice": sorted(ChoiceOptions.__optional_keys__),
    "of_dump": "job record begin end pattern encoding dtd on_bad_bytes limits namespaces split_size".split(),
    "of_output": """format compression escape null header partition_by table key timezone
        overwrite append overwrite_partitions""".split(),
}
_SHOWN_BY_DEFAULT = 5


@dataclass
class Options:
    source: str
    of_choice: dict[str, Any]
    of_dump: dict[str, Any]
    of_output: dict[str, Any]

    parameters: Mapping[str, Any] = field(default_factory=dict)
    own_parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by "process", "select" or step
    init: Named | None = None
    before: Named | None = None
    after: Named | None = None
    least_for_steps: int = 0

    again: bool = False
    restart: bool = False
    dry_run: int = 0  # how many documents' differences to show
    read_only: bool = False

    id: str | None = None
    source_table: str = "documents"
    column: str = "content"
    to: str | None = None
    to_table: str = "documents"
    keep_unchanged: bool = False

    output: str | None = None
    top: str | None = None  # a first line for a file of values
    bottom: str | None = None

    rate: float | None = None
    batch_size: int = 500
    workers: int | None = None
    engine: Any = "local"
    rejects: Path | None = None
    max_rejects: int | None = None
    on_progress: Callable[[Summary], None] | None = None

    @property
    def is_in_place(self) -> bool:
        return is_database(self.source) and not (self.to or self.read_only or self.dry_run)

    @property
    def source_is_store(self) -> bool:
        """A zip or a folder holds dumps, if their records are named."""
        names_records = self.id or self.of_dump.keys() & {"job", "record", "begin"}
        return is_database(self.source) or (is_files(self.source) and not names_records)

    @property
    def reach(self) -> Reach:
        if self.read_only:
            return "none"
        return "own" if self.to else "any" if self.is_in_place or self.dry_run else "none"

    def parameters_for(self, module: str) -> dict[str, Any]:
        return {**self.parameters, **self.own_parameters.get(module, {})}


def checked_options(store: Path, keywords: Mapping[str, Any]) -> Options:
    own = {one.name for one in fields(Options)} - {"source", *_GROUPS}
    known = own.union(*_GROUPS.values())
    for key in keywords.keys() - known:
        raise JobError(f"unknown argument {quoted(key)}", suggest(key, sorted(known)))
    given = {key: value for key, value in keywords.items() if value is not None}
    given |= {key: _address(given[key]) for key in ("to", "output") if key in given}
    groups: dict[str, Any] = {
        group: {key: given[key] for key in keys if key in given} for group, keys in _GROUPS.items()
    }
    options = Options(_address(store), **groups, **{key: given[key] for key in own & given.keys()})
    if options.dry_run is True:
        options.dry_run = _SHOWN_BY_DEFAULT
    if options.engine == "local" and any(map(is_jdbc, (options.source, options.to, options.output))):
        options.engine = "spark"
    _check_values(options)
    _check_source(options)
    _check_that_inputs_are_safe(options)
    return options


def is_jdbc(address: str | None) -> bool:
    return (address or "").startswith("jdbc:")


def _address(path: Path) -> str:
    """A Path cannot keep a slash at its end."""
    return os.fspath(path) + "/" * (isinstance(path, os.PathLike) and os.path.isdir(path))


def _check_values(options: Options) -> None:
    for key, kinds in {"rate": (int, float), "batch_size": (int,), "workers": (int,)}.items():
        if (value := getattr(options, key)) is not None and not (isinstance(value, kinds) and value > 0):
            raise JobError(f"{key} cannot be {value!r}", f"Give a {'number' if key == 'rate' else 'count'} above 0.")
    if options.max_rejects is not None and not options.rejects:
        raise JobError("there is nowhere to put documents that fail", "Give --rejects FILE with --max-rejects.")
    if options.keep_unchanged and not options.to:
        raise JobError("--keep-unchanged copies documents, and there is no target", "Give --to.")
    if options.read_only and options.to:
        raise JobError("--read-only allows no change, so nothing could go --to a target", "Leave --read-only out.")


def _check_source(options: Options) -> None:
    source = options.source
    if source.lower().startswith(("xcc://", "xccs://")):
        database_class(source)  # which explains the way through packages
    if options.engine != "local" and is_database(source) and not is_postgres(source):
        raise JobError("a cluster cannot share a SQLite file", "Use postgresql://..., or the local engine.")
    if is_database(source) and (options.id or options.of_dump.keys() & {"job", "record", "begin"}):
        raise JobError("a store's documents are taken whole", "Leave --record, --id and --job out.")
    if "selector" in options.of_choice and not options.source_is_store:
        raise JobError("a selector needs a store to select from", "Use --where or --uris.")


def _check_that_inputs_are_safe(options: Options) -> None:
    source = options.source
    if options.to == source and not is_jdbc(source):
        remedy = "Leave --to out, to change the documents in place." if is_database(source) else "Name another."
        raise JobError("the target is the source", remedy)
    if options.to == source and options.to_table == options.source_table:
        raise JobError("a JDBC table cannot be changed in place exactly once", "Name another with --to-table.")
    output = None if is_database(options.output or "") else options.output  # rows may have a table beside a store's
    if output and options.to and os.path.abspath(output) == os.path.abspath(options.to) and not is_jdbc(output):
        raise JobError(f"{without_password(output)} cannot take both documents and rows", "Name another output.")
    inputs = [source, options.of_choice.get("uris")]
    files = [one for one in inputs if isinstance(one, (str, os.PathLike)) and os.path.exists(one)]
    for written in (options.to, options.rejects, output):
        if written and os.path.exists(written) and any(os.path.samefile(written, one) for one in files):
            raise JobError(f"{os.fspath(written)} is an input, and would be overwritten", "Name another.")
