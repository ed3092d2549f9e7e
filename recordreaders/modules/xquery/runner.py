"""Runs a translated module, and answers what it asks of the store."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from recordreaders.errors import quoted
from recordreaders.modules import saxon, trees
from recordreaders.modules.module import Module
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.modules.xquery.listing import Spool, listed
from recordreaders.modules.xquery.translation import Translation
from recordreaders.modules.xquery.updates import apply_updates


class XQueryRunner:
    takes_any = False

    def __init__(self, module: Module) -> None:
        self._module, self._saxon, translation = module, saxon.new_processor(), Translation(module)
        self.declared, self.required = translation.declared, translation.required
        with saxon.compiling(module.name):
            compiler = self._saxon.new_xquery_processor()
            self._compiled = compiler.run_query_to_value(query_text=translation.query, encoding="UTF-8")
        self._function = self._compiled.head.get_function_value()

    def __call__(self, uri: str | None, workspace: Workspace, parameters: Mapping[str, Any]) -> Iterable[Any]:
        with saxon.explained(self._module.name):
            environment = _Environment(self._saxon, workspace, {**parameters, **({} if uri is None else {"URI": uri})})
            if uri is not None:
                with suppress(ModuleError):  # it need not be XML, unless the module asks for it
                    environment.answer(f"doc {uri}")
            while isinstance(results := self._results(environment), str):
                environment.answer(results)
        updates, values = [one for kind, one in results if kind == "do"], [one for one in results if one[0] != "do"]
        if self._module.role == "transform" and [kind for kind, _ in values] == ["node"]:
            text = values.pop()[1]
            updates.append(["document-insert", uri, "xml" if text.startswith("<") else "text", text])
        apply_updates(updates, workspace)
        parts = [environment.spooled(value) if kind == "listing" else [value] for kind, value in values]
        return itertools.chain.from_iterable(parts)

    def _results(self, environment: "_Environment") -> Any:
        """Pairs of kind and value; or a question that the module needs an answer to."""
        return json.loads(self._function.call([environment.as_map()]).head.get_string_value(encoding="UTF-8"))


class _Environment:
    """$rr:env: the parameters, and the answers so far. Each is one item, because Saxon's `make_map` takes no more."""

    def __init__(self, processor: Any, workspace: Workspace, parameters: Mapping[str, Any]) -> None:
        self._saxon, self._workspace = processor, workspace
        self._known = {f"${name}": self._text(str(value)) for name, value in parameters.items()}
        self._listed: list[str] = []
        self._spools: dict[str, Spool] = {}

    def as_map(self) -> Any:
        return self._saxon.make_map({self._text(name): value for name, value in self._known.items()})

    def answer(self, question: str) -> None:
        if question in self._known:
            raise ModuleError(f"the module asks twice for {quoted(question)}")
        kind, _, key = question.partition(" ")
        if kind == "uris":
            self._listed += (uris := list(listed(key, self._workspace)))
            self._known[question] = self._json(uris)
        elif kind == "count":
            self._known[question] = self._json([self.spooled(key).count])
        else:
            self._known[question] = self._of_document(kind, key)
            for uri in self._likely_after(key):
                if f"{kind} {uri}" not in self._known:
                    with suppress(ModuleError):
                        self._known[f"{kind} {uri}"] = self._of_document(kind, uri)

    def spooled(self, arguments: str) -> Spool:
        if arguments not in self._spools:
            self._spools[arguments] = Spool(listed(arguments, self._workspace))
        return self._spools[arguments]

    def _likely_after(self, uri: str) -> Iterator[str]:
        """Twice as many each time, so that a loop over a listing is not started again for each document."""
        if uri in self._listed:
            place, reach = self._listed.index(uri), len(self._known)
            yield from self._listed[max(place - reach, 0) : place + reach]

    def _of_document(self, kind: str, uri: str) -> Any:
        if not (document := self._workspace.get(uri)):
            return self._json([])
        if kind == "collections":
            return self._json(document.metadata.collections)
        if kind == "permissions":
            return self._json([f"{capability} {role}" for role, capability in document.metadata.permissions])
        builder = self._saxon.new_document_builder()
        builder.set_base_uri("recordreaders:/" + "-".join(map(str, map(ord, uri))))  # XQuery cannot unescape
        return builder.parse_xml(xml_text=saxon.as_text(trees.root_of(document)), encoding="UTF-8")

    def _text(self, text: str) -> Any:
        return self._saxon.make_string_value(text, encoding="UTF-8")

    def _json(self, items: Iterable[Any]) -> Any:
        """As an array."""
        return self._saxon.parse_json(json_text=json.dumps(items), encoding="UTF-8").head
