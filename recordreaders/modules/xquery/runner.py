"""Runs a translated module, and answers what it asks of the store."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from recordreaders.errors import quoted
from recordreaders.modules import saxon, trees
from recordreaders.modules.module import Module
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.modules.xquery.translation import Translation
from recordreaders.modules.xquery.updates import apply_updates
from recordreaders.stores.document import Entry
from recordreaders.stores.store import Selection

_WITHOUT_EFFECT = ("document", "any", "ascending", "item-order", "eager", "lazy", "concurrent", "unchecked", "checked")


class XQueryRunner:
    takes_any = False

    def __init__(self, module: Module) -> None:
        self._module, self._saxon, translation = module, saxon.new_processor(), Translation(module)
        self.declared, self.required, self._streams = translation.declared, translation.required, translation.streams
        with saxon.compiling(module.name):
            compiler = self._saxon.new_xquery_processor()
            self._compiled = compiler.run_query_to_value(query_text=translation.query, encoding="UTF-8")
        self._function = self._compiled.head.get_function_value()

    def __call__(self, uri: str | None, workspace: Workspace, parameters: Mapping[str, Any]) -> Iterable[Any]:
        given = {**parameters, **({} if uri is None else {"URI": uri})}
        with saxon.explained(self._module.name):
            known = {f"${name}": self._text(str(value)) for name, value in given.items()}
            results: Any = None if uri is None else f"doc {uri}"
            while not isinstance(results, list):
                if results in known:
                    raise ModuleError(f"{self._module.name} asks twice for {quoted(results)}")
                if results:
                    known[results] = self._answer(results, workspace)
                environment = self._saxon.make_map({self._text(name): value for name, value in known.items()})
                results = json.loads(self._function.call([environment]).head.get_string_value(encoding="UTF-8"))
        if self._streams:
            return _listed(results[0][1], workspace)
        updates, values = [one for kind, one in results if kind == "do"], [one for one in results if one[0] != "do"]
        if self._module.role == "transform" and [kind for kind, _ in values] == ["node"]:
            text = values.pop()[1]
            updates.append(["document-insert", uri, "xml" if text.startswith("<") else "text", text])
        apply_updates(updates, workspace)
        return [value for _, value in values]

    def _text(self, text: str) -> Any:
        return self._saxon.make_string_value(text, encoding="UTF-8")

    def _answer(self, question: str, workspace: Workspace) -> Any:
        kind, _, key = question.partition(" ")
        if kind == "uris":
            return self._texts(_listed(key, workspace))
        if not (document := workspace.get(key)):
            return self._texts([])
        if kind == "collections":
            return self._texts(document.metadata.collections)
        if kind == "permissions":
            return self._texts(f"{capability} {role}" for role, capability in document.metadata.permissions)
        builder = self._saxon.new_document_builder()
        builder.set_base_uri("recordreaders:/" + "-".join(str(ord(char)) for char in key))  # XQuery cannot unescape
        return builder.parse_xml(xml_text=saxon.as_text(trees.root_of(document)), encoding="UTF-8")

    def _texts(self, texts: Iterable[str]) -> Any:
        xpath = self._saxon.new_xpath_processor()
        xpath.set_context(xdm_item=self._text(json.dumps(list(texts))))
        return xpath.evaluate("parse-json(.)?*") or self._saxon.empty_sequence()


def _listed(question: str, workspace: Workspace) -> Iterator[str]:
    """cts:uris."""
    start, options, query = json.loads(question)
    limit = None
    for option in (option for option in options if option not in _WITHOUT_EFFECT):
        if not (option.startswith("limit=") and option[6:].isdigit()):
            raise ModuleError(f"cts:uris has no option {quoted(option)} here")
        limit = int(option[6:])
    entries = workspace.entries(Selection(_collections(query)))
    return itertools.islice((one.uri for one in entries if one.uri >= start and _matches(query, one)), limit)


def _collections(query: Any) -> tuple[str, ...]:
    """Those of which a match must be in one, for the store's index."""
    kind, parts = _parts(query)
    return tuple(parts) if kind == "collection" else next(filter(None, map(_collections, parts * (kind == "and"))), ())


def _matches(query: Any, entry: Entry) -> bool:
    kind, parts = _parts(query)
    if kind == "collection":
        return any(name in parts for name in entry.metadata.collections)
    if kind == "document":
        return entry.uri in parts
    if kind == "directory":
        depth, *folders = parts
        below = (entry.uri[len(folder) :] for folder in folders if entry.uri.startswith(folder))
        return any(depth == "infinity" or "/" not in rest for rest in below)
    held = (_matches(part, entry) for part in parts)
    return all(held) if kind == "and" else any(held) == (kind == "or")


def _parts(query: Any) -> tuple[str, list[Any]]:
    if not (isinstance(query, dict) and "kind" in query):
        raise ModuleError(f"{quoted(str(query))} is no cts query that is available")
    return query["kind"], query["parts"]
