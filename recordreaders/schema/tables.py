"""The tables of a run. When they are normalized, each list is a table of its own, linked to its parent by a key.

A record's key is its number in the input, from 1. A list's item has its parent's key, and its position, from 1.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from recordreaders.model import arrays
from recordreaders.schema.names import Names


@dataclass
class Table:
    name: str
    schema: pa.Schema
    key: tuple[str, ...] = ()  # the first columns; all but the last of them are the parent's key
    parent: str | None = None
    children: dict[tuple[str, ...], "Table"] = field(default_factory=dict)  # by the path of their list


class Layout:
    """Picklable. `tables` has each parent before its children."""

    def __init__(self, schemas: Mapping[str, pa.Schema], normalize: bool = False) -> None:
        self.is_normalized, self.tables = normalize, dict[str, Table]()
        self._names = Names(schemas)
        for name, schema in schemas.items():
            if normalize:
                self._add(name, list(schema), None, Names(_all_names(pa.struct(schema))), [])
            else:
                self.tables[name] = Table(name, schema)

    @property
    def schemas(self) -> dict[str, pa.Schema]:
        return {name: table.schema for name, table in self.tables.items()}

    def _add(self, name: str, columns: list[pa.Field], parent: Table | None, taken: Names, keys: list[str]) -> Table:
        depth = len(parent.key) if parent else 0
        if depth == len(keys):
            keys.append(taken.claim("_position" if depth else "_key"))
        table = self.tables[name] = Table(
            name, pa.schema([]), tuple(keys[: depth + 1]), parent.name if parent else None
        )

        def without_lists(members: list[pa.Field], path: tuple[str, ...]) -> Iterator[pa.Field]:
            for member in members:
                inner = (*path, member.name)
                if pa.types.is_list(member.type):
                    item = member.type.value_type
                    item_columns = list(item) if pa.types.is_struct(item) else [pa.field("value", item)]
                    child_name = self._names.claim("_".join((name, *inner)))
                    table.children[inner] = self._add(child_name, item_columns, table, taken, keys)
                elif pa.types.is_struct(member.type):  # one that held only lists is left as whether it is there
                    rest = list(without_lists(list(member.type), inner))
                    yield pa.field(member.name, pa.struct(rest) if rest else pa.bool_())
                else:
                    yield member

        key_columns = [pa.field(key, pa.int32() if place else pa.int64()) for place, key in enumerate(table.key)]
        table.schema = pa.schema([*key_columns, *without_lists(columns, ())])
        return table

    def split(
        self, name: str, rows: pa.RecordBatch, records_before: int, keep: pa.Array | None
    ) -> Iterator[tuple[str, pa.RecordBatch]]:
        """A batch for each table, parents first. `keep` tells which of the records from there on the rows are."""
        if not self.is_normalized:
            yield name, rows
            return
        import pyarrow.compute as pc

        places = (
            pa.arange(0, rows.num_rows) if keep is None else pc.indices_nonzero(keep)[: rows.num_rows].cast(pa.int64())
        )
        keys = pc.add(places, arrays.integer(records_before + 1))
        yield from _split(self.tables[name], [keys], dict(zip(rows.schema.names, rows.columns, strict=True)))


def _all_names(kind: pa.DataType) -> Iterator[str]:
    for index in range(kind.num_fields):
        yield kind.field(index).name
        yield from _all_names(kind.field(index).type)


def _members(struct: pa.Array) -> dict[str, pa.Array]:
    return dict(zip(struct.type.names, struct.flatten(), strict=True))


def _split(table: Table, keys: list[pa.Array], columns: dict[str, pa.Array]) -> Iterator[tuple[str, pa.RecordBatch]]:
    import pyarrow.compute as pc

    kept = [_pruned(columns[column.name], column.type) for column in list(table.schema)[len(keys) :]]
    yield table.name, pa.RecordBatch.from_arrays([*keys, *kept], schema=table.schema)
    for path, child in table.children.items():
        lists = columns[path[0]]
        for name in path[1:]:
            lists = pc.struct_field(lists, [lists.type.get_field_index(name)])
        items, parents = lists.flatten(), pc.list_parent_indices(lists)
        first_items = pc.subtract(lists.offsets, lists.offsets[0]).take(parents)
        positions = pc.subtract(pa.arange(1, len(items) + 1), first_items).cast(pa.int32())
        item_columns = _members(items) if pa.types.is_struct(items.type) else {"value": items}
        yield from _split(child, [*(key.take(parents) for key in keys), positions], item_columns)


def _pruned(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    if not pa.types.is_struct(kind):
        return column.is_valid()
    members = _members(column)
    kept = [_pruned(members[member.name], member.type) for member in kind]
    return pa.StructArray.from_arrays(kept, fields=list(kind), mask=column.is_null())
