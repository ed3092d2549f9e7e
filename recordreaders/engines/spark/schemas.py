"""From a schema that is given to Spark to the fields that fill it."""

from collections.abc import Mapping

from msgspec.structs import replace
from pyspark.sql.types import ArrayType, DataType, StructType

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.model.job import Field
from recordreaders.model.types import TIME_TYPES, parse_type

_TYPES = {
    "string": "string",
    "int": "int32",
    "bigint": "int64",
    "double": "float64",
    "boolean": "bool",
    "date": "date",
    "timestamp_ntz": "timestamp",
    "timestamp": "timestamptz",
}


def fields_for(schema: StructType, known: Mapping[str, Field], above: str = "") -> dict[str, Field]:
    """Those of the known fields that the schema names, with its types."""
    fields = {}
    for column in schema.fields:
        # Spark's own source spells the attribute `id` as `_id`.
        attribute = next((field for field in known.values() if field.path == f"@{column.name[1:]}"), None)
        field = known.get(column.name, attribute if column.name.startswith("_") else None)
        if field is None:
            problem = f"the schema has a column {quoted(above + column.name)}, and there is no such field"
            raise JobError(problem, suggest(column.name, known) if known else "Give it a plain type.")
        fields[column.name] = _typed(field, column.dataType, above + column.name)
    return fields


def _typed(field: Field, kind: DataType, name: str) -> Field:
    if isinstance(kind, ArrayType):
        field, kind = field if field.gives_list else replace(field, is_list=True, join=None), kind.elementType
    elif field.gives_list:
        field = replace(field, is_list=False, split=None)
    if isinstance(kind, StructType):
        return replace(field, fields=fields_for(kind, field.fields, f"{name}."))
    spelling = kind.simpleString()
    if not (wanted := spelling if spelling.startswith("decimal(") else _TYPES.get(spelling)):
        raise JobError(f"column {quoted(name)} cannot be read as {spelling}", suggest(spelling, [*_TYPES, "decimal"]))
    if not field.fields and field.value_type.arrow == parse_type(wanted).arrow:
        return field
    return replace(field, type=wanted, fields={}, format=field.format if wanted in TIME_TYPES else None)
