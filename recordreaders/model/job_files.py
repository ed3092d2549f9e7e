"""Job files, and the options that amend them, to a checked `Job`."""

import os
import re
import tomllib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.checks import check_job, located
from recordreaders.model.job import Field, Job, Limits, Table
from recordreaders.model.sizes import parse_size
from recordreaders.model.types import ARROW_TYPES, OTHER_SPELLINGS

Settings = TypeVar("Settings", bound=msgspec.Struct)
_OTHER_KEYS = {"xpath": "path", "columns": "fields", "rowtag": "record", "tag": "record", "regex": "extract"}


def make_job(job: str | os.PathLike[str] | Job | None = None, **amendments: Any) -> Job:
    """The job in a file, or shipped under a name, with each amendment that is not None in place of its key.

    Amendments to `fields`, `namespaces` and `limits` add to the file's.
    """
    place = "" if job is None or isinstance(job, Job) else os.fspath(job)
    keys = msgspec.to_builtins(job) if isinstance(job, Job) else {} if job is None else _read(place)
    for key, value in amendments.items():
        if isinstance(value, Mapping) and isinstance(keys.get(key), dict):
            keys[key] = {**keys[key], **value}
        elif value is not None:
            keys[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    with located(place):
        made = _convert(keys, Job, "")
        check_job(made)
    return made


def shipped_folder() -> Path:
    """conf/ lies beside the package in a checkout, and inside it once installed."""
    package = Path(__file__).parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def _read(name: str) -> dict[str, Any]:
    path = Path(name)
    if not path.exists() or path.is_dir():
        shipped = {file.stem: file for file in sorted(shipped_folder().glob("*.toml"))}
        if name not in shipped:
            raise JobError(
                f"there is no job file {quoted(name, 500)}",
                f"Give a file, or the name of a shipped job. {suggest(path.stem, shipped)}",
            )
        path = shipped[name]
    try:
        keys = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise JobError(f"{name} is not in UTF-8", "Save it with that encoding, as TOML requires.") from None
    except tomllib.TOMLDecodeError as error:
        remedy = "Correct it. Text goes in plain quotes, and in 'single quotes' if it holds \" or \\."
        raise JobError(f"{name} is not valid TOML: {error}", remedy) from None
    except OSError as error:
        raise JobError(f"{name} cannot be read: {error.strerror}") from None
    if not keys:
        raise JobError(f"{name} is empty", "Write the job in it, or leave --job out to have all inferred.")
    if isinstance(keys.get("dtd"), str):
        keys["dtd"] = str(path.parent / keys["dtd"])
    return keys


def _convert(keys: Any, kind: type[Settings], place: str) -> Settings:
    """One level at a time, because msgspec's messages leave out the keys of a dictionary."""
    if isinstance(keys, kind):
        return keys
    keys = {"path": keys} if kind is Field and isinstance(keys, str) else keys
    inner: dict[str, Any] = {}
    if isinstance(keys, Mapping):
        keys = dict(keys)
        for key, inner_kind in (("fields", Field), ("tables", Table)):
            if key in kind.__struct_fields__ and isinstance(keys.get(key), Mapping):
                entries = keys.pop(key).items()
                inner[key] = {name: _convert(entry, inner_kind, f"{place}{key}.{name}.") for name, entry in entries}
        if kind is Job and "limits" in keys:
            inner["limits"] = _convert(keys.pop("limits"), Limits, "limits.")
    with located(place.rstrip(".")):
        if kind is Limits and isinstance(keys, dict):
            keys = {key: parse_size(value) if isinstance(value, str) else value for key, value in keys.items()}
        try:
            return msgspec.structs.replace(msgspec.convert(keys, kind), **inner)
        except msgspec.ValidationError as error:
            raise _explained(str(error), kind) from None


def _explained(message: str, kind: type[msgspec.Struct]) -> JobError:
    known = {info.encode_name: info.type for info in msgspec.structs.fields(kind)}
    if unknown := re.search("unknown field `(.*)`", message):
        key = unknown[1]
        if kind is not Job and key in Job.__struct_encode_fields__:
            return JobError(f"unknown key {quoted(key)}", "It belongs at the top of the file, before any [section].")
        return JobError(f"unknown key {quoted(key)}", suggest(_OTHER_KEYS.get(key.lower(), key), known))
    if missing := re.search("missing required field `(.*)`", message):
        return JobError(f'the key "{missing[1]}" is missing', "Add it.")
    problem, _, key = message.replace("`", "").replace("object", "table").partition(" - at $.")
    choices = getattr(known.get(key), "__args__", ()) if "enum" in problem else ()
    remedy = f"Use one of: {', '.join(choices)}." if choices else "Correct its value."
    return JobError(f"{key}: {problem}" if key else problem, remedy)


def parse_field_option(option: str, prefixes: Container[str] = ()) -> tuple[str, dict[str, str]]:
    """NAME=PATH[:TYPE]. A colon may also be part of the path, so only a type's name is taken for one."""
    name, equals, path = option.partition("=")
    if not (name and equals and path):
        raise JobError(f"--field {quoted(option)} is not NAME=PATH[:TYPE]", "For example: --field id=@Id:int64")
    typed = re.fullmatch(r"(.*[^:]):(\w+\([\d, ]*\)|\w+)", path)
    if typed and _is_type(typed[2], re.split(r"[/@]", typed[1])[-1] in prefixes):
        return name, {"path": typed[1], "type": typed[2]}
    return name, {"path": path}


def _is_type(word: str, follows_prefix: bool) -> bool:
    return not follows_prefix and (word in ARROW_TYPES or word.lower() in OTHER_SPELLINGS or word.startswith("decimal"))
