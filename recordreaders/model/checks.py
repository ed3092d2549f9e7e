"""Whether a job makes sense, beyond its keys and their types."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model import xpath
from recordreaders.model.conditions import parse_condition
from recordreaders.model.job import Field, Job
from recordreaders.model.paths import OFFSET, OWN_TEXT, PROVENANCE, record_paths, simple_path
from recordreaders.model.time_formats import compile_format
from recordreaders.model.types import MARKUP_TYPES, TIME_TYPES

MAX_LEVEL = 30


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the job an error lies."""
    try:
        yield
    except JobError as error:
        raise JobError(f"{place}: {error.problem}" if place else error.problem, error.remedy) from None


def check_job(job: Job) -> None:
    if job.tables and (job.record or job.fields or job.where):
        raise JobError("a job has either tables or a record of its own", "Move record, where and fields into a table.")
    if (job.begin is None) != (job.end is None) or "" in (job.begin, job.end):
        raise JobError("markers come in pairs", "Give both --begin and --end.")
    if job.begin and (job.tables or job.record not in (None, "/*")):
        raise JobError("markers stand in place of a record's name", "Give --begin and --end, or --record.")
    for name, table in job.by_table().items():
        with located(name and f"table {quoted(name)}"):
            if table.record is not None:
                record_paths(table.record, job.namespaces)
            with located("where"):
                if table.where is not None and parse_condition(table.where, job.namespaces) is None:
                    _check_xpath(table.where, table, 0)
            _check_fields(table.fields, table, 0, "")


def is_streamable(field: Field, namespaces: dict[str, str], is_top: bool = True) -> bool:
    """Whether the scanner can fill the field by itself. If not, lxml does."""
    if field.path in PROVENANCE:
        return True
    path = simple_path(field.path, namespaces)
    if path is None or (path.level and not is_top):
        return False
    if field.fields and (path.ends_in_attribute or path.takes != "value"):
        return False
    return all(is_streamable(inner, namespaces, False) for inner in field.fields.values())


def _check_fields(fields: dict[str, Field], job: Job, depth: int, prefix: str, in_lxml: bool = False) -> None:
    for name, field in fields.items():
        inner_depth = 0
        with located(f"field {quoted(prefix + name)}"):
            if not name:
                raise JobError("its name is empty", "Give it one.")
            _check_options(field)
            needs_lxml = in_lxml or not is_streamable(field, job.namespaces)
            if field.path in PROVENANCE:
                plain = Field(path=field.path, type=field.type, required=field.required)
                if prefix or field != plain or field.type not in ("string", "int64" if field.path == OFFSET else ""):
                    raise JobError(f"{field.path} takes no options", "Make it a plain field at the top of the job.")
            elif needs_lxml:
                inner_depth = _check_xpath(re.sub(f"{OWN_TEXT}$", ".", field.path), job, depth)
            else:
                _check_simple(field, job)
        _check_fields(field.fields, job, inner_depth, f"{prefix}{name}.", needs_lxml)


def _check_simple(field: Field, job: Job) -> None:
    path = simple_path(field.path, job.namespaces)
    if path and field.type in MARKUP_TYPES and (path.ends_in_attribute or path.takes != "value"):
        raise JobError(f"only an element can be {field.type}", "Make the field a string.")
    if path and path.level > MAX_LEVEL:
        raise JobError(f"its path goes up more than {MAX_LEVEL} levels", "Read a nearer ancestor.")


def _check_xpath(expression: str, job: Job, depth: int) -> int:
    from lxml import etree

    paths = record_paths(job.record, job.namespaces) if job.record else []
    inner_depth = xpath.least_depth(expression, depth, bool(paths) and all(len(path) == 1 for path in paths))
    try:
        etree.XPath(xpath.rewrite(expression, job.namespaces))(etree.Element("record"))
    except etree.XPathError as error:
        raise JobError(f"{quoted(expression)} is not XPath 1.0 ({error})", "Correct it.") from None
    return inner_depth


def _check_options(field: Field) -> None:
    kind = field.value_type
    if field.path.startswith("#") and field.path not in (OWN_TEXT, *PROVENANCE):
        raise JobError(f"unknown path {quoted(field.path)}", suggest(field.path, (OWN_TEXT, *PROVENANCE)))
    for_values = [key for key in ("format", "default", "extract", "split", "join") if getattr(field, key) is not None]
    if field.fields and (for_values or field.type != "string"):
        raise JobError(
            f"it has fields, so it cannot have {(for_values or ['a type'])[0]}", "Give that to one of its fields."
        )
    if kind.name == "exists" and (for_values or field.is_list):
        raise JobError(f"an exists field cannot have {(for_values or ['list'])[0]}", "Remove it.")
    if field.format is not None:
        if kind.name not in TIME_TYPES:
            raise JobError("format is for dates and times", f"Set type to one of: {', '.join(TIME_TYPES)}.")
        compile_format(field.format, kind.name)
    if field.join is not None and not (kind.is_text and (field.is_list or field.split is not None)):
        raise JobError("join needs a list of strings", "Add list = true, and leave the type out.")
    if field.default is not None and field.gives_list:
        raise JobError("a list cannot have a default", "Remove it: a list with no match is empty.")
    if isinstance(field.default, (list, dict)):
        raise JobError("its default is no single value", "Give a string, number, boolean or date.")
