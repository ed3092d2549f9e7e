"""The file of bad records: a JSON object on each line."""

import base64
import json
import os
from typing import TYPE_CHECKING, Any

from recordreaders.sinks.storage import unwritable

if TYPE_CHECKING:
    from recordreaders.pipelines.splits import Reject


class RejectsFile:
    """Written as the run goes, so that it also explains a run that fails."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        with unwritable(self.path):
            self._file = open(self.path, "w", encoding="ascii")  # noqa: SIM115

    def write(self, entries: list[dict[str, Any]]) -> None:
        with unwritable(self.path):
            self._file.writelines(json.dumps(entry) + "\n" for entry in entries)
            self._file.flush()

    def close(self) -> None:
        with unwritable(self.path):
            self._file.close()


def entry_for(reject: "Reject", table: str) -> dict[str, Any]:
    error, raw = reject.error, reject.raw.decode(errors="replace")
    entry = {"source": error.source, "offset": error.offset, "line": error.line, "length": reject.length}
    entry |= {"reason": error.reason, "raw": raw}
    if raw.encode() != reject.raw:
        entry["raw_base64"] = base64.b64encode(reject.raw).decode()
    return entry | {"table": table} if table else entry
