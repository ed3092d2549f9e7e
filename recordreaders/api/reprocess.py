"""Applying a module to documents."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass, field, fields, replace
from typing import Any

from recordreaders.engines.choice import open_engine
from recordreaders.engines.local import usable_cores
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.modules.functions import inheritable
from recordreaders.modules.module import Module, Named, Role, find_module
from recordreaders.pipelines.choosing import ChoiceOptions, take_choice
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing import elsewhere
from recordreaders.pipelines.reprocessing.batches import Application
from recordreaders.pipelines.reprocessing.in_place import Run
from recordreaders.pipelines.reprocessing.settings import SUPPLIED, Settings
from recordreaders.pipelines.reprocessing.tally import ReprocessSummary, Tally
from recordreaders.pipelines.summary import Summary
from recordreaders.sinks.sql.addresses import is_database, without_password
from recordreaders.stores.files import is_files
from recordreaders.stores.opening import open_database, open_store
from recordreaders.stores.store import Store

Path = str | os.PathLike[str]
_STEPS: dict[str, Role] = {"init": "before", "before": "before", "after": "after"}
_OF_OUTPUT = "format compression escape null header partition_by table key timezone overwrite append".split()
_OF_OUTPUT += ["overwrite_partitions"]
_OF_DUMPS = "job record begin end pattern encoding dtd on_bad_bytes limits split_size".split()


@dataclass
class _Options:
    parameters: Mapping[str, Any] = field(default_factory=dict)
    own_parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by "process", "select" or step
    init: Named | None = None
    before: Named | None = None
    after: Named | None = None
    least_for_steps: int = 0
    again: bool = False
    restart: bool = False
    dry_run: int = 0  # how many documents' differences to show; True is five
    read_only: bool = False
    to: Path | None = None
    to_table: str = "documents"
    keep_unchanged: bool = False
    source_table: str = "documents"
    id: str | None = None
    column: str = "content"
    output: Path | None = None
    top: str | None = None
    bottom: str | None = None
    rate: float | None = None
    batch_size: int = 500
    workers: int | None = None
    engine: Any = "local"
    rejects: Path | None = None
    max_rejects: int | None = None
    on_progress: Callable[[Summary], None] | None = None


def reprocess(store: Path, module: Named, **options: Any) -> ReprocessSummary:
    """Apply a function, or a file of Python, XSLT or XQuery, to each chosen document.

    In a database, the documents are changed in place, exactly once. Those of a package, a folder, a dump or a JDBC
    table go `to` another place. The options are the command's, spelled for Python.
    """
    own = [one.name for one in fields(_Options)]
    known = [*own, *_OF_OUTPUT, *_OF_DUMPS, *ChoiceOptions.__optional_keys__]
    for key in options.keys() - known:
        raise JobError(f"unknown argument {quoted(key)}", suggest(key, known))
    options = {key: value for key, value in options.items() if value is not None}
    given, source = _Options(**{key: options[key] for key in own if key in options}), _address(store)
    in_place = is_database(source) and not (given.to or given.read_only or given.dry_run)
    _check(source, given, options)
    with ExitStack() as stack:
        settings = _settings(source, module, given, dict(options), stack)
        engine = _open_engine(given, stack)
        settings = _paced(settings, given, engine)
        _check_modules(settings, given)
        tally = Tally(settings.application.source, given.rejects, given.max_rejects, given.on_progress)
        stack.callback(tally.close)
        deliver = _Delivery(given, options, tally, engine)
        stack.enter_context(redirect_stdout(sys.stderr))  # what modules print must not mix with rows
        if in_place:
            database = stack.enter_context(open_database(source))
            Run(database, settings, engine, tally).run(given.again, given.restart, deliver, deliver.require_absent)
        else:
            deliver.require_absent()
            _run_elsewhere(source, settings, given, options, engine, tally, stack)
            deliver(None, lambda _: None)
        return tally.finish()


def _address(path: Path) -> str:
    """A Path cannot keep a slash at its end."""
    return os.fspath(path) + "/" * (isinstance(path, os.PathLike) and os.path.isdir(path))


def _check(source: str, given: _Options, options: Mapping[str, Any]) -> None:
    for key in ("rate", "batch_size", "workers"):
        if key in options and not (isinstance(options[key], (int, float)) and options[key] > 0):
            raise JobError(f"{key} cannot be {options[key]!r}", "Give a number above 0.")
    if given.max_rejects is not None and not given.rejects:
        raise JobError("there is nowhere to put documents that fail", "Give --rejects FILE with --max-rejects.")
    if given.keep_unchanged and not given.to:
        raise JobError("--keep-unchanged copies documents, and there is no target", "Give --to.")
    if source.lower().startswith(("xcc://", "xccs://")):
        open_database(source)  # which explains the way through packages
    places = [source, *(os.fspath(one) for one in (given.to, given.output) if one)]
    if any(place.startswith("jdbc:") for place in places) and given.engine == "local":
        given.engine = "spark"
    if given.engine != "local" and is_database(source) and "://" not in source:
        raise JobError("a cluster cannot share a SQLite file", "Use postgresql://..., or the local engine.")
    if source.startswith("jdbc:") and (source, given.source_table) == (given.to, given.to_table):
        raise JobError("a JDBC table cannot be changed in place exactly once", "Name another with --to-table.")
    read = [one for one in (source, options.get("uris")) if isinstance(one, (str, os.PathLike)) and os.path.exists(one)]
    for written in (given.to, given.rejects, None if is_database(source) and given.output == source else given.output):
        if written and os.path.exists(written) and any(os.path.samefile(written, one) for one in read):
            raise JobError(f"{os.fspath(written)} is an input, and would be overwritten", "Name another.")
    if given.to == source and not source.startswith("jdbc:"):
        raise JobError("the target is the source", "Leave --to out, to change the documents in place.")


def _settings(source: str, named: Named, given: _Options, options: dict[str, Any], stack: ExitStack) -> Settings:
    def parameters(which: str) -> dict[str, Any]:
        return {**given.parameters, **given.own_parameters.get(which, {})}

    module = find_module(named, "process", parameters("process"))
    choice = take_choice(options, parameters("select"))
    steps = {
        name: find_module(getattr(given, name), role, parameters(name))
        for name, role in _STEPS.items()
        if getattr(given, name)
    }
    application = Application(
        stack.enter_context(inheritable(module)) if given.engine == "local" else module,
        without_password(source),
        choice.condition,
        bool(given.rejects),
        module.language == "xquery" and choice.names_uris,
        may_write="any"
        if given.dry_run
        else "own"
        if given.to
        else "any"
        if is_database(source) and not given.read_only
        else "none",
    )
    return Settings(application, choice, steps, int(given.batch_size), given.least_for_steps)


def _paced(settings: Settings, given: _Options, engine: Engine) -> Settings:
    if not given.rate or given.dry_run:
        return settings
    each = engine.workers / given.rate
    batch_size = max(1, min(settings.batch_size, int(0.25 / each)))
    return replace(settings, application=replace(settings.application, seconds_each=each), batch_size=batch_size)


def _open_engine(given: _Options, stack: ExitStack) -> Engine:
    if given.engine != "local" or given.dry_run or (given.workers or usable_cores()) == 1:
        return stack.enter_context(open_engine(given.engine, given.workers))
    from recordreaders.engines.processes import ProcessEngine

    return stack.enter_context(closing(ProcessEngine(given.workers)))


def _check_modules(settings: Settings, given: _Options) -> None:
    """Before any document is touched."""
    modules: list[Module] = settings.modules
    for module in modules:
        is_told_later = settings.choice.selector and module is not settings.choice.selector
        module.check(module.compiled().required if is_told_later else SUPPLIED)
    if not any(module.compiled().takes_any for module in modules):
        declared = {name for module in modules for name in module.compiled().declared}
        for name in given.parameters.keys() - declared:
            raise JobError(
                f"no module takes the parameter {quoted(name)}",
                suggest(name, declared) if declared else "Leave it out.",
            )


class _Delivery:
    """Of rows. Arrow is imported only for a run that has any."""

    def __init__(self, given: _Options, options: Mapping[str, Any], tally: Tally, engine: Engine) -> None:
        self._given, self._tally, self._engine, self._stdout = given, tally, engine, sys.stdout
        self._options = {} if given.dry_run else {key: options[key] for key in _OF_OUTPUT if key in options}
        self._target = None if given.dry_run else given.output
        if self._target or self._options.get("format"):
            from recordreaders.api.reprocess_ends import check_output

            check_output(self._output())

    def _output(self) -> Any:
        from recordreaders.api.output_options import take_output

        return take_output(self._target, dict(self._options))

    def require_absent(self) -> None:
        if self._target:
            from recordreaders.api.reprocess_ends import require_absent

            require_absent(self._output())

    def __call__(self, earlier: str | None, note: Callable[[str | None], object]) -> None:
        if self._target or self._tally.has_rows:
            from recordreaders.api.reprocess_ends import deliver

            with redirect_stdout(self._stdout):
                deliver(self._tally, self._output(), (self._given.top, self._given.bottom), self._engine, earlier, note)


def _run_elsewhere(
    source: str,
    settings: Settings,
    given: _Options,
    options: Mapping[str, Any],
    engine: Engine,
    tally: Tally,
    stack: ExitStack,
) -> None:
    import pyarrow as pa

    from recordreaders.api import reprocess_ends as ends
    from recordreaders.pipelines.reprocessing.targets import Target

    choice, columns = settings.choice, pa.schema([("uri", pa.string()), (given.column, pa.string())])
    store: Store | None = None
    items: Iterator[tuple[Any, int]]
    if is_database(source) or (is_files(source) and not (options.get("record") or options.get("job"))):
        store = stack.enter_context(open_store(source))
        items = ((uri, entry.size if entry else 0) for uri, entry in choice.candidates(store))
    else:
        if choice.selector:
            raise JobError("a selector needs a store to select from", "Use --where or --uris.")
        if source.startswith("jdbc:"):
            from recordreaders.engines.spark.jdbc.documents import DocumentTable

            connection, key = ends.connect_jdbc(engine, source, stack), given.id or "uri"
            table = DocumentTable(connection, given.source_table, key, given.column)
            documents, columns = table.documents(), columns.set(0, pa.field(key, table.key_type))
        else:
            of_dump = {key: options[key] for key in (*_OF_DUMPS, "namespaces") if key in options}
            documents = ends.dump_documents(source, given.id, of_dump, tally, bool(given.rejects))
        stack.callback(getattr(documents, "close"))  # noqa: B009
        items = ((one, len(one.content)) for one in documents if choice.takes(one.uri, one.metadata.collections))
    if given.dry_run:
        elsewhere.dry_run(items, store, settings, tally, 5 if given.dry_run is True else given.dry_run)
        return
    target, overwrite = Target(), bool(options.get("overwrite"))
    if given.to:
        target = ends.open_target(_address(given.to), given.to_table, columns, overwrite, engine, stack)
    with closing(target):
        elsewhere.run(items, store, settings, engine, tally, target.write, given.keep_unchanged)
        target.commit()
    if given.to and not given.keep_unchanged and tally.summary.skipped:
        tally.summary.notes.append("only changed documents went to the target; --keep-unchanged copies the rest too")
