"""Joins the rows of a reprocess run to their output."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from recordreaders.api.output_options import take_output
from recordreaders.api.reprocess_options import Options, is_jdbc
from recordreaders.api.reprocess_places import connect_jdbc
from recordreaders.errors import Error, JobError
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing.rows import LINES, wants_lines
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.schema.tables import Layout
from recordreaders.sinks.outputs import Output, open_sink
from recordreaders.sinks.sink import Sink


def check_output(options: Options) -> None:
    """What can be known before any document is touched."""
    output = _output(options)
    if not is_jdbc(output.target):
        (replace(output, format="tsv") if wants_lines(output) else output).resolved_format()
    if output.format == LINES and (output.is_folder or output.is_database):
        raise JobError("lines go to one file", "Leave --format out.")
    output.require_absent()


def publish_rows(
    options: Options, tally: Tally, engine: Engine, earlier: str | None, note: Callable[[str | None], object]
) -> None:
    """`earlier` is an output that a killed attempt was about to publish, and may have. `note` records the next."""
    output = _output(options)
    shown = output.shown
    if earlier and earlier == shown and not output.key:
        if output.mode == "append":
            problem = f"an earlier attempt was stopped while it appended its rows to {shown}, and may have done so"
            raise JobError(problem, "Look whether they are there, and finish the run with another output.")
        output = replace(output, mode="overwrite") if output.mode == "create" else output
    with ExitStack() as stack:
        try:
            opener = partial(_open_sink, engine, stack)
            tally.rows.deliver(output, (options.top, options.bottom), opener, lambda: note(shown))
        except Error:
            note(earlier)
            raise
    tally.summary.output = shown


def _output(options: Options) -> Output:
    return take_output(options.output, dict(options.of_output))


def _open_sink(engine: Engine, stack: ExitStack, output: Output, layout: Layout) -> Sink:
    if not is_jdbc(output.target):
        return open_sink(output, layout, None)
    from recordreaders.engines.spark.jdbc.documents import JdbcSink

    return JdbcSink(stack.enter_context(connect_jdbc(engine, str(output.target))), output, *layout.schemas.values())
