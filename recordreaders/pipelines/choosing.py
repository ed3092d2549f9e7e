"""Which documents of a store a command works on. Memory does not grow with their number."""

import hashlib
import itertools
import json
import logging
import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypedDict

from recordreaders.errors import DataError, JobError, quoted
from recordreaders.modules import trees
from recordreaders.modules.module import Module, Named, find_module
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.pipelines.engine import Engine
from recordreaders.stores.columns import is_storable
from recordreaders.stores.document import Document, Entry
from recordreaders.stores.store import EVERYTHING, Selection, Store, in_batches

_PAGE = 1000


class ChoiceOptions(TypedDict, total=False):
    """The documents that meet all that is given."""

    collections: str | Sequence[str]
    directory: str | None
    where: str | None
    namespaces: Mapping[str, str] | None
    uris: str | os.PathLike[str] | Iterable[str] | None  # a file of them, "-" for stdin, or the URIs themselves
    selector: Named | None


@dataclass(frozen=True)
class Condition:
    """An XPath from the root element, in which a name without a prefix is in any namespace."""

    expression: str
    namespaces: Mapping[str, str]

    def compiled(self) -> Callable[[Document], bool]:
        """False for a document that is not XML. Raises ModuleError for one that is not well-formed."""
        evaluate = self.on_root()
        return lambda document: document.metadata.format == "xml" and evaluate(trees.root_of(document))

    def on_root(self) -> Callable[[Any], bool]:
        trees.compiled_xpath(self.expression, self.namespaces)  # by itself too, because "a) or (b" is none
        return trees.compiled_xpath(self.expression, self.namespaces, "boolean")


class UriSet:
    """Sorted and distinct, in a temporary file that is gone when the process is."""

    def __init__(self, uris: Iterable[str] = ()) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE uris (uri text PRIMARY KEY) WITHOUT ROWID")
        self._database.executemany("INSERT OR IGNORE INTO uris VALUES (?)", ((_checked(uri),) for uri in uris))

    def add(self, uri: str) -> bool:
        """Whether it is new."""
        return bool(self._database.execute("INSERT OR IGNORE INTO uris VALUES (?)", (_checked(uri),)).rowcount)

    def __contains__(self, uri: str) -> bool:
        return bool(is_storable(uri) and self._database.execute("SELECT 1 FROM uris WHERE uri = ?", (uri,)).fetchone())

    def __iter__(self) -> Iterator[str]:
        for (uri,) in self._database.execute("SELECT uri FROM uris ORDER BY uri"):
            yield uri

    def digest(self) -> str:
        digest = hashlib.sha256()
        for uri in self:
            digest.update(f"{uri}\0".encode())
        return digest.hexdigest()

    def __del__(self) -> None:
        self._database.close()


@dataclass
class Choice:
    """Stays on the driver. `selection` and `condition` are picklable."""

    selection: Selection = EVERYTHING
    condition: Condition | None = None
    listed: UriSet | None = None
    selector: Module | None = None
    announced: list[str] = field(default_factory=list)  # what Corb's selector has returned before its count
    missing: int = 0  # of the URIs that were listed or selected so far, those without a document
    _selected: UriSet | None = None

    @property
    def names_uris(self) -> bool:
        return bool(self.listed or self.selector)

    def entries(self, store: Store, engine: Engine | None = None) -> Iterator[Entry]:
        """Outlines, in URI order. An engine evaluates the XPath test in parallel."""
        entries = (entry for _, entry in self.candidates(store) if entry)
        if not self.condition:
            yield from entries
        else:
            test, batches = partial(_passing, store, self.condition), in_batches(entries)
            with closing(engine.map(test, batches) if engine else ((one, test(one)) for one in batches)) as results:
                yield from (entry for _, passed in results for entry in passed)
        if self.missing:
            logging.getLogger("recordreaders").warning(f"{store.name} has no document for {self.missing:,} of the URIs")

    def uris(self, store: Store) -> Iterator[str]:
        if self.condition or self.names_uris:
            return (entry.uri for entry in self.entries(store))
        return store.uris(self.selection)

    def candidates(self, store: Store) -> Iterator[tuple[str, Entry | None]]:
        """Before the XPath test, and with the named URIs that have no document."""
        if not self.names_uris:
            yield from ((entry.uri, entry) for entry in store.outlines(self.selection))
            return
        if self.selector and not self._selected:
            self._selected = UriSet(uri for uri in self._run_selector(store) if not self.listed or uri in self.listed)
        named, self.missing = iter(self._selected or self.listed or ()), 0
        while page := list(itertools.islice(named, _PAGE)):
            found = store.find(page)
            for uri in page:
                if self._is_in_selection(uri, found[uri].metadata.collections if uri in found else None):
                    self.missing += uri not in found
                    yield uri, found.get(uri)

    def takes(self, uri: str, collections: Sequence[str]) -> bool:
        """By all but the XPath test and the selector."""
        return self._is_in_selection(uri, collections) and (not self.listed or uri in self.listed)

    def _is_in_selection(self, uri: str, collections: Sequence[str] | None) -> bool:
        """A URI without a document has no `collections` to go by."""
        wanted = self.selection.collections
        is_in_collections = not wanted or collections is None or any(name in wanted for name in collections)
        return is_in_collections and uri.startswith(self.selection.prefix)

    def _run_selector(self, store: Store) -> Iterator[str]:
        assert self.selector
        workspace, name = Workspace(store), self.selector.name
        try:
            values = iter(self.selector.run(None, workspace))
            head = list(itertools.islice(values, 12))  # Corb allows ten options and a batch reference before the count
            place = next((place for place, value in enumerate(head) if isinstance(value, int)), -1)
            self.announced, count = list(map(str, head[: max(place, 0)])), 0
            for count, uri in enumerate(itertools.chain(head[place + 1 :], values), 1):  # noqa: B007
                yield _checked(uri)
        except ModuleError as error:
            raise JobError(f"the selector has failed: {error.reason}", "Correct it.") from None
        if workspace.pending:
            raise JobError(f"the selector {name} changes documents", "Do that in a step: --before MODULE.")
        if place >= 0 and head[place] != count:
            raise JobError(f"{name} announces {head[place]:,} URIs, and returns {count:,}", "Correct its count.")


