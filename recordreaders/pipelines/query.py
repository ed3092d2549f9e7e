"""Query: an XPath over each document of a store, to rows of URI and value."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from lxml import etree

from recordreaders.errors import DataError, JobError, quoted
from recordreaders.model import arrays, xpath
from recordreaders.pipelines.choosing import Choice
from recordreaders.pipelines.engine import Engine
from recordreaders.pipelines.summary import Summary
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.store import Store, in_batches

SCHEMA = pa.schema([("uri", pa.string()), ("value", pa.string())])


@dataclass(frozen=True)
class Query:
    """Paths start at the root element, and a name without a prefix is in any namespace."""

    expression: str
    namespaces: Mapping[str, str]
    as_markup: bool = False

    def compiled(self) -> etree.XPath:
        xpath.least_depth(self.expression, 0, is_document=True)  # refuses an unknown function
        try:
            evaluate = etree.XPath(xpath.rewrite(self.expression, self.namespaces), smart_strings=False)
            evaluate(etree.Element("root"))
        except etree.XPathError as error:
            raise self.fault(error) from None
        return evaluate

    def fault(self, error: etree.XPathError) -> JobError:
        return JobError(f"{quoted(self.expression)} is not XPath 1.0 ({error})", "Correct it.")

    def spelled(self, value: Any) -> str:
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
    query: Query

    def __call__(self, entries: list[Entry]) -> Iterator[pa.RecordBatch]:
        """lxml parses and evaluates without the GIL, given a parser and an evaluator for each thread."""
        parser = etree.XMLParser(resolve_entities="internal", huge_tree=True, collect_ids=False, recover=True)
        evaluate, uris, values = self.query.compiled(), list[str](), list[str]()
        for document in self.store.fetch([entry.uri for entry in entries if entry.metadata.format == "xml"]):
            try:
                found = evaluate(self._parsed(document, parser))
            except etree.XPathError as error:
                raise self.query.fault(error) from None
            values += map(self.query.spelled, found if isinstance(found, list) else [found])
            uris += [document.uri] * (len(values) - len(uris))
        yield pa.RecordBatch.from_arrays([arrays.strings(uris), arrays.strings(values)], schema=SCHEMA)

    def _parsed(self, document: Document, parser: etree.XMLParser) -> etree._Element:
        """The parser recovers from just one fault, which the scanner allows too: a namespace that is no proper URI."""
        root = etree.fromstring(document.content or b" ", parser)
        faults = [one.message for one in parser.error_log.filter_from_errors() if one.type_name != "WAR_NS_URI"]
        if root is None or faults:
            reason = f"it is not well-formed: {faults[0].strip() if faults else 'it is empty'}"
            raise DataError(reason, "Correct or delete the document.", f"{self.store.name} ({document.uri})")
        return root


def query_rows(
    store: Store,
    choice: Choice,
    query: Query,
    engine: Engine,
    summary: Summary,
    on_progress: Callable[[Summary], None] | None = None,
) -> Iterator[pa.RecordBatch]:
    """In URI order, from one snapshot. The summary counts documents: those without a value are skipped."""
    started = time.perf_counter()
    with store.snapshot(not engine.shares_memory) as snapshot:
        try:
            with closing(engine.map(_Task(snapshot, query), in_batches(choice.entries(snapshot)))) as results:
                for entries, batches in results:
                    for batch in batches:
                        summary.written += len(set(batch["uri"].to_pylist()))
                        yield batch
                    summary.seen, summary.bytes = (
                        summary.seen + len(entries),
                        summary.bytes + sum(one.size for one in entries),
                    )
                    summary.skipped, summary.seconds = summary.seen - summary.written, time.perf_counter() - started
                    if on_progress:
                        on_progress(summary)
        finally:
            engine.settle()
