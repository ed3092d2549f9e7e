"""What a run would do to its first few documents. No step runs, and nothing is written."""

import difflib
from collections.abc import Iterator

from recordreaders.pipelines.reprocessing.elsewhere import Source, Task
from recordreaders.pipelines.reprocessing.settings import Settings
from recordreaders.pipelines.reprocessing.tally import Tally
from recordreaders.stores.document import Document


def show_differences(source: Source, settings: Settings, tally: Tally, most: int) -> None:
    """Until `most` documents have given changes, values or failures."""
    shown: list[str] = []
    task, count = None, 0
    for item, _ in source.items:
        task = task or Task(source.store, settings.applying(None, 0, settings.choice.announced))
        result, workspace = task.apply([item])
        tally.add(result)
        for uri, document in workspace.changes().items():
            shown += _difference(uri, _lines(workspace.read[uri]), _lines(document))
        shown += [f"{uri}: rejected: {reason}" for uri, reason in result.rejects]
        count += bool(result.documents or result.rows or result.rejects)
        if count >= most:
            break
    tally.summary.differences = "".join(f"{line}\n" for line in shown)
    tally.summary.is_dry_run = True
    tally.summary.notes.append(f"this was a dry run, and nothing was written; documents tried: {tally.summary.seen:,}")


def _difference(uri: str, before: list[str], after: list[str]) -> Iterator[str]:
    return difflib.unified_diff(
        before, after, uri if before else "(new)", uri if after else "(deleted)", n=2, lineterm=""
    )


def _lines(document: Document | None) -> list[str]:
    """Tags that touch are parted, so that a document on one line shows where it differs."""
    if document is None:
        return []
    facts = [f"({name}: {value})" for name, value in document.metadata._asdict().items() if value]
    return facts + document.content.decode(errors="backslashreplace").replace("><", ">\n<").splitlines()
