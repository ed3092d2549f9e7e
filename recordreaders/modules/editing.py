"""What a Python module is given: a document to change in place, and the store around it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lxml import etree

from recordreaders.modules import trees
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.stores.document import Document, Metadata, Permission
from recordreaders.stores.store import Selection

Content = etree._Element | etree._ElementTree | str | bytes


class EditableDocument:
    """Change `root`, or assign to it, to `text`, to `content` or to the metadata. Assigning to `uri` moves it."""

    # So that a misspelled name is an error, and not a change that is lost.
    __slots__ = (
        "_as_parsed _content _is_deleted _original _root store uri format collections permissions properties quality"
    ).split()

    def __init__(self, document: Document, store: "EditableStore") -> None:
        self._original, self._content, self._is_deleted = document, document.content, False
        self._root: etree._Element | None = None
        self._as_parsed = b""
        metadata = document.metadata
        self.uri, self.store, self.format = document.uri, store, metadata.format
        self.collections, self.permissions = list(metadata.collections), list(metadata.permissions)
        self.properties, self.quality = metadata.properties, metadata.quality

    @property
    def root(self) -> etree._Element:
        if self._root is None:
            if self.format != "xml":
                raise ModuleError(f"the document is {self.format}, not XML")
            self._root = trees.parse(self._content)
            self._as_parsed = trees.serialized(self._root)
        return self._root

    @root.setter
    def root(self, root: etree._Element | etree._ElementTree) -> None:
        if self.format == "xml" and self._content:
            _ = self.root  # so that an equal tree is known for one
        self._root, self.format = root.getroot() if isinstance(root, etree._ElementTree) else root, "xml"

    @property
    def content(self) -> bytes:
        """The bytes that were read, for as long as the tree is unchanged."""
        if self._root is None or (markup := trees.serialized(self._root)) == self._as_parsed:
            return self._content
        return trees.with_xml(self._original, markup).content

    @content.setter
    def content(self, content: Content) -> None:
        if isinstance(content, str):
            self.text = content
        elif isinstance(content, bytes):
            self._content, self._root = content, None
        else:
            self.root = content

    @property
    def text(self) -> str:
        return trees.as_string(self.content) if self.format == "xml" else self.content.decode()

    @text.setter
    def text(self, text: str) -> None:
        original = self._original.content
        if self.format != "xml":
            self.content = text.encode()
        else:
            self.content = original if _is_spelled(original, text) else trees.as_bytes(text)

    def delete(self) -> None:
        self._is_deleted = True

    def is_itself(self, value: Any) -> bool:
        root = value.getroot() if isinstance(value, etree._ElementTree) else value
        return value is self or (root is not None and root is self._root)

    def save(self, workspace: Workspace) -> None:
        original, content = self._original, self.content
        if self._is_deleted or self.uri != original.uri:
            workspace.delete(original.uri)
        if self._is_deleted:
            return
        if self.format == "xml" and self._root is None and content is not original.content:
            trees.parse(content, "the new content")
        document = Document(self.uri, content, self._metadata(), original.version, original.source, original.record)
        (workspace.put if self.uri == original.uri else workspace.add)(document)

    def _metadata(self) -> Metadata:
        known = self._original.metadata
        given = self.format, tuple(self.collections), tuple(self.permissions), self.properties, self.quality
        if given == known[:5]:
            return known
        permissions = tuple(Permission(*one) for one in self.permissions)
        texts = [self.format, *self.collections, *(word for one in permissions for word in one), self.properties or ""]
        if isinstance(self.collections, str) or not all(isinstance(text, str) for text in texts):
            raise ModuleError("collections are a list of strings, permissions one of pairs, and properties a string")
        if not (isinstance(self.quality, int) and -(2**31) <= self.quality < 2**31):
            raise ModuleError(f"the quality cannot be {self.quality!r}")
        collections = tuple(dict.fromkeys(self.collections))
        return Metadata(self.format, collections, permissions, self.properties, self.quality, known.extras)


def _is_spelled(content: bytes, text: str) -> bool:
    try:
        return trees.as_string(content) == text
    except (UnicodeError, LookupError):
        return False


class EditableStore:
    """Changes to the documents that it gives are saved together, if the function returns."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._opened: dict[str, EditableDocument] = {}

    def get(self, uri: str) -> EditableDocument | None:
        if uri not in self._opened and (document := self._workspace.get(uri)):
            self._opened[uri] = EditableDocument(document, self)
        return self._opened.get(uri)

    def add(self, uri: str, content: Content, collections: str | Sequence[str] = (), format: str = "xml") -> None:
        """Fails if another document has the URI. To change that one, `get` it."""
        if isinstance(content, str):
            content = trees.as_bytes(content) if format == "xml" else content.encode()
        if not isinstance(content, bytes):
            content = trees.serialized(content.getroot() if isinstance(content, etree._ElementTree) else content)
        elif format == "xml":
            trees.parse(content, "the new content")
        document = Document(uri, content, Metadata(format))
        added = EditableDocument(document, self)
        added.collections = [collections] if isinstance(collections, str) else list(collections)
        self._workspace.add(replace(document, metadata=added._metadata()))

    def uris(self, collections: str | Sequence[str] = (), prefix: str = "") -> Iterator[str]:
        names = (collections,) if isinstance(collections, str) else tuple(collections)
        return (entry.uri for entry in self._workspace.entries(Selection(names, prefix)))

    def save(self) -> None:
        for document in self._opened.values():
            document.save(self._workspace)
        self._opened.clear()  # they refer back to this, and their trees should not wait for the collector
