"""The keyword arguments that describe an output of rows."""

import os
from typing import Any

from recordreaders.api.options import Path
from recordreaders.errors import JobError
from recordreaders.sinks.outputs import Output
from recordreaders.sinks.sink import Mode

_MODES: tuple[Mode, ...] = ("overwrite", "append", "overwrite_partitions")


def take_output(output: Path | None, options: dict[str, Any]) -> Output:
    """Removes the output's own from `options`."""
    modes = [mode for mode in _MODES if options.pop(mode, False)]
    if len(modes) > 1:
        raise JobError(f"{' and '.join(modes)} exclude each other", "Choose one.")
    target = None if output in (None, "-") else os.fspath(output or "")
    if isinstance(output, os.PathLike) and os.path.isdir(output):  # a Path cannot keep a slash at its end
        target = f"{target}/"
    keys = ("format", "compression", "escape", "null", "header", "table", "timezone")
    given = {key: options.pop(key) for key in keys if key in options}
    for key in ("partition_by", "key"):
        columns = options.pop(key, ())
        given[key] = [columns] if isinstance(columns, str) else list(columns)
    return Output(target, mode=modes[0] if modes else "create", **given)