def take_choice(options: dict[str, Any], parameters: Mapping[str, Any] | None = None) -> Choice:
    """Removes the ChoiceOptions from `options`. `parameters` are for the selector."""
    given = {key: options.pop(key, None) for key in ChoiceOptions.__optional_keys__}
    collections, uris = given["collections"] or (), given["uris"]
    collections = (collections,) if isinstance(collections, str) else tuple(collections)
    choice = Choice(Selection(collections, given["directory"].removesuffix("/") + "/" if given["directory"] else ""))
    if given["where"] is not None:
        choice.condition = Condition(given["where"], dict(given["namespaces"] or {}))
        choice.condition.compiled()
    if uris is not None:
        choice.listed = UriSet(_read_uris(os.fspath(uris)) if isinstance(uris, (str, os.PathLike)) else uris)
    if given["selector"] is not None:
        corb = {"URIS": ",".join(collections), "TYPE": "COLLECTION", "PATTERN": r"[,\s]+"}
        choice.selector = find_module(given["selector"], "select", corb | dict(parameters or {}))
    return choice


def _passing(store: Store, condition: Condition, entries: list[Entry]) -> Iterator[Entry]:
    holds, by_uri = condition.compiled(), {entry.uri: entry for entry in entries if entry.metadata.format == "xml"}
    for document in store.fetch(list(by_uri)):
        try:
            if holds(document):
                yield by_uri[document.uri]
        except ModuleError as error:
            raise unreadable(store.name, document.uri, error) from None


def unreadable(store: str, uri: str, error: ModuleError) -> DataError:
    return DataError(error.reason, "Correct or delete it.", f"{store}, document {quoted(uri, 500)}")


def _checked(uri: Any) -> str:
    if not (isinstance(uri, str) and is_storable(uri)):
        raise JobError(f"{quoted(repr(uri))} is no URI", "Give strings in UTF-8, without NUL.")
    return uri


def _read_uris(path: str) -> Iterator[str]:
    """One on each line, or a file of rejects."""
    without_uri = 0
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            for line in filter(None, map(str.strip, file)):
                uri = json.loads(line).get("uri") if line.startswith('{"') else line
                without_uri += uri is None
                yield from filter(None, [uri])
    except OSError as error:
        raise JobError(f"{path} cannot be read: {error.strerror}", "Check the path.") from None
    except UnicodeDecodeError:
        raise JobError(f"{path} is not in UTF-8", "Save it with that encoding.") from None
    except json.JSONDecodeError as error:
        problem = f"{path} has a damaged line of JSON: {quoted(error.doc)}"
        raise JobError(problem, "Correct it, or give one URI on each line.") from None
    if without_uri:
        logging.getLogger("recordreaders").warning(f"{without_uri:,} of the rejects in {path} have no URI to go by")
