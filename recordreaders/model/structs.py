"""Dataclasses as a spelling of a job's fields."""

import dataclasses
import datetime as dt
import decimal
import types
import typing
from typing import Annotated, Any, NamedTuple

from recordreaders.errors import JobError

_RESOLVED = "__recordreaders_members__"
_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool", dt.date: "date", dt.datetime: "timestamp"}


class At:
    """Where a dataclass field's value is: `Annotated[int, At("@Id")]`. `options` are the keys of a job file's field."""

    def __init__(self, path: str, **options: Any) -> None:
        self.path, self.options = path, options

    def __repr__(self) -> str:
        return f"At({', '.join([repr(self.path), *(f'{key}={value!r}' for key, value in self.options.items())])})"


class Member(NamedTuple):
    """A dataclass field, with its annotation taken apart."""

    field: dataclasses.Field[Any]
    at: At
    item: Any  # the type of its value, or of its list's items
    is_list: bool
    is_optional: bool


def members(struct: type) -> list[Member]:
    if not (isinstance(struct, type) and dataclasses.is_dataclass(struct)):
        raise JobError(f"{struct!r} is not a dataclass", "Declare the struct with @dataclass.")
    if _RESOLVED in vars(struct):
        return list(vars(struct)[_RESOLVED])
    try:
        hints = typing.get_type_hints(struct, include_extras=True)
    except NameError as error:
        raise JobError(
            f"{struct.__name__}: {error}", "Define the annotations' names at the top of the module."
        ) from None
    return [_member(field, hints[field.name]) for field in dataclasses.fields(struct) if field.init]


def resolve(struct: type) -> None:
    """Keeps a dataclass's members with it. Spark sends it to executors without the names in its annotations."""
    known = members(struct)
    setattr(struct, _RESOLVED, known)
    for member in known:
        if dataclasses.is_dataclass(member.item) and isinstance(member.item, type):
            resolve(member.item)


def _member(field: dataclasses.Field[Any], hint: Any) -> Member:
    at, is_list, is_optional = At(field.name), False, False
    while True:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin is Annotated:
            at = next((mark for mark in arguments if isinstance(mark, At)), at)
        elif origin in (typing.Union, types.UnionType) and len(arguments) == 2 and types.NoneType in arguments:
            is_optional |= not is_list
        elif origin is list and not is_list:
            is_list = True
        else:
            return Member(field, at, hint, is_list, is_optional)
        hint = next(argument for argument in arguments if argument is not types.NoneType)


def struct_fields(struct: type, within: tuple[type, ...] = ()) -> dict[str, dict[str, Any]]:
    """The `fields` of a job file that means the same. A field that cannot be None and has no default is required."""
    if struct in within:
        raise JobError(f"{struct.__name__} contains itself", 'Read the inner part as markup: At(path, type="xml").')
    fields = {}
    for field, at, item, is_list, is_optional in members(struct):
        keys: dict[str, Any] = {
            "path": at.path,
            "list": "join" in at.options or (is_list and "split" not in at.options),
        }
        if dataclasses.is_dataclass(item) and isinstance(item, type):
            keys["fields"] = struct_fields(item, (*within, struct))
        elif item in _TYPES:
            keys["type"] = _TYPES[item]
        elif "type" not in at.options:
            example = "decimal(18,2)" if item is decimal.Decimal else "string"
            raise JobError(
                f"{struct.__name__}.{field.name}: {getattr(item, '__name__', item)} does not say which type to read",
                f'Use str, int, float, bool, date, datetime, a dataclass or a list, or add At(path, type="{example}").',
            )
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if at.options.get("type") != "exists" and not is_list:
            keys["required"] = default is dataclasses.MISSING and not is_optional
            keys["default"] = None if default is dataclasses.MISSING else default
        fields[field.name] = keys | at.options
    return fields
