"""XQSync's properties, as arguments of `sync`. Each is honoured, or has no meaning here, or is refused."""

import os
import re
from collections.abc import Mapping
from typing import Any

from recordreaders.errors import JobError
from recordreaders.model.properties import (
    LOG_SETTINGS,
    ROLES,
    Reader,
    Refusals,
    check_properties,
    is_true,
    rate,
    rejects_unless_fatal,
    value_of,
)


def _listed(value: str) -> list[str]:
    return re.findall(r"[^\s,;]+", value)


def _folder(path: str) -> str:
    return path.removesuffix("/") + "/"


def _one_directory(value: str) -> str:
    if len(value.split()) > 1:
        raise ValueError("Run a sync for each directory.")
    return value


def _query(value: str) -> str:
    if ";;" in value:
        raise ValueError("Join its queries with commas into one.")
    return f"INLINE-XQUERY|{value}"


_Table = dict[str, tuple[str, Reader]]
# Of these, the first that is set counts.
_SELECTIONS: _Table = {
    "INPUT_DOCUMENT_URIS": ("uris", str.split),
    "INPUT_COLLECTION_URI": ("collections", str.split),
    "INPUT_DIRECTORY_URI": ("directory", _one_directory),
    "INPUT_QUERY": ("selector", _query),
}
# Of two for one argument, the later here wins.
_ARGUMENTS: _Table = {
    "INPUT_CONNECTION_STRING": ("source", str),
    "INPUT_PATH": ("source", _folder),
    "INPUT_PACKAGE": ("source", str),
    "OUTPUT_CONNECTION_STRING": ("target", str),
    "OUTPUT_PATH": ("target", _folder),
    "OUTPUT_PACKAGE": ("target", lambda path: path if path.lower().endswith(".zip") else f"{path}.zip"),
    "INPUT_MODULE_URI": ("transform", str),
    "OUTPUT_COLLECTIONS": ("add_collections", _listed),
    "OUTPUT_FILTER_FORMATS": ("skip_formats", lambda value: [one.lower().removesuffix("()") for one in _listed(value)]),
    "URI_PREFIX_STRIP": ("strip_prefix", str),
    "URI_SUFFIX_STRIP": ("strip_suffix", str),
    "URI_PREFIX": ("uri_prefix", str),
    "URI_SUFFIX": ("uri_suffix", str),
    "ENCODE_OUTPUT_URI": ("encode_uris", is_true),
    "SKIP_EXISTING": ("skip_existing", is_true),
    "DELETE_COLLECTION": ("delete", is_true),
    "FATAL_ERRORS": ("rejects", rejects_unless_fatal),
    "ALLOW_EMPTY_METADATA": ("needs_metadata", lambda value: not is_true(value)),
    "THREADS": ("workers", int),
    "THROTTLE_EVENTS_PER_SECOND": ("records_per_second", rate),
    "THROTTLE_BYTES_PER_SECOND": ("bytes_per_second", rate),
}
_COPIED = {f"COPY_{name.upper()}": name for name in ("collections", "permissions", "properties", "quality")}
_ROLES = ROLES | {"READ_PERMISSION_ROLES": "read"}
HONOURED = (*_SELECTIONS, *_ARGUMENTS, *_COPIED, *_ROLES)
_REASONS = {
    "INPUT_BATCH_SIZE OUTPUT_BATCH_SIZE USE_MULTI_STMT_TXN": "each batch is a transaction, sized by --split-size",
    "INPUT_QUERY_CACHABLE INPUT_QUERY_BUFFER_BYTES INPUT_RESULT_BUFFER_SIZE": "there is no XCC driver",
    "INPUT_INDENTED": "content is kept byte for byte",
    "OUTPUT_FORESTS USE_IN_FOREST_EVAL": "a store has no forests",
    "REPAIR_MULTIPLE_DOCUMENTS_PER_URI": "a URI has one document",
    "CHECKSUM_MODULE": "--verify compares both sides",
    "MAX_RETRIES": "a lost connection is tried again for three minutes",
    "QUEUE_SIZE USE_IN_MEMORY_URI_QUEUE KEEP_URI_QUEUE_FILE URI_QUEUE_FILE TMP_DIR": "URIs are streamed",
    "PRINT_CURRENT_RATE LOG_LEVEL": "use --log and --log-level",
}
WITHOUT_MEANING = {key: reason for keys, reason in _REASONS.items() for key in keys.split()} | LOG_SETTINGS
REFUSED: Refusals = {
    "INPUT_START_POSITION": (lambda value: value not in ("0", "1"), "Remove it: a second run copies only the rest."),
    "INPUT_TIMESTAMP": (lambda value: value != "#AUTO", "Remove it: a database is read as it is at the start."),
    "USE_RANDOM_OUTPUT_URI": (is_true, "Give new URIs with a transform."),
    "REPAIR_INPUT_XML": (is_true, "Remove it: content is copied without being parsed."),
    "CONFIGURATION_CLASSNAME": (bool, "Remove it: Java's classes cannot run here."),
}


def sync_arguments(properties: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The arguments, and notes on the properties that have no effect."""
    notes = check_properties(properties, HONOURED, WITHOUT_MEANING, REFUSED, "docs/xqsync.md")
    given = {key: value for key, value in properties.items() if value}
    selections = [key for key in _SELECTIONS if key in given]
    notes += [f"{key} gives way to {selections[0]}" for key in selections[1:]]
    arguments: dict[str, Any] = {"needs_metadata": True}
    for key, (name, read) in (_ARGUMENTS | {key: _SELECTIONS[key] for key in selections[:1]}).items():
        if key in given:
            arguments[name] = value_of(key, read, given)
    if arguments.get("delete") and "collections" not in arguments:
        raise JobError("DELETE_COLLECTION needs INPUT_COLLECTION_URI", "Set that, or mirror all with --delete.")
    if "INPUT_PATH" in given and "INPUT_PACKAGE" not in given:
        # To XQSync, a file's URI is its absolute path. Here the folder's own path is never part of it.
        root, strip = os.path.abspath(given["INPUT_PATH"]), given.get("URI_PREFIX_STRIP", "")
        if strip and root.startswith(strip):
            prefix, left = arguments.get("uri_prefix", ""), f"{root.removeprefix(strip)}/"
            slash = "/" if prefix and not (prefix.endswith("/") or left.startswith("/")) else ""
            arguments |= {"strip_prefix": "/", "uri_prefix": prefix + slash + left}
        elif strip.startswith(f"{root}/"):
            arguments["strip_prefix"] = strip.removeprefix(f"{root}/")
    arguments["drop"] = [
        name for key, name in _COPIED.items() if key in properties and not value_of(key, is_true, properties)
    ]
    arguments["add_permissions"] = [
        (role, name) for key, name in _ROLES.items() for role in _listed(given.get(key, ""))
    ]
    arguments["as_packages"] = "INPUT_PACKAGE" in given
    return arguments, notes
