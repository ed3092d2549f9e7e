"""From a survey to the fields that hold all of it, and change no value."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from recordreaders.errors import DataError
from recordreaders.model.job import Field, Job
from recordreaders.model.paths import OWN_TEXT
from recordreaders.model.types import MAX_PRECISION
from recordreaders.scan.survey import Node
from recordreaders.schema.names import Names

VALUE, RECORD = "_value", "_record"
_PREFERENCE = ("int64", "float64", "decimal", "bool", "date", "timestamp", "timestamptz")
_SHORT_DECIMAL = 18  # the most digits that fit in eight bytes


def too_many_columns(job: Job) -> DataError:
    return DataError(
        f"the records would make more than {job.limits.columns:,} columns",
        "Name the fields, choose a smaller --record, lower --max-inferred-depth, or raise --max-columns.",
    )


def merged(kinds: Iterable[Node]) -> Node:
    """Several kinds of record share one table."""
    record = Node()
    for kind in kinds:
        record.name = record.name or kind.name
        record.absorb(kind)
    return record


def infer_fields(job: Job, kinds: list[Node]) -> Job:
    """The job with its fields, and with any namespaces that those need. `kinds` are the records' nodes."""
    inference = _Inference(job.namespaces)
    is_several = len({kind.local for kind in kinds}) > 1 or "|" in str(job.record)
    fields = inference.members(merged(kinds), [RECORD] * is_several)
    if is_several or not fields:
        fields = {RECORD: Field(path="local-name()")} | fields
    if count_columns(fields) > job.limits.columns:
        raise too_many_columns(job)
    return msgspec.structs.replace(job, fields=fields, namespaces=inference.namespaces)


def count_columns(fields: dict[str, Field]) -> int:
    return sum(count_columns(field.fields) or 1 for field in fields.values())


def type_of(node: Node) -> str:
    digits = node.whole_digits + node.scale
    fitting = (node.candidates or set()) - ({"decimal"} if digits > MAX_PRECISION else set())
    name = next((name for name in _PREFERENCE if name in fitting), "string")
    precision = _SHORT_DECIMAL if digits <= _SHORT_DECIMAL else MAX_PRECISION
    return f"decimal({precision},{node.scale})" if name == "decimal" else name


def is_too_deep(node: Node) -> bool:
    return node.has_children and not node.children


def is_flag(node: Node) -> bool:
    return not (node.is_attribute or node.below or node.has_children or node.values or node.nils or node.repeats)


class _Inference:
    def __init__(self, namespaces: dict[str, str]) -> None:
        self.namespaces = dict(namespaces)

    def members(self, node: Node, reserved: Iterable[str] = ()) -> dict[str, Field]:
        """Attributes, own text, and children; those that are structs come last, as they must in a job file."""
        has_value = node.is_mixed or node.has_text
        names = Names([*reserved, *[VALUE] * has_value])
        children = {
            names.claim(name): self._element(child, path)
            for child, name, path in self._spelled([] if node.is_mixed else node.children)
        }
        of_children = Names(children)
        fields = {
            names.claim(f"_{name}" if name in of_children else name): Field(path=f"@{path}", type=type_of(attribute))
            for attribute, name, path in self._spelled(node.attributes)
        }
        if has_value:
            fields[VALUE] = (
                Field(path=".", type="inner_xml") if node.is_mixed else Field(path=OWN_TEXT, type=type_of(node))
            )
        return fields | dict(sorted(children.items(), key=lambda entry: bool(entry[1].fields)))

    def _element(self, node: Node, path: str) -> Field:
        if is_too_deep(node) and not node.is_mixed:
            return Field(path=path, is_list=node.repeats, type="xml")
        if node.attributes or (node.children and not node.is_mixed):
            return Field(path=path, is_list=node.repeats, fields=self.members(node))
        kind = "inner_xml" if node.is_mixed else "exists" if is_flag(node) else type_of(node)
        return Field(path=path, is_list=node.repeats, type=kind)

    def _spelled(self, siblings: list[Node]) -> list[tuple[Node, str, str]]:
        """Each with a name for its column, and a name test. Only siblings of one local name need their namespaces."""
        namesakes = Counter(node.local for node in siblings)
        return [
            (node, node.local, node.local)
            if namesakes[node.local] == 1
            else (node, node.name.replace(":", "_"), f"{self._prefix(node)}:{node.local}")
            for node in siblings
        ]

    def _prefix(self, node: Node) -> str:
        written = node.name.rpartition(":")[0]
        if written == "xml":
            return written
        prefix = next((prefix for prefix, uri in self.namespaces.items() if uri == node.uri), None)
        if prefix is None:
            prefix = Names(self.namespaces).claim(written or ("default" if node.uri else "none"))
            self.namespaces[prefix] = node.uri
        return prefix


def can_hold(fields: dict[str, Field], namespaces: dict[str, str], node: Node) -> bool:
    """Whether fields that were inferred from other records hold these too, with nothing lost or changed."""
    by_path = {field.path: field for field in fields.values()}
    prefixes = {uri: prefix for prefix, uri in namespaces.items()} | {"http://www.w3.org/XML/1998/namespace": "xml"}
    is_markup = "." in by_path
    if not is_markup and (
        node.is_mixed or (node.has_text and not (OWN_TEXT in by_path and _fits(by_path[OWN_TEXT], node)))
    ):
        return False
    used = set()
    for inner in node.attributes if is_markup else node.below.values():
        mark = "@" * inner.is_attribute
        field = by_path.get(f"{mark}{prefixes.get(inner.uri)}:{inner.local}") or by_path.get(mark + inner.local)
        if field is None or field.path in used or (inner.repeats and not field.is_list):
            return False
        used.add(field.path)
        if not (
            can_hold(field.fields, namespaces, inner) and not is_too_deep(inner)
            if field.fields
            else _holds_whole(field, inner)
        ):
            return False
    return True


def _holds_whole(field: Field, node: Node) -> bool:
    if field.type in ("xml", "inner_xml"):
        return field.type == "xml" or not node.attributes
    if field.type == "exists":
        return is_flag(node)
    return not (node.below or node.has_children) and _fits(field, node)


def _fits(field: Field, node: Node) -> bool:
    kind = field.value_type
    if kind.name == "string" or node.candidates is None:
        return True
    has_room = kind.name != "decimal" or (node.scale == kind.scale and node.whole_digits + node.scale <= kind.precision)
    return kind.name in node.candidates and has_room
