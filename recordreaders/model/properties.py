"""Java's .properties files, in which RecordLoader, XQSync and Corb keep their settings."""

import os
from collections.abc import Iterable
from pathlib import Path

import javaproperties

from recordreaders.errors import JobError, quoted
from recordreaders.model.job_files import shipped_folder

SUFFIX = ".properties"


def read_properties(paths: Iterable[str | os.PathLike[str]], definitions: Iterable[str] = ()) -> dict[str, str]:
    """A later file beats an earlier one, and a definition KEY=VALUE beats all. A shipped file needs no folder."""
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
    return value.lower() not in ("", "0", "f", "false", "n", "no")
