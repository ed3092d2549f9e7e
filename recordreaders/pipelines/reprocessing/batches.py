"""Applying a module to a batch of documents, in memory."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import msgspec

from recordreaders.errors import DataError, quoted
from recordreaders.model.sizes import MB
from recordreaders.modules.module import Module
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.pipelines.choosing import Condition

Item = TypeVar("Item")
Reach = Literal["any", "own", "none"]  # what a module may write: "own" is its document, and new ones
_BATCH_BYTES = 4 * MB
_REMEDY = "Correct the module, or set such documents aside with --rejects FILE. The same command then goes on."


class Result(msgspec.Struct):
    """Of a batch. `verdicts` counts the chosen documents, and `documents` all that were written."""

    verdicts: dict[str, int] = {}
    documents: dict[str, int] = {}
    size: int = 0
    missing: int = 0  # URIs without a document
    rejects: list[tuple[str, str]] = []  # URI and reason
    rows: bytes = b""


@dataclass(frozen=True)
class Application:
    module: Module
    source: str
    reach: Reach
    condition: Condition | None = None
    has_rejects: bool = False
    takes_any_uri: bool = False  # Corb's selectors may return keys that name no document
    keeps_unchanged: bool = False  # for a target
    seconds_each: float = 0  # in one worker

    def __call__(
        self, uris: Sequence[str | None], workspace: Workspace, refused: Mapping[str, str] | None = None
    ) -> Result:
        """A step's only URI is None. `refused` says, by URI, which documents the store will not take."""
        holds = self.condition.compiled() if self.condition else None
        verdicts, result, values = Counter[str](), Result(), list[tuple[str | None, Any]]()
        for uri in uris:
            started = time.monotonic()
            document = None if uri is None else workspace.get(uri)
            is_missing = uri is not None and document is None
            result.size += len(document.content) if document else 0
            result.missing += is_missing
            try:
                if (self.takes_any_uri or not is_missing) and (not holds or (document and holds(document))):
                    given = self.module.run(uri, workspace)
                    self._check(uri, workspace, refused or {})
                    values += [(uri, value) for value in given]
                verdict = "written" if workspace.pending else "skipped"
                workspace.keep()
            except ModuleError as error:
                if uri is None or not self.has_rejects:
                    raise self._failure(uri, error.reason) from None
                workspace.drop()
                result.rejects.append((uri, error.reason))
                verdict = "rejected"
            verdicts[verdict] += uri is not None
            if self.seconds_each:
                time.sleep(max(started + self.seconds_each - time.monotonic(), 0))
        result.verdicts, result.documents = dict(verdicts), _counted_changes(workspace)
        if values:
            from recordreaders.pipelines.reprocessing.rows import packed_rows

            result.rows = packed_rows(values)
        return result

    def _failure(self, uri: str | None, reason: str) -> DataError:
        if uri is None:
            return DataError(reason, "Correct the step, and run the command again.", self.module.name)
        return DataError(reason, _REMEDY, f"{self.source}, document {quoted(uri, 500)}")

    def _check(self, uri: str | None, workspace: Workspace, refused: Mapping[str, str]) -> None:
        for changed in workspace.pending:
            if changed in refused:
                raise ModuleError(f"the store refuses {quoted(changed, 300)}: {refused[changed]}")
            if self.reach == "none":
                raise ModuleError("the module changes a document, and the source is only read: say where with --to")
            if self.reach == "own" and changed != uri and workspace.read[changed]:
                raise ModuleError(f"the module changes another document, {quoted(changed, 300)}: that needs no --to")


def _counted_changes(workspace: Workspace) -> dict[str, int]:
    changes = workspace.changes().items()
    return dict(
        Counter("deleted" if new is None else "changed" if workspace.read[uri] else "added" for uri, new in changes)
    )


def batched(sized: Iterable[tuple[Item, int]], most: int) -> Iterator[list[Item]]:
    """They start small, so that a few slow documents still spread over the workers."""
    batch, held, seen = list[Item](), 0, 0
    for item, size in sized:
        batch.append(item)
        held += size
        if len(batch) >= min(most, max(8, seen // 4)) or held >= _BATCH_BYTES:
            yield batch
            batch, held, seen = [], 0, seen + len(batch)
    if batch:
        yield batch
