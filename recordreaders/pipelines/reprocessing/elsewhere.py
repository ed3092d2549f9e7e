"""From a source that is only read to a target. Such a run can be repeated, and so keeps no progress."""

import difflib
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from recordreaders.errors import DataError, quoted
from recordreaders.modules.workspace import Workspace
from recordreaders.pipelines.choosing import UriSet
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing.batches import Application, Result, batched
from recordreaders.pipelines.reprocessing.settings import Settings
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.stores.document import Document
from recordreaders.stores.store import Store

Changes = dict[str, Document | None]
Sized = Iterable[tuple[Document | str, int]]  # a document, or its URI in the store; and its size
_TASKS_FOR_A_WORKER = 16  # at a time, because a cluster's engine holds all that it is given


@dataclass(frozen=True)
class _Task:
    store: Store | None
    application: Application
    keeps_unchanged: bool = False

    def apply(self, items: list[Document | str] | list[None]) -> tuple[Result, Workspace]:
        named = [one for one in items if isinstance(one, str)]
        documents = (
            self.store.fetch(named) if self.store and named else [one for one in items if isinstance(one, Document)]
        )
        workspace = Workspace(self.store, documents)
        return self.application([one.uri if isinstance(one, Document) else one for one in items], workspace), workspace

    def __call__(self, items: list[Document | str]) -> Iterator[tuple[Result, Changes]]:
        result, workspace = self.apply(items)
        uris = [one.uri if isinstance(one, Document) else one for one in items] if self.keeps_unchanged else []
        rejected = dict(result.rejects)
        kept: Changes = {uri: workspace.read[uri] for uri in uris if uri not in rejected and workspace.read[uri]}
        yield result, kept | workspace.changes()


def run(
    source: Sized,
    store: Store | None,
    settings: Settings,
    engine: Engine,
    tally: Tally,
    write: Callable[[Changes], None],
    keeps_unchanged: bool,
) -> None:
    written, chosen = UriSet(), UriSet()

    def take(result: Result, changes: Changes) -> None:
        for uri in changes:
            _require_new(uri, written)
        write(changes)
        tally.add(result)

    def step(name: str, total: int) -> None:
        if name in settings.steps and (name == "init" or total >= settings.least_for_steps):
            result, workspace = _Task(store, settings.applying(name, total, settings.choice.announced)).apply([None])
            take(result, workspace.changes())

    def distinct() -> Iterator[tuple[Document | str, int]]:
        for item, size in source:
            if isinstance(item, Document):
                _require_new(item.uri, chosen)
            yield item, size

    tally.open()
    step("init", 0)
    total = sum(1 for _ in settings.choice.candidates(store)) if store and settings.steps else settings.least_for_steps
    step("before", total)
    batches = batched(distinct(), settings.batch_size)
    try:
        while some := list(itertools.islice(batches, _TASKS_FOR_A_WORKER * engine.workers)):
            task = _Task(store, settings.applying(None, total, settings.choice.announced), keeps_unchanged)
            with closing(engine.map(task, some)) as results:
                for _, (outcome,) in results:
                    take(*outcome)
    finally:
        engine.settle()
    step("after", tally.summary.seen)


def _require_new(uri: str, known: UriSet) -> None:
    if not known.add(uri):
        raise DataError(f"two documents have the URI {quoted(uri, 300)}", "Choose an --id, or new URIs, that differ.")


def dry_run(source: Sized, store: Store | None, settings: Settings, tally: Tally, most: int) -> None:
    """Until `most` documents have given changes or values. No step runs, and nothing is written."""
    shown: list[str] = []
    task, count = None, 0
    for item, _ in source:
        task = task or _Task(store, settings.applying(None, 0, settings.choice.announced))
        result, workspace = task.apply([item])
        tally.add(result)
        for uri, document in workspace.changes().items():
            before, after = _lines(workspace.read[uri]), _lines(document)
            shown += difflib.unified_diff(
                before, after, uri if before else "(new)", uri if after else "(deleted)", n=2, lineterm=""
            )
        shown += [f"{uri}: rejected: {reason}" for uri, reason in result.rejects]
        if (count := count + bool(result.documents or result.rows or result.rejects)) >= most:
            break
    tally.summary.differences = "".join(f"{line.rstrip(chr(10))}\n" for line in shown)
    tally.summary.notes.append("this was a dry run: nothing was written")


def _lines(document: Document | None) -> list[str]:
    """Tags that touch are parted, so that a document on one line shows where it differs."""
    if document is None:
        return []
    facts = [f"({name}: {value})" for name, value in document.metadata._asdict().items() if value]
    return facts + document.content.decode(errors="backslashreplace").replace("><", ">\n<").splitlines()
