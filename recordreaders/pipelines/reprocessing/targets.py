"""Where changed documents go, when not back where they came from."""

import re
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from recordreaders.errors import DataError, StorageError, quoted
from recordreaders.model import arrays
from recordreaders.modules import trees
from recordreaders.pipelines.reprocessing.elsewhere import Changes
from recordreaders.schema.tables import Layout
from recordreaders.sinks.formats import format_of
from recordreaders.sinks.outputs import Output, open_sink
from recordreaders.sinks.sink import Sink
from recordreaders.sinks.text import ENCODED, encoded_rows
from recordreaders.stores.database import DatabaseStore
from recordreaders.stores.document import Document
from recordreaders.stores.transaction import Transaction

_TABLE = "documents"


class Target:
    """Takes nothing."""

    def write(self, changes: Changes) -> None:
        pass

    def commit(self) -> None:
        pass

    def close(self) -> None:
        pass


class StoreTarget(Target):
    """Batch by batch. What it holds already is not written again."""

    def __init__(self, store: DatabaseStore) -> None:
        self._store = store

    def write(self, changes: Changes) -> None:
        def work(transaction: Transaction) -> None:
            locked = transaction.lock(list(changes))
            held = {uri: (entry.content_hash, entry.metadata) for uri, entry in locked.items()}
            new = [one for one in changes.values() if one and held.get(one.uri) != (one.content_hash, one.metadata)]
            for uri, reason in transaction.put(new, locked).items():
                raise StorageError(f"{self._store.name} refuses {quoted(uri, 300)}: {reason}", "Correct the module.")
            transaction.delete([uri for uri, document in changes.items() if document is None])

        if changes:
            self._store.write("reprocess", work)

    def close(self) -> None:
        self._store.close()


class TableTarget(Target):
    """A row of URI and content for each document."""

    def __init__(self, sink: Sink, schema: pa.Schema) -> None:
        self._sink, self._schema = sink, schema

    def write(self, changes: Changes) -> None:
        for uri in (uri for uri, document in changes.items() if document is None):
            raise DataError(f"the module deletes {quoted(uri, 300)}", "Rows of a table are only added or replaced.")
        if documents := [document for document in changes.values() if document]:
            texts = [one.uri for one in documents], [_markup(one, True).decode() for one in documents]
            self._sink.write(
                _TABLE,
                pa.RecordBatch.from_arrays(list(map(arrays.strings, texts)), self._schema.names).cast(self._schema),
            )

    def commit(self) -> None:
        self._sink.commit()

    def close(self) -> None:
        self._sink.close()


class DumpTarget(Target):
    """One file, with the documents' root elements under <documents>."""

    def __init__(self, path: str, overwrite: bool) -> None:
        codec = format_of(re.sub(r"(?i)\.xml(?=(\.\w+)?$)", ".tsv", path))[1]
        output = Output(path, "tsv", codec, header=False)
        self._sink = open_sink(
            replace(output, mode="overwrite") if overwrite else output, Layout({_TABLE: ENCODED}), None
        )
        self._put(b'<?xml version="1.0" encoding="UTF-8"?>\n<documents>\n')

    def _put(self, text: bytes) -> None:
        self._sink.write(_TABLE, encoded_rows(text))

    def write(self, changes: Changes) -> None:
        self._put(b"".join(_markup(document, False) + b"\n" for document in changes.values() if document))

    def commit(self) -> None:
        with closing(self._sink):
            self._put(b"</documents>\n")
            self._sink.commit()

    def close(self) -> None:
        self._sink.close()


def _markup(document: Document, may_have_prolog: bool) -> bytes:
    """In UTF-8."""
    if document.metadata.format == "xml" and re.match(rb"<[^?!\0]", document.content):
        return document.content
    try:
        root = trees.root_of(document)
    except DataError as error:
        raise DataError(error.reason, "Send it --to a store.", quoted(document.uri, 300)) from None
    return trees.serialized(root) if may_have_prolog else trees.element_markup(root)
