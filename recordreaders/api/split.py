"""Writing one record a line."""

from typing import Any, Unpack

from recordreaders.api.extract import extract
from recordreaders.api.options import JobOptions, Options, Path
from recordreaders.api.read import with_fields
from recordreaders.model.job import Field
from recordreaders.pipelines.summary import Summary
from recordreaders.sinks.formats import RECORD_LINES
from recordreaders.sources.inputs import Inputs


def split(
    inputs: Inputs,
    output: Path | None = None,
    *,
    table: str | None = None,
    compression: str | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Summary:
    """Write each record as one line of XML that parses alone and has no tab: to a file, a folder or stdout."""
    job = with_fields(options, table, {"xml": Field(path=".", type="xml")})
    running: dict[str, Any] = {key: value for key, value in options.items() if key not in JobOptions.__optional_keys__}
    return extract(
        inputs, output, format=RECORD_LINES, compression=compression, overwrite=overwrite, job=job, **running
    )
