"""Corb's positional arguments and options, as arguments of `reprocess`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from recordreaders.errors import JobError, quoted
from recordreaders.model.properties import is_true

POSITIONS = """XCC-CONNECTION-URI COLLECTION-NAME PROCESS-MODULE THREAD-COUNT URIS-MODULE MODULE-ROOT MODULES-DATABASE
    INSTALL PROCESS-TASK PRE-BATCH-MODULE PRE-BATCH-TASK POST-BATCH-MODULE POST-BATCH-TASK EXPORT-FILE-DIR
    EXPORT-FILE-NAME URIS-FILE""".split()
_MODULES = {
    "PROCESS-MODULE": ("module", "process"),
    "XQUERY-MODULE": ("module", "process"),
    "URIS-MODULE": ("selector", "select"),
    "INIT-MODULE": ("init", "init"),
    "PRE-BATCH-MODULE": ("before", "before"),
    "POST-BATCH-MODULE": ("after", "after"),
}
_AS_THEY_ARE = {
    "XCC-CONNECTION-URI": "store",
    "URIS-FILE": "uris",
    "EXPORT-FILE-TOP-CONTENT": "top",
    "EXPORT-FILE-BOTTOM-CONTENT": "bottom",
}
_TASKS = {
    "PROCESS-TASK": ("ExportBatchToFileTask", "Transform"),
    "PRE-BATCH-TASK": ("PreBatchUpdateFileTask",),
    "POST-BATCH-TASK": ("PostBatchUpdateFileTask",),
}
_WITHOUT_MEANING = re.compile(
    r"MODULES-DATABASE|INSTALL|BATCH-URI-DELIM|EXPORT-FILE-PART-EXT|RESTART.*|(XCC|QUERY-RETRY|DISK-QUEUE|METRICS)\b.*"
    r"|MAX-OPTS-FROM-MODULE|JOB-NAME|TEMP-DIR|NUM-TPS-FOR-ETC"
)


def reprocess_arguments(positional: Sequence[str], properties: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """And notes for the summary. An option that would change the result is never ignored."""
    if len(positional) > len(POSITIONS):
        raise JobError(f"Corb takes at most {len(POSITIONS)} arguments", "See docs/corb.md.")
    left = {key: value for key, value in properties.items() if value or "." in key}  # a parameter may be empty
    left |= {key: value for key, value in zip(POSITIONS, positional, strict=False) if value}
    arguments: dict[str, Any] = {name: left.pop(key) for key, name in _AS_THEY_ARE.items() if key in left}
    notes: list[str] = []
    _take_modules(left, arguments)
    _take_selection(left, arguments, notes)
    if "THREAD-COUNT" in left:
        arguments["workers"] = _number(left, "THREAD-COUNT")
    arguments["least_for_steps"] = _least_for_steps(left)
    folder, errors = left.pop("EXPORT-FILE-DIR", ""), left.pop("ERROR-FILE-NAME", "rejects.jsonl")
    if "EXPORT-FILE-NAME" in left:
        arguments |= {"output": os.path.join(folder, left.pop("EXPORT-FILE-NAME")), "format": "lines"}
    if not is_true(left.pop("FAIL-ON-ERROR", "true")):
        arguments["rejects"] = os.path.join(folder, errors)
        notes.append(f"with FAIL-ON-ERROR=false, documents that fail go to {arguments['rejects']}")
    for key, value in left.items():
        if _WITHOUT_MEANING.fullmatch(key):
            notes.append(f"{key} has no meaning here")
        elif value.rpartition(".")[2] not in _TASKS.get(key, ()) and (key, value) != ("BATCH-SIZE", "1"):
            raise JobError(f"Corb's option {quoted(key)} is not supported as given", "docs/corb.md says what to use.")
    return arguments, notes


def _take_modules(left: dict[str, str], arguments: dict[str, Any]) -> None:
    root, own = left.pop("MODULE-ROOT", ""), arguments.setdefault("own_parameters", {})
    for key in list(left):
        kind, dot, name = key.partition(".")
        if kind in _MODULES and dot:
            own.setdefault(_MODULES[kind][1], {})[name] = left.pop(key)
        elif kind in _MODULES:
            arguments[_MODULES[kind][0]] = _located(left.pop(key), root)


def _take_selection(left: dict[str, str], arguments: dict[str, Any], notes: list[str]) -> None:
    """As in Corb, a selector beats a file of URIs, and the collections are only for a selector: by default, its own."""
    collections = left.pop("COLLECTION-NAME", "")
    if "selector" in arguments and arguments.pop("uris", None):
        notes.append("URIS-FILE is not read, because there is a URIS-MODULE")
    if arguments.get("selector") == "get-uris.xqy" and not os.path.exists("get-uris.xqy"):
        del arguments["selector"]
    if "selector" in arguments:
        arguments["own_parameters"].setdefault("select", {}).setdefault("URIS", collections)
    elif "uris" not in arguments:
        arguments["collections"] = collections.replace(",", " ").split()
    elif collections:
        notes.append("COLLECTION-NAME has no meaning beside URIS-FILE")


def _least_for_steps(left: dict[str, str]) -> int:
    counts = {_number(left, key) for key in ("PRE-BATCH-MINIMUM-COUNT", "POST-BATCH-MINIMUM-COUNT") if key in left}
    if len(counts) > 1:
        raise JobError("the steps before and after have one minimum count here", "Give both the same.")
    return 0 if is_true(left.pop("PRE-POST-BATCH-ALWAYS-EXECUTE", "")) else max(counts, default=1)


def _located(module: str, root: str) -> str:
    """A file where it is named, or else below MODULE-ROOT, which may count from the working folder."""
    path = module.removesuffix("|ADHOC")
    if path.upper().startswith("INLINE-"):
        return path
    places = [path, os.path.join(root, path.lstrip("/")), os.path.join(root.lstrip("/"), path.lstrip("/"))]
    return next(filter(os.path.exists, places), path)


def _number(left: dict[str, str], key: str) -> int:
    if not (value := left.pop(key)).isdecimal():
        raise JobError(f"{key} cannot be {quoted(value)}", "Give a whole number.")
    return int(value)
