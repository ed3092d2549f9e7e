"""From a source that is only read to a target. Such a run can be repeated, and so keeps no progress."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from recordreaders.errors import DataError, quoted
from recordreaders.modules.workspace import Workspace
from recordreaders.pipelines.choosing import Choice, UriSet
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.reprocessing.batches import Application, Result, batched
from recordreaders.pipelines.reprocessing.settings import Settings
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.stores.document import Document
from recordreaders.stores.store import Store

Changes = dict[str, Document | None]
Item = Document | str  # a document, or its URI in the store
_TASKS_FOR_AN_EXECUTOR = 16  # at a time, because a cluster's engine holds hundreds, with their documents


@dataclass(frozen=True)
class Source:
    items: Iterator[tuple[Item, int]]  # each with its size
    store: Store | None = None

    @classmethod
    def of_store(cls, store: Store, choice: Choice) -> "Source":
        return cls(((uri, entry.size if entry else 0) for uri, entry in choice.candidates(store)), store)

    @classmethod
    def of_documents(cls, documents: Iterable[Document], choice: Choice) -> "Source":
        def items() -> Iterator[tuple[Item, int]]:
            known = UriSet()
            for document in documents:
                if choice.takes(document.uri, document.metadata.collections):
                    _require_new(document.uri, known)
                    yield document, len(document.content)

        return cls(items())


@dataclass(frozen=True)
class Task:
    store: Store | None
    application: Application

    def apply(self, items: Sequence[Item | None]) -> tuple[Result, Workspace]:
        """A step's only item is None."""
        documents = [one for one in items if isinstance(one, Document)]
        if self.store:
            documents += self.store.fetch([one for one in items if isinstance(one, str)])
        workspace = Workspace(self.store, documents)
        return self.application(list(map(_uri_of, items)), workspace), workspace

    def __call__(self, items: Sequence[Item | None]) -> Iterator[tuple[Result, Changes]]:
        result, workspace = self.apply(items)
        copied: Changes = {}
        if self.application.keeps_unchanged:
            rejected, uris = dict(result.rejects), filter(None, map(_uri_of, items))
            copied = {uri: workspace.read[uri] for uri in uris if uri not in rejected and workspace.read[uri]}
        yield result, copied | workspace.changes()


class Run:
    def __init__(self, source: Source, settings: Settings, tally: Tally, write: Callable[[Changes], None]) -> None:
        self._source, self._settings, self._tally, self._write = source, settings, tally, write
        self._written = UriSet()

    def run(self, engine: Engine, is_cluster: bool) -> None:
        settings, store = self._settings, self._source.store
        self._tally.open()
        self._step("init", None)
        total = sum(1 for _ in settings.choice.candidates(store)) if store and settings.needs_total else None
        self._step("before", total)
        batches = batched(self._source.items, settings.batch_size)
        others = _TASKS_FOR_AN_EXECUTOR * engine.workers if is_cluster else None
        try:
            for first in batches:  # by now the selector has run, and may have announced parameters
                wave = itertools.chain([first], itertools.islice(batches, others))
                with closing(engine.map(self._task(None, total), wave)) as results:
                    for _, (outcome,) in results:
                        self._take(*outcome)
        finally:
            engine.settle()
        self._step("after", self._tally.summary.seen)

    def _task(self, step: str | None, total: int | None) -> Task:
        return Task(self._source.store, self._settings.applying(step, total, self._settings.choice.announced))

    def _step(self, step: str, total: int | None) -> None:
        if self._settings.has_step(step, total):
            self._take(*next(self._task(step, total)([None])))

    def _take(self, result: Result, changes: Changes) -> None:
        for uri in changes:
            _require_new(uri, self._written)
        self._write(changes)
        self._tally.add(result)


def _uri_of(item: Item | None) -> str | None:
    return item.uri if isinstance(item, Document) else item


def _require_new(uri: str, known: UriSet) -> None:
    if not known.add(uri):
        raise DataError(f"two documents have the URI {quoted(uri, 300)}", "Choose an --id, or new URIs, that differ.")
