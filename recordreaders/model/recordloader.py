"""RecordLoader's properties, as arguments of `load`. Each is honoured, or has no meaning here, or is refused."""

import codecs
import re
from collections.abc import Mapping
from typing import Any

from recordreaders.errors import suggest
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

_PREFIX = "record-namespace"


def _listed(value: str) -> list[str]:
    return re.findall(r"[^\s,]+", value)


def _one_of(meanings: Mapping[str, Any]) -> Reader:
    def meaning(value: str) -> Any:
        if value.lower() not in meanings:
            raise ValueError(suggest(value, meanings))
        return meanings[value.lower()]

    return meaning


def _one_store(value: str) -> str:
    """A comma or a space may be part of a path, or of PostgreSQL's list of hosts."""
    if value.count("://") > 1 and not value.lower().startswith("xcc"):
        raise ValueError("Name one store.")
    return value


def _pattern(value: str) -> str:
    re.compile(value)
    return rf"re:(?i:.*\.zip)|{value}" if not value.startswith("(?") else rf"re:{value}|(?i:.*\.zip)"


_LEVELS = {"severe": "error", "off": "error", "warning": "warning", "info": "info", "config": "info"}
_LEVELS |= dict.fromkeys(("fine", "finer", "finest", "all"), "debug")
# By property: the argument, and how its value is read. Of two for one argument, the later here wins.
_ARGUMENTS: dict[str, tuple[str, Reader]] = {
    "CONNECTION_STRING": ("to", _one_store),
    "INPUT_PATH": ("inputs", str),
    "INPUT_PATTERN": ("pattern", _pattern),
    "INPUT_FILE_SIZE_LIMIT": ("max_file_size", lambda value: int(value) or None),
    "INPUT_ENCODING": ("encoding", str),
    "INPUT_MALFORMED_ACTION": ("on_bad_bytes", _one_of({"report": "fail", "replace": "replace", "ignore": "drop"})),
    "INPUT_STRIP_PREFIX": ("strip_id", str),
    "INPUT_NORMALIZE_PATHS": ("normalize_paths", is_true),
    "INPUT_ESCAPE_IDS": ("escape_ids", is_true),
    "ID_NAME": ("id", str.split),
    "RECORD_NAME": ("record", lambda name: "/*" if name == "#DOCUMENT" else name),
    "DEFAULT_NAMESPACE": ("default_namespace", str),
    "OUTPUT_URI_PREFIX": ("uri_prefix", str),
    "OUTPUT_URI_SUFFIX": ("uri_suffix", str),
    "URI_PREFIX": ("uri_prefix", str),
    "URI_SUFFIX": ("uri_suffix", str),
    "IGNORE_FILE_BASENAME": ("basename", lambda value: not is_true(value)),
    "DOCUMENT_FORMAT": ("format", _one_of({name: name for name in ("xml", "text", "binary")})),
    "LANGUAGE": ("language", str),
    "OUTPUT_QUALITY": ("quality", int),
    "OUTPUT_COLLECTIONS": ("collections", _listed),
    "USE_TIMESTAMP_COLLECTION": ("batch_collection", is_true),
    "USE_FILENAME_COLLECTION": ("file_collection", is_true),
    "SKIP_EXISTING": ("on_existing", lambda value: "skip" if is_true(value) else None),
    "SKIP_EXISTING_UNTIL_FIRST_MISS": ("on_existing", lambda value: "skip-until-miss" if is_true(value) else None),
    "ERROR_EXISTING": ("on_existing", lambda value: "error" if is_true(value) else None),
    "START_ID": ("start_id", str),
    "FATAL_ERRORS": ("rejects", rejects_unless_fatal),
    "THREADS": ("workers", int),
    "THROTTLE_EVENTS_PER_SECOND": ("records_per_second", rate),
    "THROTTLE_BYTES_PER_SECOND": ("bytes_per_second", rate),
    "LOG_LEVEL": ("log_level", _one_of(_LEVELS)),
    # These are not RecordLoader's.
    "ON_DUPLICATE": ("on_duplicate", _one_of({name: name for name in ("error", "first", "last")})),
    "DELETE_RECORD_NAME": ("delete_record", str),
    "DELETE_MISSING": ("delete_missing", is_true),
    "KEEP_PATHS": ("keep", str.split),
}
_BOOLEANS = ("USE_TIMESTAMP_COLLECTION", "USE_FILENAME_COLLECTION", "FATAL_ERRORS")  # true unless set, even to nothing
WITHOUT_MEANING = {
    "INPUT_STREAMING": "every input is streamed, and a write can always be tried again",
    "IGNORE_UNKNOWN": "elements that are no records are passed over and counted",
    "COPY_NAMESPACES": "a document always gets its ancestors' namespaces",
    "START_ID_MULTITHREADED": "all workers always take part",
    "QUEUE_CAPACITY": "there is no queue of inputs",
    "OUTPUT_FORESTS": "a store has no forests",
    "FIELD_DELIMITER": "only the plug-in for delimited text reads it",
    "DOWNCASE_LABELS": "only the plug-in for delimited text reads it",
    **LOG_SETTINGS,
}
_PLUG_INS = ("CONFIGURATION", "CONTENT_FACTORY", "INPUT_HANDLER", "LOADER", "PRODUCER")
REFUSED: Refusals = {
    "ENCRYPTED_PASSWORD": (is_true, "Put the password in ~/.pgpass or in PGPASSWORD."),
    "OUTPUT_ENCODING": (lambda value: codecs.lookup(value).name != "utf-8", "Documents are stored in UTF-8."),
    "XML_REPAIR_LEVEL": (lambda value: value.upper() != "NONE", "Set bad records aside with FATAL_ERRORS=false."),
    "DELETE_INPUT_FILES": (is_true, "Delete the inputs after the command has succeeded."),
    "LOOP_FOREVER": (is_true, "Run the command in a loop: it writes only what has changed."),
    "CONTENT_MODULE_URI": (bool, "Load the documents, then change them with: recordreaders reprocess"),
    **{f"{kind}_CLASSNAME": (bool, "Remove it: Java's classes cannot run here.") for kind in _PLUG_INS},
}
HONOURED = (*_ARGUMENTS, *ROLES, "RECORD_NAMESPACE")


def load_arguments(properties: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The arguments, and notes on the properties that have no effect."""
    arguments: dict[str, Any] = {}
    notes = check_properties(properties, HONOURED, WITHOUT_MEANING, REFUSED, "docs/recordloader.md")
    for key, (name, read) in _ARGUMENTS.items():
        is_set = properties.get(key) or (key in properties and key in _BOOLEANS)
        if is_set and (value := value_of(key, read, properties)) is not None:
            arguments[name] = value
    if granted := [
        (role, capability) for key, capability in ROLES.items() for role in _listed(properties.get(key, ""))
    ]:
        arguments["permissions"] = granted
    if (namespace := properties.get("RECORD_NAMESPACE")) and arguments.get("record", "/*") != "/*":
        arguments |= {"record": f"{_PREFIX}:{arguments['record']}", "namespaces": {_PREFIX: namespace}}
    elif namespace:
        notes.append("RECORD_NAMESPACE has no meaning without RECORD_NAME")
    return arguments, notes
