"""Split XML dumps exactly into records, and turn those into typed rows."""

import importlib
from typing import TYPE_CHECKING, Any

from recordreaders.errors import DataError, Error, JobError, StorageError

if TYPE_CHECKING:
    from recordreaders.api.extract import extract
    from recordreaders.api.read import Record, read, records, rows
    from recordreaders.model.structs import At
    from recordreaders.pipelines.summary import Summary

__version__ = "0.1.0"
__all__ = [
    "At",
    "DataError",
    "Error",
    "JobError",
    "Record",
    "StorageError",
    "Summary",
    "extract",
    "read",
    "records",
    "rows",
]

# Imported when first used, so that `--help` need not wait for pyarrow.
_HOMES = {
    "api.extract": ("extract",),
    "api.read": ("Record", "read", "records", "rows"),
    "model.structs": ("At",),
    "pipelines.summary": ("Summary",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
