"""Applies a module's updates together. Each names its node by a path in the document as the module saw it."""

import copy
from collections import defaultdict
from dataclasses import replace
from typing import Any

from lxml import etree

from recordreaders.errors import quoted
from recordreaders.modules import trees
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.stores.document import Document, Metadata, Permission

_REMOVALS = ("node-replace", "node-delete")
_TEXT = "recordreaders-text"


def apply_updates(updates: list[list[str]], workspace: Workspace) -> None:
    by_uri = defaultdict[str, list[list[str]]](list)
    for action, uri, *parts in updates:
        if not uri:
            raise ModuleError(f"xdmp:{action} is given a node that is in no stored document, or an empty URI")
        by_uri[uri].append([action, *parts])
    for uri, asked in by_uri.items():
        edits = [one for one in asked if one[0].startswith("node-")]
        whole = [one for one in asked if one[0] in ("document-insert", "document-delete")]
        if len(whole) + bool(edits) > 1:
            raise ModuleError(f"conflicting updates of {quoted(uri, 300)}")
        document = workspace.get(uri)
        if whole and whole[0][0] == "document-insert":
            document = _inserted(document or Document(uri, b""), *whole[0][1:])
        if document is None:
            raise ModuleError(f"there is no document {quoted(uri, 300)} to update")
        if whole == [["document-delete"]]:
            workspace.delete(uri)
            continue
        metadata = document.metadata
        for action, *parts in asked:
            metadata = _amended(metadata, action, parts)
        document = replace(document, metadata=metadata)
        workspace.put(_edited(document, edits) if edits else document)


def _inserted(document: Document, format: str, text: str) -> Document:
    if format == "text":
        return replace(document, content=text.encode(), metadata=document.metadata._replace(format=format))
    root = trees.parse(text.encode(), "the new document")
    if document.content and document.metadata.format == "xml" and trees.is_same_xml(root, trees.root_of(document)):
        return document
    return trees.with_xml(document, trees.serialized(root))


def _amended(metadata: Metadata, action: str, parts: list[str]) -> Metadata:
    if action == "document-set-quality":
        return metadata._replace(quality=int(parts[0]))
    if action == "permit":
        capability, _, role = parts[0].partition(" ")
        return metadata._replace(
            permissions=tuple(dict.fromkeys([*metadata.permissions, Permission(role, capability)]))
        )
    names = {
        "document-add-collections": [*metadata.collections, *parts],
        "document-set-collections": parts,
        "document-remove-collections": [name for name in metadata.collections if name not in parts],
    }
    return metadata._replace(collections=tuple(dict.fromkeys(names[action]))) if action in names else metadata


def _edited(document: Document, edits: list[list[str]]) -> Document:
    """Text is held in stand-in elements meanwhile, so that every node is one of lxml's."""
    root = trees.root_of(document)
    before, removed = trees.serialized(root), [tuple(one[2:]) for one in edits if one[0] in _REMOVALS]
    replaced = [tuple(one[2:]) for one in edits if one[0] == "node-replace"]
    if any(removed.count(path) > 1 for path in replaced):
        raise ModuleError("conflicting updates: one node is replaced twice, or replaced and deleted")
    for action, _, *path in edits:
        reach = len(path) + (action == "node-insert-child")
        if any(tuple(path[:depth]) in removed for depth in range(reach)) and action != "node-delete":
            raise ModuleError("conflicting updates: a node is changed inside one that is replaced or deleted")
    stand_ins: dict[tuple[Any, bool], Any] = {}
    edits = [one for place, one in enumerate(edits) if one[0] != "node-delete" or one not in edits[:place]]
    located = [(action, trees.parse(new.encode()), *_locate(root, path)) for action, new, *path in edits]
    for _, _, node, step in located:
        if step.startswith("t"):
            stand_ins[node, step == "tail"] = None
    for node, is_tail in stand_ins:
        stand_in = stand_ins[node, is_tail] = etree.Element(_TEXT)
        _stand_in(node, is_tail, stand_in)
    last_after: dict[Any, Any] = {}
    for action, new, node, step in sorted(located, key=lambda edit: edit[0] in _REMOVALS and edit[3][:1] != "@"):
        node = stand_ins[node, step == "tail"] if step.startswith("t") else node
        if step.startswith("@") or (new.attrib and action == "node-insert-child"):
            _edit_attributes(action, node, step[1:].removeprefix("{}"), new)
        elif new.attrib:
            raise ModuleError(f"xdmp:{action} cannot put an attribute there")
        if step.startswith("@"):
            continue
        if step == "document" or (node.getparent() is None and action != "node-insert-child"):
            if action != "node-replace" or len(new) != 1 or (step != "document" and node is not root):
                raise ModuleError(f"xdmp:{action} cannot be applied to the root; use xdmp:document-insert or -delete")
            root = copy.deepcopy(new[0])
            continue
        _edit_children(action, node, new, last_after)
    etree.strip_tags(root, _TEXT)
    return document if (after := trees.serialized(root)) == before else trees.with_xml(document, after)


def _locate(root: Any, path: list[str]) -> tuple[Any, str]:
    """A node and "", or an element and "@name", "text" or "tail"."""
    if not path:
        return root, "document"
    node: Any = root if int(path[0]) == len(list(root.itersiblings(preceding=True))) else etree.Comment("")
    for step in path[1:]:
        if step[0] == "@":
            return node, step
        if step[0] == "t":
            return (node, "text") if step == "t0" else (node[int(step[1:]) - 1], "tail")
        node = node[int(step)]
    return node, ""


def _stand_in(node: Any, is_tail: bool, stand_in: Any) -> None:
    if is_tail:
        stand_in.text, node.tail = node.tail, None
        node.addnext(stand_in)
    else:
        stand_in.text, node.text = node.text, None
        node.insert(0, stand_in)


def _edit_attributes(action: str, element: Any, name: str, new: Any) -> None:
    if not isinstance(element.tag, str) or element.tag == _TEXT or (name and (len(new) or new.text)):
        raise ModuleError(f"xdmp:{action} cannot put that kind of node there")
    if action in _REMOVALS and name not in new.attrib:
        element.attrib.pop(name, None)
    for key, value in new.attrib.items():
        if key in element.attrib and not (action == "node-replace" and key == name):
            raise ModuleError(f"the element has the attribute {quoted(key)} already")
        element.set(key, value)


def _edit_children(action: str, node: Any, new: Any, last_after: dict[Any, Any]) -> None:
    if new.text:
        _stand_in(new, False, etree.Element(_TEXT))
    if action == "node-insert-child":
        if not isinstance(node.tag, str) or node.tag == _TEXT:
            raise ModuleError("xdmp:node-insert-child needs an element")
        node.extend(new)
        return
    if node.tail:  # or lxml would move it with the node
        _stand_in(node, True, etree.Element(_TEXT))
    for child in list(new):
        if action == "node-insert-after":
            last_after.get(node, node).addnext(child)
            last_after[node] = child
        else:
            node.addprevious(child)
    if action in _REMOVALS:
        node.getparent().remove(node)
