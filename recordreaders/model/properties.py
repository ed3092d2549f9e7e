"""Java's .properties files, in which RecordLoader, XQSync and Corb keep their settings."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from recordreaders.errors import JobError, quoted, suggest

REJECTS_FILE = "rejects.jsonl"  # for FATAL_ERRORS=false
Reader = Callable[[str], Any]
Refusals = Mapping[str, tuple[Callable[[str], bool], str]]  # whether a value cannot be honoured, and what to do instead
ROLES = {f"ROLES_{capability.upper()}": capability for capability in ("read", "insert", "update", "execute")}
LOG_SETTINGS = dict.fromkeys(
    ["LOG_HANDLER", "LOG_FORMATTER", *(f"LOG_FILEHANDLER_{word}" for word in ("PATH", "APPEND", "COUNT", "LIMIT"))],
    "messages go to stderr, and to the file of --log",
)

_TRUE, _FALSE = ("1", "t", "true", "y", "yes", "on"), ("", "0", "f", "false", "n", "no")
# The format has neither, so they would silently become part of a URI or a collection.
_QUOTES_OR_COMMENT = re.compile(r"""\A(["']).*\1\Z|\s#\s""")


def is_properties(name: object) -> bool:
    return isinstance(name, (str, os.PathLike)) and os.fspath(name).lower().endswith(".properties")


def read_properties(paths: Iterable[str | os.PathLike[str]], definitions: Iterable[str] = ()) -> dict[str, str]:
    """A later file beats an earlier one, and a definition KEY=VALUE beats all. A shipped file needs no folder."""
    import javaproperties

    from recordreaders.model.job_files import shipped_folder

    properties: dict[str, str] = {}
    for path in (os.fspath(one) for one in paths):
        shipped = shipped_folder() / path
        file = shipped if not (os.path.exists(path) or os.path.dirname(path)) and shipped.exists() else Path(path)
        try:
            properties |= javaproperties.loads(file.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise JobError(
                f"{path} is not in UTF-8", r"Save it with that encoding, or use escapes like \u00e9."
            ) from None
        except javaproperties.InvalidUEscapeError as error:
            raise JobError(f"{path}: {error}", r"Write a backslash as \\.") from None
        except OSError as error:
            raise JobError(f"{path} cannot be read: {error.strerror}", "Check the path.") from None
    for definition in definitions:
        key, equals, value = definition.partition("=")
        if not (key and equals):
            raise JobError(f"-D {quoted(key)} is not KEY=VALUE", "For example: -DTHREADS=4")
        properties[key] = value
    return {key: value.strip() for key, value in properties.items()}


def is_true(value: str) -> bool:
    """The Java tools take any other word for true, `off` and `flase` too."""
    if value.lower() not in _TRUE + _FALSE:
        raise JobError(f"{quoted(value)} is neither true nor false", "Write true or false.")
    return value.lower() in _TRUE


def rate(value: str) -> float | None:
    """Zero is no limit."""
    return float(value) or None


def rejects_unless_fatal(value: str) -> str | None:
    return None if is_true(value) else REJECTS_FILE


def value_of(key: str, read: Reader, properties: Mapping[str, str]) -> Any:
    """A ValueError of `read` that is a sentence gives the remedy."""
    try:
        return read(properties[key])
    except (JobError, ValueError, LookupError, re.error) as error:
        shown = "its value" if key.endswith("CONNECTION_STRING") else quoted(properties[key])
        remedy = error.remedy if isinstance(error, JobError) else str(error)
        raise JobError(f"{key} cannot be {shown}", remedy if remedy.endswith((".", "?")) else "Correct it.") from None


def check_properties(
    properties: Mapping[str, str],
    honoured: Iterable[str],
    without_meaning: Mapping[str, str],
    refused: Refusals,
    page: str,
) -> list[str]:
    """Returns a note on each that has no effect. `page` is that of the docs which lists them."""
    known = [*honoured, *without_meaning, *refused]
    for key, value in properties.items():
        if key not in known:
            hint = suggest(key, known)
            remedy = hint if hint.startswith("Did") else f"Remove it. {page} lists the properties."
            raise JobError(f"unknown property {quoted(key)}", remedy)
        if not key.endswith("_QUERY") and _QUOTES_OR_COMMENT.search(value):
            remedy = "Write the value bare, and a comment on a line of its own."
            raise JobError(f"{key} has quotes around its value, or a comment after it", remedy)
        if value and key in refused and value_of(key, refused[key][0], properties):
            raise JobError(f"{key}={value} is not supported", refused[key][1])
    return [f"{key} has no meaning here: {without_meaning[key]}" for key in properties if key in without_meaning]
