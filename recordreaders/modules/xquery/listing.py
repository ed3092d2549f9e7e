"""cts:uris, from the arguments that the prelude's rr:listing has spelled as JSON."""

import itertools
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from recordreaders.errors import quoted
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.stores.document import Entry
from recordreaders.stores.store import Selection

_WITHOUT_EFFECT = ("document", "any", "ascending", "item-order", "eager", "lazy", "concurrent", "unchecked", "checked")


def listed(arguments: str, workspace: Workspace) -> Iterator[str]:
    start, options, query = json.loads(arguments)
    limit = None
    for option in (option for option in options if option not in _WITHOUT_EFFECT):
        if not (option.startswith("limit=") and option[6:].isdecimal()):
            raise ModuleError(f"cts:uris has no option {quoted(option)} here")
        limit = int(option[6:])
    entries = workspace.entries(Selection(_collections(query), _prefix(query)))
    return itertools.islice((one.uri for one in entries if one.uri >= start and _matches(query, one)), limit)


class Spool:
    """URIs on disk, so that their count is known, and is of those that follow it."""

    def __init__(self, uris: Iterator[str]) -> None:
        self._file = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115
        self.count = 0
        for uri in uris:
            self._file.write(f"{json.dumps(uri)}\n")
            self.count += 1

    def __iter__(self) -> Iterator[str]:
        self._file.seek(0)
        yield from map(json.loads, self._file)

    def __del__(self) -> None:
        self._file.close()


def _collections(query: Any) -> tuple[str, ...]:
    """Those of which a match must be in one, for the store's index."""
    kind, parts = _parts(query)
    if kind == "and":
        return next(filter(None, map(_collections, parts)), ())
    return tuple(parts) if kind == "collection" else ()


def _prefix(query: Any) -> str:
    """That of every match, likewise."""
    kind, parts = _parts(query)
    if kind == "and":
        return max(map(_prefix, parts), key=len, default="")
    return str(os.path.commonprefix({"document": parts, "directory": parts[1:]}.get(kind, [])))  # noqa: RUF071


def _matches(query: Any, entry: Entry) -> bool:
    kind, parts = _parts(query)
    if kind == "collection":
        return any(name in parts for name in entry.metadata.collections)
    if kind == "document":
        return entry.uri in parts
    if kind == "directory":
        depth, *folders = parts
        below = (entry.uri[len(folder) :] for folder in folders if entry.uri.startswith(folder))
        return any(depth == "infinity" or "/" not in rest for rest in below)
    held = (_matches(part, entry) for part in parts)
    return all(held) if kind == "and" else any(held) if kind == "or" else not any(held)


def _parts(query: Any) -> tuple[str, list[Any]]:
    if not (isinstance(query, dict) and "kind" in query):
        raise ModuleError(f"{quoted(str(query))} is no cts query that is available")
    return query["kind"], query["parts"]
