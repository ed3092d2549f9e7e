"""Split XML dumps exactly into records, and turn those into typed rows."""

import importlib
from typing import TYPE_CHECKING, Any

from recordreaders.errors import DataError as DataError
from recordreaders.errors import Error as Error
from recordreaders.errors import JobError as JobError
from recordreaders.errors import StorageError as StorageError
from recordreaders.version import __version__ as __version__

if TYPE_CHECKING:
    from recordreaders.api.documents import get as get
    from recordreaders.api.documents import query as query
    from recordreaders.api.documents import uris as uris
    from recordreaders.api.extract import extract as extract
    from recordreaders.api.inspect import Inspection as Inspection
    from recordreaders.api.inspect import inspect as inspect
    from recordreaders.api.load import load as load
    from recordreaders.api.read import Record as Record
    from recordreaders.api.read import read as read
    from recordreaders.api.read import records as records
    from recordreaders.api.read import rows as rows
    from recordreaders.api.reprocess import reprocess as reprocess
    from recordreaders.api.split import split as split
    from recordreaders.api.streaming import StreamingJob as StreamingJob
    from recordreaders.api.sync import sync as sync
    from recordreaders.cli.launching import launch as launch
    from recordreaders.model.structs import At as At
    from recordreaders.pipelines.loading.load import LoadSummary as LoadSummary
    from recordreaders.pipelines.summary import Summary as Summary

# Imported when first used, so that `--help` need not wait for pyarrow.
_HOMES = {
    "api.documents": ("get", "query", "uris"),
    "api.extract": ("extract",),
    "api.inspect": ("Inspection", "inspect"),
    "api.load": ("load",),
    "api.read": ("Record", "read", "records", "rows"),
    "api.reprocess": ("reprocess",),
    "api.sync": ("sync",),
    "api.split": ("split",),
    "api.streaming": ("StreamingJob",),
    "cli.launching": ("launch",),
    "model.structs": ("At",),
    "pipelines.loading.load": ("LoadSummary",),
    "pipelines.summary": ("Summary",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *(name for names in _HOMES.values() for name in names)})
