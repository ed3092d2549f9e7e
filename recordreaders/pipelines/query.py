"""Query: an XPath over each document of a store, to rows of URI and value."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from lxml import etree

from recordreaders.model import arrays
from recordreaders.modules import trees
from recordreaders.modules.workspace import ModuleError
from recordreaders.pipelines.choosing import Choice, Condition, unreadable
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.summary import Summary
from recordreaders.stores.document import Entry
from recordreaders.stores.store import Store, in_batches

SCHEMA = pa.schema([("uri", pa.string()), ("value", pa.string())])
Answer = Callable[[list[tuple[str, bytes]]], pa.RecordBatch]  # from URIs and contents


@dataclass(frozen=True)
class Query:
    """Paths start at the root element, and a name without a prefix is in any namespace."""

    expression: str
    namespaces: Mapping[str, str]
    as_markup: bool = False
    condition: Condition | None = None

    def compiled(self) -> Callable[[etree._Element], Any]:
        return trees.compiled_xpath(self.expression, self.namespaces)

    def answer(self, store: str, documents: list[tuple[str, bytes]]) -> pa.RecordBatch:
        evaluate, uris, values = self.compiled(), list[str](), list[str]()
        holds = self.condition.on_root() if self.condition else None
        for uri, content in documents:
            try:
                root = trees.parse(content)
                found = evaluate(root) if not holds or holds(root) else []
            except ModuleError as error:
                raise unreadable(store, uri, error) from None
            values += map(self._spelled, found if isinstance(found, list) else [found])
            uris += [uri] * (len(values) - len(uris))
        return pa.RecordBatch.from_arrays([arrays.strings(uris), arrays.strings(values)], schema=SCHEMA)

    def _spelled(self, value: Any) -> str:
        if isinstance(value, (str, tuple)):  # a tuple is a namespace node
            return value if isinstance(value, str) else str(value[1])
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            return (
                f"{value:.0f}" if value.is_integer() else repr(value).replace("nan", "NaN").replace("inf", "Infinity")
            )
        if self.as_markup or isinstance(value.tag, str):
            method: Any = "xml" if self.as_markup else "text"
            return str(etree.tostring(value, method=method, encoding="unicode", with_tail=False))
        return value.text or ""


@dataclass(frozen=True)
class _Task:
    store: Store
    answer: Answer

    def __call__(self, entries: list[Entry]) -> Iterator[pa.RecordBatch]:
        documents = self.store.fetch([entry.uri for entry in entries if entry.metadata.format == "xml"])
        yield self.answer(
            [(document.uri, document.content) for document in documents if document.metadata.format == "xml"]
        )


def query_rows(
    store: Store,
    choice: Choice,
    answer: Answer,
    engine: Engine,
    summary: Summary,
    on_progress: Callable[[Summary], None] | None = None,
) -> Iterator[pa.RecordBatch]:
    """In URI order, from one snapshot. The summary counts documents: those without a value are skipped."""
    started = time.perf_counter()
    with store.snapshot(not engine.shares_memory) as snapshot:
        try:
            with closing(engine.map(_Task(snapshot, answer), in_batches(choice.entries(snapshot)))) as results:
                for entries, batches in results:
                    for batch in batches:
                        summary.written += len(set(batch["uri"].to_pylist()))
                        yield batch
                    summary.seen += len(entries)
                    summary.bytes += sum(entry.size for entry in entries)
                    summary.skipped, summary.seconds = summary.seen - summary.written, time.perf_counter() - started
                    if on_progress:
                        on_progress(summary)
        finally:
            engine.settle()
