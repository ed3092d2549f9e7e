"""Looking into a store."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from recordreaders.errors import JobError, StorageError, quoted, suggest
from recordreaders.pipelines.choosing import Choice, ChoiceOptions, take_choice
from recordreaders.pipelines.summary import Summary
from recordreaders.sinks.sql.addresses import without_password
from recordreaders.stores.document import Document
from recordreaders.stores.opening import open_store

if TYPE_CHECKING:
    import pyarrow as pa

Path = str | os.PathLike[str]


def _choice(options: Mapping[str, Any]) -> Choice:
    choice = take_choice(left := dict(options))
    for key in left:
        raise JobError(f"unknown argument {quoted(key)}", suggest(key, sorted(ChoiceOptions.__optional_keys__)))
    return choice


def uris(store: Path, *, workers: int | None = None, **choosing: Unpack[ChoiceOptions]) -> Iterator[str]:
    """In order, of the documents that meet all that is given. `workers` evaluate `where`."""
    if choosing.get("where") is not None:
        with closing(query(store, "true()", workers=workers, **choosing)) as rows:
            yield from (uri for batch in rows for uri in batch["uri"].to_pylist())
        return
    choice = _choice(choosing)
    with open_store(store) as opened:
        yield from choice.uris(opened)


def get(store: Path, uri: str) -> Document:
    with open_store(store) as opened:
        for document in opened.fetch([uri]):
            return document
        raise StorageError(f"{opened.name} has no document {quoted(uri, 500)}", "See its URIs with: recordreaders list")


def query(
    store: Path,
    xpath: str,
    *,
    xml: bool = False,
    workers: int | None = None,
    engine: Any = None,
    on_progress: Callable[[Summary], None] | None = None,
    **choosing: Unpack[ChoiceOptions],
) -> "pa.RecordBatchReader":
    """A row of `uri` and `value` for each result in each XML document. With `xml`, an element is its markup."""
    from recordreaders.api.reader import Reader
    from recordreaders.engines.choice import open_engine
    from recordreaders.engines.processes import in_processes
    from recordreaders.pipelines.query import SCHEMA, Query, query_rows

    choice = _choice(choosing)
    # The query takes the condition over, so that each document is parsed once.
    asked, choice.condition = Query(xpath, dict(choosing.get("namespaces") or {}), xml, choice.condition), None
    asked.compiled()

    def batches() -> Any:
        # On small documents, lxml's threads would spend their time handing the GIL to each other.
        processes = workers if engine in (None, "local") else 1
        with (
            in_processes(partial(asked.answer, without_password(os.fspath(store))), processes) as answer,
            open_store(store) as opened,
            open_engine(engine, workers) as running,
        ):
            rows: Any = query_rows(opened, choice, answer, running, Summary(stage="querying"), on_progress)
            with closing(rows):
                yield SCHEMA
                yield from (batch for batch in rows if batch.num_rows)

    started = batches()
    return Reader(next(started), started)
