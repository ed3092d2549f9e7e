"""Applying a module to documents.

What needs Arrow is imported late, because a run in place that returns nothing does without it.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import replace
from typing import Any, TextIO

from recordreaders.api.reprocess_options import Options, Path, checked_options
from recordreaders.engines.choice import open_engine
from recordreaders.engines.local import usable_cores
from recordreaders.engines.processes import ProcessEngine
from recordreaders.modules.functions import inheritable
from recordreaders.modules.module import Named, Role, find_module
from recordreaders.pipelines.choosing import take_choice
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing import elsewhere
from recordreaders.pipelines.reprocessing.batches import Application
from recordreaders.pipelines.reprocessing.dry_run import show_differences
from recordreaders.pipelines.reprocessing.in_place import Run
from recordreaders.pipelines.reprocessing.settings import Settings
from recordreaders.pipelines.reprocessing.tally import ReprocessSummary, Tally
from recordreaders.sinks.sql.addresses import is_postgres, without_password
from recordreaders.stores.opening import database_class, open_database

_STEPS: dict[str, Role] = {"init": "before", "before": "before", "after": "after"}


def reprocess(store: Path, module: Named, **keywords: Any) -> ReprocessSummary:
    """Apply a function, or a file of Python, XSLT or XQuery, to each chosen document.

    In a database, the documents are changed in place, exactly once. Those of a package, a folder, a dump or a JDBC
    table go `to` another place. The keywords are the command's options, spelled for Python.
    """
    options = checked_options(store, keywords)
    with ExitStack() as stack:
        # Closed after the workers have ended: SQLite folds its log into its file when the last connection closes.
        stores = stack.enter_context(ExitStack())
        settings = _settings(module, options, stack)
        engine = _open_engine(options, stack)
        if options.rate and not options.dry_run:
            settings = settings.paced(engine.workers / options.rate)
        settings.check_modules(options.parameters)
        tally = Tally(settings.application.source, options.rejects, options.max_rejects, options.on_progress)
        stack.callback(tally.close)
        delivery = _Delivery(options, tally, engine, sys.stdout)
        stack.enter_context(redirect_stdout(sys.stderr))  # what modules print must not mix with rows
        if options.is_in_place:
            database = stores.enter_context(open_database(options.source))
            Run(database, settings, engine, tally, delivery).run(options.again, options.restart)
        else:
            delivery.check()
            _run_elsewhere(options, settings, engine, tally)
            delivery.publish(None, lambda _: None)
        return tally.finish()


def _settings(named: Named, options: Options, stack: ExitStack) -> Settings:
    module = find_module(named, "process", options.parameters_for("process"))
    choice = take_choice(dict(options.of_choice), options.parameters_for("select"))
    steps = {
        step: find_module(getattr(options, step), role, options.parameters_for(step))
        for step, role in _STEPS.items()
        if getattr(options, step)
    }
    application = Application(
        stack.enter_context(inheritable(module)) if options.engine == "local" else module,
        without_password(options.source),
        options.reach,
        choice.condition,
        has_rejects=bool(options.rejects),
        takes_any_uri=module.language == "xquery" and choice.names_uris,
    )
    return Settings(application, choice, steps, options.batch_size, options.least_for_steps)


def _open_engine(options: Options, stack: ExitStack) -> Engine:
    if options.engine != "local" or options.dry_run or (options.workers or usable_cores()) == 1:
        return stack.enter_context(open_engine(options.engine, options.workers))
    if is_postgres(options.source):
        database_class(options.source)  # before the fork, so that each worker need not import it
    return stack.enter_context(closing(ProcessEngine(options.workers)))


def _run_elsewhere(options: Options, settings: Settings, engine: Engine, tally: Tally) -> None:
    from recordreaders.api.reprocess_places import open_source, open_target

    with open_source(options, settings.choice, engine, tally) as (source, columns):
        if options.dry_run:
            show_differences(source, settings, tally, options.dry_run)
            return
        application = replace(settings.application, keeps_unchanged=options.keep_unchanged)
        with open_target(options, columns, engine) as target:
            run = elsewhere.Run(source, replace(settings, application=application), tally, target.write)
            run.run(engine, is_cluster=options.engine != "local")
    if options.to and not options.keep_unchanged and tally.summary.skipped:
        tally.summary.notes.append("only changed documents went to the target; --keep-unchanged copies the rest too")


class _Delivery:
    """Of the values and rows that modules return. Those of a dry run go to stdout."""

    def __init__(self, options: Options, tally: Tally, engine: Engine, stdout: TextIO) -> None:
        self._options = replace(options, output=None, of_output={}) if options.dry_run else options
        self._tally, self._engine, self._stdout = tally, engine, stdout

    def check(self) -> None:
        if self._options.output or self._options.of_output.get("format"):
            from recordreaders.api.reprocess_rows import check_output

            check_output(self._options)

    def publish(self, earlier: str | None, note: Callable[[str | None], object]) -> None:
        if self._options.output or self._tally.has_rows:
            from recordreaders.api.reprocess_rows import publish_rows

            with redirect_stdout(self._stdout):
                publish_rows(self._options, self._tally, self._engine, earlier, note)
