"""URIs and collections, as RecordLoader makes them."""

import os
import re
from functools import lru_cache

from recordreaders.pipelines.loading.settings import LoadSettings
from recordreaders.stores.document import Metadata, percent_encoded

BATCH_COLLECTION = "com.marklogic.ps.RecordLoader.{}"  # with the milliseconds from 1970 to the load's start
_BLANKS = " \t\r\n"


def is_nameless(source: str) -> bool:
    return source in ("<stdin>", "<stream>")


class Naming:
    """For the documents of one input."""

    def __init__(self, settings: LoadSettings, source: str, is_archive: bool, started: int) -> None:
        self._settings = settings
        self.source = source.encode(errors="backslashreplace").decode()
        # An archive is known by its whole path.
        file = "" if settings.takes_whole_files or is_nameless(source) else self.source
        file = file if is_archive else os.path.basename(file)
        prefix = settings.uri_prefix
        self._head = prefix + "/" * (prefix[-1:] not in "/") + os.path.splitext(file)[0] * settings.basename
        self._separator = "/" * (self._head[-1:] not in "/")
        added = [BATCH_COLLECTION.format(started)] * settings.batch_collection
        added += [file] if file and settings.file_collection else []
        self.metadata: Metadata = settings.metadata._replace(
            collections=tuple(dict.fromkeys([*settings.collections, *added]))
        )

    def uri(self, *parts: str) -> str | None:
        """None if the id, or a part of it, is empty."""
        parts = tuple([part.strip(_BLANKS) for part in parts])
        name = "/".join(parts)
        if self._settings.strip_id:
            name = re.sub(self._settings.strip_id, "", name, count=1)
        if not name or "" in parts:
            return None
        return f"{self._head}{'' if name[0] == '/' else self._separator}{name}{self._settings.uri_suffix}"

    def id_of_file(self, path: str) -> str:
        path = re.sub(r"\\+", "/", path) if self._settings.normalize_paths else path
        return percent_encoded(path) if self._settings.escape_ids else path


naming_for = lru_cache(maxsize=64)(Naming)
