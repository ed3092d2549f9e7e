"""Looking into a store."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from recordreaders.errors import StorageError, quoted
from recordreaders.pipelines.summary import Summary
from recordreaders.stores.document import Document
from recordreaders.stores.opening import open_store
from recordreaders.stores.store import Selection

if TYPE_CHECKING:
    import pyarrow as pa

Path = str | os.PathLike[str]


def selection_of(collections: str | Sequence[str], directory: str | None) -> Selection:
    prefix = directory.removesuffix("/") + "/" if directory else ""
    return Selection((collections,) if isinstance(collections, str) else tuple(collections), prefix)


def uris(store: Path, *, collections: str | Sequence[str] = (), directory: str | None = None) -> Iterator[str]:
    """In order, of the documents that are in any of the collections, and at any depth below the directory."""
    with open_store(store) as opened:
        yield from opened.uris(selection_of(collections, directory))


def get(store: Path, uri: str) -> Document:
    with open_store(store) as opened:
        for document in opened.fetch([uri]):
            return document
        raise StorageError(f"{opened.name} has no document {quoted(uri, 500)}", "See its URIs with: recordreaders list")


def query(
    store: Path,
    xpath: str,
    *,
    collections: str | Sequence[str] = (),
    directory: str | None = None,
    namespaces: Mapping[str, str] | None = None,
    xml: bool = False,
    workers: int | None = None,
    engine: Any = None,
    on_progress: Callable[[Summary], None] | None = None,
) -> "pa.RecordBatchReader":
    """A row of `uri` and `value` for each result in each XML document. With `xml`, an element is its markup."""
    from recordreaders.api.reader import Reader
    from recordreaders.engines.choice import open_engine
    from recordreaders.pipelines.query import SCHEMA, Query, query_rows

    asked, selection = Query(xpath, dict(namespaces or {}), xml), selection_of(collections, directory)
    asked.compiled()

    def batches() -> Any:
        with open_store(store) as opened, open_engine(engine, workers) as running:
            rows: Any = query_rows(opened, selection, asked, running, Summary(stage="querying"), on_progress)
            with closing(rows):
                yield SCHEMA
                yield from (batch for batch in rows if batch.num_rows)

    started = batches()
    return Reader(next(started), started)
