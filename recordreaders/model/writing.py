"""A job as text: a job file, or dataclasses."""

import datetime as dt
import json
import keyword
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from recordreaders.model.job import Field, Job

_PYTHON_TYPES = {
    "string": "str",
    "int64": "int",
    "float64": "float",
    "bool": "bool",
    "date": "date",
    "timestamp": "datetime",
}
_NEAREST_TYPES = {"int32": "int", "decimal": "Decimal", "timestamptz": "datetime", "exists": "bool"}
_IMPORTS = """from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated

from recordreaders import At
"""


def as_job_file(job: Job) -> str:
    return "\n".join(_section(msgspec.to_builtins(job, builtin_types=[dt.date, dt.datetime]), ())).strip() + "\n"


def _section(keys: dict[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    yield from (f"{_key(key)} = {_value(value)}" for key, value in keys.items() if key not in ("fields", "tables"))
    for group in ("fields", "tables"):
        entries = list(keys.get(group, {}).items())
        # The order of columns is kept, and in TOML nothing can return to a section once another has begun.
        plain = next(
            (place for place, (_, entry) in enumerate(entries) if "path" not in entry or "fields" in entry),
            len(entries),
        )
        if plain:
            yield f"\n[{'.'.join((*path, group))}]"
        for name, entry in entries[:plain]:
            yield f"{_key(name)} = {_value(entry['path'] if len(entry) == 1 else entry)}"
        for name, entry in entries[plain:]:
            yield f"\n[{'.'.join((*path, group, _key(name)))}]"
            yield from _section(entry, (*path, group, _key(name)))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[-\w]+", name, re.ASCII) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, (dt.date, float)):
        return str(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def as_dataclasses(job: Job, name: str) -> str:
    """Source code; the last class is the record's."""
    classes: dict[str, str] = {}
    record_class = _add_class(name, job.fields, classes)
    namespaces = f", namespaces={job.namespaces!r}" if job.namespaces else ""
    usage = (
        f"# recordreaders.rows(INPUT, {record_class}, record={json.dumps(job.record, ensure_ascii=False)}{namespaces})"
    )
    return "\n\n".join([_IMPORTS, *classes.values(), usage]) + "\n"


def _add_class(name: str, fields: dict[str, Field], classes: dict[str, str]) -> str:
    members: dict[str, str] = {}
    for key, field in fields.items():
        kind, options = field.value_type.name, msgspec.to_builtins(field)
        item = _PYTHON_TYPES.get(kind) or _NEAREST_TYPES.get(kind, "str")
        item = _add_class(key, field.fields, classes) if field.fields else item
        hint = f"list[{item}]" if field.gives_list else item if kind == "exists" or field.required else f"{item} | None"
        implied = {"path", "list", "fields", "required"} | ({"type"} if kind in _PYTHON_TYPES else set())
        arguments = [
            json.dumps(field.path, ensure_ascii=False),
            *(f"{key}={value!r}" for key, value in options.items() if key not in implied),
        ]
        member = _free(
            _identifier(key),
            {*members, "At", "Annotated", "Decimal", "date", "datetime", *_PYTHON_TYPES.values(), "list"},
        )
        members[member] = f"    {member}: Annotated[{hint}, At({', '.join(arguments)})]\n"
    title = "".join(word[:1].upper() + word[1:] for word in _identifier(name).split("_")) or "Record"
    title = _free(_identifier(f"{title}Row"), {*classes})
    classes[title] = f"@dataclass\nclass {title}:\n{''.join(members.values())}"
    return title


def _identifier(name: str) -> str:
    word = re.sub(r"^_+", "_", "".join(char if f"_{char}".isidentifier() else "_" for char in name))
    return f"{word}_" if keyword.iskeyword(word) else word if word.isidentifier() else f"_{word}"


def _free(word: str, taken: set[str]) -> str:
    while word in taken:
        word += "_"
    return word
