"""What a module sees of a store, and the changes that it has asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recordreaders.errors import DataError, quoted
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.store import Selection, Store


class ModuleError(DataError):
    """A module has failed on one document."""


class Workspace:
    """None stands for a document that is absent. A call's changes are pending until they are kept or dropped."""

    def __init__(self, store: Store | None, documents: Iterable[Document] = ()) -> None:
        self.store = store
        self.read: dict[str, Document | None] = {document.uri: document for document in documents}
        self.kept: dict[str, Document | None] = {}
        self.pending: dict[str, Document | None] = {}

    @classmethod
    def fetched(cls, store: Store, uris: list[str]) -> "Workspace":
        """With those that have no document noted too, so that none is asked for again."""
        workspace = cls(store, store.fetch(uris))
        workspace.read = dict.fromkeys(uris) | workspace.read
        return workspace

    def get(self, uri: str) -> Document | None:
        for layer in (self.pending, self.kept, self.read):
            if uri in layer:
                return layer[uri]
        self.read[uri] = next(iter(self.store.fetch([uri])), None) if self.store else None
        return self.read[uri]

    def entries(self, selection: Selection) -> Iterator[Entry]:
        """As committed."""
        if self.store is None:
            raise ModuleError("the module lists documents, and there is no store to list")
        return self.store.entries(selection)

    def put(self, document: Document) -> None:
        if not (isinstance(document.uri, str) and document.uri):
            raise ModuleError(f"{document.uri!r} is no URI")
        if document != self.get(document.uri):
            self.pending[document.uri] = document

    def add(self, document: Document) -> None:
        if self.get(document.uri) not in (None, document):
            raise ModuleError(f"the module adds {quoted(document.uri, 300)}, and another document has that URI")
        self.put(document)

    def put_collections(self, document: Document, names: Iterable[str]) -> None:
        self.put(replace(document, metadata=document.metadata._replace(collections=tuple(dict.fromkeys(names)))))

    def delete(self, uri: str) -> None:
        if self.get(uri) is not None:
            self.pending[uri] = None

    def keep(self) -> None:
        self.kept |= self.pending
        self.pending = {}

    def drop(self) -> None:
        self.pending = {}

    def changes(self) -> dict[str, Document | None]:
        return {uri: document for uri, document in self.kept.items() if document != self.read[uri]}
