"""The class that a streaming job extends."""

import dataclasses
import typing
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

from recordreaders.api.options import Path, job_from
from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.job import arrow_schema
from recordreaders.model.structs import resolve
from recordreaders.pipelines.functions import Functions, Structs
from recordreaders.pipelines.streaming import JobSummary
from recordreaders.sources.inputs import Inputs

Declared = type | tuple[type, ...] | None


class StreamingJob:
    """Name a `record` and a `struct`, and define any of these methods:

    - `map(self, struct)` gives None, a struct, or any number of them.
    - `map_batch(self, batch)`, in its place, takes and gives a pyarrow `RecordBatch`.
    - `reduce(self, key, structs)` gets all mapped structs with one value of `key`, and gives structs.
    - `combine(self, key, structs)` gets some of them sooner, and gives fewer of the same kind.
    """

    record: ClassVar[str | None] = None
    struct: ClassVar[type]
    key: ClassVar[str | tuple[str, ...]] = ()
    # The dataclasses that `map` and `reduce` give. By default, those in their return annotations, or what they take.
    mapped: ClassVar[Declared] = None
    reduced: ClassVar[Declared] = None
    format: ClassVar[str | None] = None  # of an output whose name tells none
    input_format: ClassVar[str] = "xml"
    options: ClassVar[Mapping[str, Any]] = {}  # for reading, as in `recordreaders.read`: where, namespaces, encoding...

    @cached_property
    def _counters(self) -> Counter[str]:
        return Counter()

    def count(self, name: str, amount: int = 1) -> None:
        """Adds to a counter. The run's summary has the totals."""
        self._counters[str(name)] += amount

    def run(self, inputs: Inputs, output: Path | None = None, **options: Any) -> JobSummary:
        """Takes the arguments of `recordreaders.extract`, and those of `api.running.run_job`."""
        from recordreaders.api.running import run_job

        return run_job(self, inputs, output, **options)


def functions_of(job: StreamingJob, table: str | None = None) -> Functions:
    """Checks the job's declarations. `table` names the output, in place of its struct."""
    name = type(job).__name__
    if not hasattr(job, "struct"):
        raise JobError(f"{name} has no struct", "Set `struct` to a dataclass.")
    methods = {key: getattr(job, key, None) for key in ("map", "map_batch", "combine", "reduce")}
    for theirs, ours in {"mapper": "map", "combiner": "combine", "reducer": "reduce"}.items():
        if hasattr(job, theirs) and not methods[ours]:
            raise JobError(f"{name}.{theirs} would never be called", f"Name it {ours}.")
    if methods["map"] and methods["map_batch"]:
        raise JobError(f"{name} has both map and map_batch", "Keep one.")
    if methods["combine"] and not methods["reduce"]:
        raise JobError(f"{name} combines, but does not reduce", "Define reduce. It may be the same: reduce = combine")
    mapped = _structs("mapped", job.mapped or _annotated(methods["map"]) or job.struct)
    reduced = _structs("reduced", job.reduced or _annotated(methods["reduce"]) or tuple(mapped.schemas))
    if not (methods["map"] or methods["map_batch"]) and list(mapped.schemas) != [job.struct]:
        raise JobError(f"{name} declares what it maps to, but has no map", "Define map, or leave `mapped` out.")
    key = (job.key,) if isinstance(job.key, str) else tuple(job.key)
    if bool(key) != bool(methods["reduce"]):
        raise JobError(f"{name} has only one of key and reduce", "Set `key` to the fields that reduce's structs share.")
    for struct, schema in mapped.schemas.items():
        for field in (field for field in key if field not in schema.names):
            raise JobError(f"the key {quoted(field)} is no field of {struct.__name__}", suggest(field, schema.names))
    _structs("struct", job.struct)
    output = reduced if methods["reduce"] else mapped
    if table and len(output.schemas) > 1:
        raise JobError("each of the job's structs is a table, under its own name", "Leave --table out.")
    output.table = table
    return Functions(name, job.struct, mapped, reduced, job._counters, key=key, **methods)


def _structs(attribute: str, declared: type | tuple[type, ...]) -> Structs:
    kinds = declared if isinstance(declared, (tuple, list)) else (declared,)
    structs = Structs(attribute, {kind: arrow_schema(job_from({"struct": kind}).fields) for kind in kinds})
    if len(structs.tables) < len(structs.schemas):
        raise JobError(f"two of the job's {attribute} dataclasses have one name", "Rename one.")
    for kind, schema in structs.schemas.items():
        if not schema.names:
            raise JobError(f"{kind.__name__} has no fields", "Declare them with their types: `name: str`.")
        resolve(kind)
    return structs


def _annotated(method: Callable[..., Any] | None) -> tuple[type, ...]:
    def dataclasses_in(hint: Any) -> Iterator[type]:
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            yield hint
        for argument in typing.get_args(hint):
            yield from dataclasses_in(argument)

    try:
        return tuple(dataclasses_in(typing.get_type_hints(method).get("return"))) if method else ()
    except NameError:  # it was imported only for a type checker
        return ()
