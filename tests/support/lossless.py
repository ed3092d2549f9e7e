"""Checks that a row holds everything of its record, and that linked tables hold everything of their rows."""

import datetime as dt
from collections import defaultdict

import pyarrow as pa
from lxml import etree

from support import oracle

NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


def is_spelled(value, text):
    if value is None or isinstance(value, str):
        return (value or "") == text
    if isinstance(value, dt.date):
        return type(value).fromisoformat(text) == value
    if isinstance(value, float):
        return text in (repr(value), f"{value:.0f}")
    return (
        str(value).lower() if isinstance(value, bool) else format(value, "d" if isinstance(value, int) else "f")
    ) == text


def in_scope_of(element, markup):
    declarations = " ".join(f'xmlns{":" * bool(prefix)}{prefix or ""}="{uri}"' for prefix, uri in element.nsmap.items())
    return oracle.shape(etree.fromstring(f"<x {declarations}>{markup}</x>", etree.XMLParser(huge_tree=True)))[2]


def field_for(tag, mark, job, fields):
    name = etree.QName(tag)
    prefixes = {uri: prefix for prefix, uri in job.namespaces.items()} | {"http://www.w3.org/XML/1998/namespace": "xml"}
    paths = (f"{mark}{prefixes.get(name.namespace or '')}:{name.localname}", mark + name.localname)
    (key,) = (key for key, field in fields.items() if field.path in paths)
    return key


def check_row(element, row, job, fields):
    for name, text in element.attrib.items():
        assert name == NIL or is_spelled(row[field_for(name, "@", job, fields)], text), (name, text)
    if any(field.path == "." for field in fields.values()):
        assert in_scope_of(element, row["_value"] or "") == oracle.shape(element)[2]
        return
    children = defaultdict(list)
    for child in element.iterchildren("*"):
        children[field_for(child.tag, "", job, fields)].append(child)
    own_text = "".join(element.xpath("text()"))
    is_container = children or (
        "_value" not in row and any(not field.path.startswith("@") for field in fields.values())
    )
    assert not own_text.strip(" \t\r\n") if is_container else is_spelled(row.get("_value"), own_text), own_text
    for key, elements in children.items():
        field = fields[key]
        for child, value in zip(elements, row[key] if field.is_list else [row[key]], strict=True):
            if value is None and child.get(NIL):
                assert not len(child) and not child.text and len(child.attrib) == 1
            elif field.fields:
                check_row(child, value, job, field.fields)
            elif field.type == "xml":
                assert oracle.shape(etree.fromstring(value)) == oracle.shape(child)
            else:
                assert not child.attrib.keys() or child.attrib.keys() == [NIL]
                if field.type == "inner_xml":
                    assert in_scope_of(child, value) == oracle.shape(child)[2]
                else:
                    text = child.xpath("string()")
                    assert not child.xpath("*") and (
                        value and not text if field.type == "exists" else is_spelled(value, text)
                    )


def joined(layout, tables):
    """The nested rows, from each table's rows as dictionaries."""
    groups = {name: defaultdict(list) for name in tables}
    for name, rows in tables.items():
        key = layout.tables[name].key
        for row in sorted(rows, key=lambda row: [row[column] for column in key]):
            groups[name][tuple(row[column] for column in key[:-1])].append(row)

    def nest(table, key, kind, value, path):
        if pa.types.is_list(kind):
            return rows_of(table.children[path], key, kind.value_type)
        if not pa.types.is_struct(kind) or not value:
            return None if pa.types.is_struct(kind) else value
        given = {} if value is True else value
        return {
            member.name: nest(table, key, member.type, given.get(member.name), (*path, member.name)) for member in kind
        }

    def rows_of(table, parent_key, kind):
        return [
            nest(table, tuple(row[column] for column in table.key), kind, row, ())
            if pa.types.is_struct(kind)
            else row["value"]
            for row in groups[table.name][parent_key]
        ]

    return lambda schema: rows_of(next(iter(layout.tables.values())), (), pa.struct(schema))
