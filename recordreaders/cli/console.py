"""Progress, the summary and errors: on stderr, in the log and in the report."""

import argparse
import dataclasses
import json
import logging
import os
import sys
import time
from typing import TYPE_CHECKING, Any

from recordreaders.errors import JobError, StorageError, quoted
from recordreaders.model.sizes import show_size

if TYPE_CHECKING:
    from recordreaders.pipelines.summary import Summary

log = logging.getLogger("recordreaders")
_SECONDS_BETWEEN_LINES = 10
_MOST_NAMED = 10


def add_console_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("messages")
    group.add_argument("--report", metavar="FILE", help="write the summary there, as JSON")
    group.add_argument("--log", metavar="FILE", help="add the messages to this file too, with their times")
    levels = ["debug", "info", "warning", "error"]
    group.add_argument("--log-level", type=str.lower, choices=levels, default="info", help="default: info")
    group.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")


class Console:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._stage = arguments, ""
        self._bar: Any = None
        self._started = self._last_line = time.monotonic()
        self._handlers: list[logging.Handler] = [logging.StreamHandler(sys.stderr)]
        self._handlers[0].setLevel(logging.ERROR if arguments.quiet else logging.NOTSET)
        log.addHandler(self._handlers[0])
        log.setLevel(arguments.log_level.upper())
        # A bar would garble rows that go to the same terminal.
        shares_terminal = sys.stdout.isatty() and getattr(arguments, "output", "") is None
        self._shows_bar = sys.stderr.isatty() and not (arguments.quiet or shares_terminal)

    def open(self) -> None:
        inputs = [name for name in getattr(self._arguments, "inputs", []) if os.path.isfile(name)]
        for path in filter(None, (self._arguments.log, self._arguments.report)):
            if os.path.isfile(path) and any(os.path.samefile(path, name) for name in inputs):
                raise JobError(f"{path} is an input, and would be overwritten", "Name another file.")
            if not os.access(os.path.dirname(path) or ".", os.W_OK) or os.path.isdir(path):
                raise StorageError(f"{path} cannot be written", "Check the path and its permissions.")
        if self._arguments.log:
            self._handlers.append(logging.FileHandler(self._arguments.log, encoding="utf-8", errors="backslashreplace"))
            self._handlers[1].setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
            log.addHandler(self._handlers[1])

    def progress(self, summary: "Summary") -> None:
        if self._shows_bar:
            self._draw(summary)
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            total = f" of {show_size(summary.total_bytes)}" if summary.total_bytes else ""
            log.info(f"{summary.stage}: {show_size(summary.bytes)}{total}, {summary.seen:,} records, {_rate(summary)}")

    def _draw(self, summary: "Summary") -> None:
        if summary.stage != self._stage:
            from tqdm import tqdm

            self._end_bar()
            self._stage = summary.stage
            self._bar = tqdm(
                desc=summary.stage,
                total=summary.total_bytes,
                unit="B",
                unit_scale=True,
                unit_divisor=1024,
                leave=False,
                delay=0.2,
            )
        self._bar.set_postfix_str(f"{summary.seen:,} records", refresh=False)
        self._bar.update(summary.bytes - self._bar.n)

    def _end_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._stage = None, ""

    def report(self, content: Any) -> None:
        """`content` is a dataclass or a dictionary."""
        self._end_bar()
        if self._arguments.report:
            with open(self._arguments.report, "w", encoding="utf-8") as file:
                json.dump(content if isinstance(content, dict) else dataclasses.asdict(content), file, indent=2)
                file.write("\n")

    def summarize(self, summary: "Summary") -> None:
        summary.seconds = time.monotonic() - self._started
        self.report(summary)
        counts = f"{summary.written:,} written, {summary.skipped:,} skipped, {summary.rejected:,} rejected"
        speed = f"{show_size(summary.bytes)} in {summary.seconds:.1f} s, {_rate(summary)}"
        log.info(f"{summary.seen:,} record{'s' * (summary.seen != 1)}: {counts} ({speed})")
        for level, what, counted in (
            (logging.INFO, "rows", summary.tables),
            (logging.INFO, "beside the records, and not read", summary.unread),
            (logging.WARNING, "values made null", summary.nulled),
            (logging.WARNING, "in the input", summary.changes),
        ):
            if counted:
                named = [f"{name} ({count:,})" for name, count in counted.items()]
                log.log(level, f"{what}: {', '.join(named[:_MOST_NAMED])}{', ...' * (len(named) > _MOST_NAMED)}")
        for name, path in summary.unmatched.items():
            if path:
                log.warning(f"field {quoted(name)} never matched; did you mean the path {quoted(path)}?")
        if without_hint := [quoted(name) for name, path in summary.unmatched.items() if not path]:
            log.warning(f"{'fields' if without_hint[1:] else 'field'} {', '.join(without_hint)} never matched")
        for note in summary.notes:
            log.info(note)

    def error(self, message: str) -> None:
        self._end_bar()
        log.error(f"error: {message}")

    def close(self) -> None:
        self._end_bar()
        for handler in self._handlers:
            log.removeHandler(handler)
            handler.close()


def _rate(summary: "Summary") -> str:
    return f"{show_size(summary.bytes / max(summary.seconds, 1e-6))}/s"
