"""Modules in XSLT. libxslt runs version 1.0, and Saxon the later ones.

A result with one root element is the document's new content, and text is a value. Processing instructions beside
either do the rest: <?recordreaders delete?>, <?recordreaders add-collection NAME?>.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from lxml import etree

from recordreaders.errors import JobError, quoted, suggest
from recordreaders.modules import trees
from recordreaders.modules.module import Module
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.stores.document import Document

XSL = "{http://www.w3.org/1999/XSL/Transform}"
_DECLARATION = re.compile(r"\A\ufeff?<\?xml\s[^>]*\?>\s*")
_INSTRUCTION = re.compile(r"\s*<\?recordreaders\s+(\S+?)(?:\s+(.*?))?\s*\?>\s*", re.DOTALL)
_INSTRUCTIONS = ("delete", "add-collection", "remove-collection", "quality")


class XsltRunner:
    def __init__(self, module: Module) -> None:
        if module.role not in ("process", "transform"):
            raise JobError(f"{module.name}: a stylesheet needs a document", "Write selectors and steps in .py or .xqy.")
        try:
            stylesheet = trees.parse(module.source, module.name)
        except ModuleError as error:
            raise JobError(error.reason, "Correct it.") from None
        stylesheet.getroottree().docinfo.URL = module.path
        parameters = stylesheet.findall(f"{XSL}param")
        self.declared = {one.get("name", "") for one in parameters}
        self.required = {one.get("name", "") for one in parameters if one.get("required") == "yes"} - {"URI"}
        self.takes_any = any(one.tag in (f"{XSL}import", f"{XSL}include") for one in stylesheet)
        self._is_text = any(one.get("method") == "text" for one in stylesheet.findall(f"{XSL}output"))
        self._processor: Any
        if stylesheet.get(f"{XSL}version", stylesheet.get("version", "1.0")).strip() == "1.0":
            self._processor = _Libxslt(module, stylesheet)
        else:
            from recordreaders.modules.saxon import Stylesheet

            self._processor = Stylesheet(module, stylesheet)

    def __call__(self, uri: str | None, workspace: Workspace, parameters: Mapping[str, Any]) -> Iterable[Any]:
        document = workspace.get(str(uri))
        assert document
        root = trees.root_of(document)
        result, others = self._processor(root, {name: str(value) for name, value in parameters.items()} | {"URI": uri})
        for other, text in others.items():
            markup = trees.serialized(trees.parse(_DECLARATION.sub("", text).encode(), f"the result {quoted(other)}"))
            workspace.add(Document(other, markup))
        if self._is_text:
            return [result.removesuffix("\n")] if result else []
        result, instructions = _DECLARATION.sub("", result), []
        while found := _INSTRUCTION.match(result):
            instructions.append((found[1], found[2] or ""))
            result = result[found.end() :]
        if "<?recordreaders" in result:
            raise ModuleError("an instruction <?recordreaders ...?> must come first in the result")
        if result.strip():
            changed = trees.parse(result.encode(), "the stylesheet's result")
            if not trees.is_same_xml(root, changed):
                workspace.put(trees.with_xml(document, trees.serialized(changed)))
        for word, argument in instructions:
            _obey(word, argument, workspace.get(document.uri), workspace)
        return []


def _obey(word: str, argument: str, document: Document | None, workspace: Workspace) -> None:
    if word not in _INSTRUCTIONS:
        raise ModuleError(f"unknown instruction {quoted(word)}. {suggest(word, _INSTRUCTIONS)}")
    if not re.fullmatch({"delete": "", "quality": r"-?\d{1,9}"}.get(word, ".+"), argument):
        raise ModuleError(f"the instruction {word} cannot take {quoted(argument)}")
    if document is None:
        return
    collections = document.metadata.collections
    if word == "delete":
        workspace.delete(document.uri)
    elif word == "quality":
        workspace.put(replace(document, metadata=document.metadata._replace(quality=int(argument))))
    elif word == "add-collection":
        workspace.put_collections(document, [*collections, argument])
    else:
        workspace.put_collections(document, [name for name in collections if name != argument])


class _Libxslt:
    def __init__(self, module: Module, stylesheet: etree._Element) -> None:
        self._name = module.name
        try:
            self._transform = etree.XSLT(stylesheet, access_control=etree.XSLTAccessControl.DENY_ALL)
        except (etree.XSLTError, etree.XMLSyntaxError) as error:
            remedy = 'Correct it. A stylesheet that uses a later XSLT must say version="3.0".'
            raise JobError(f"{module.name} is not XSLT 1.0: {error}", remedy) from None

    def __call__(self, root: etree._Element, parameters: dict[str, str]) -> tuple[str, dict[str, str]]:
        try:
            given: dict[str, Any] = {name: etree.XSLT.strparam(value) for name, value in parameters.items()}
            result = self._transform(root.getroottree(), **given)
        except (etree.XSLTError, etree.XMLSyntaxError, ValueError) as error:
            raise ModuleError(f"{self._name}: {error}") from None
        return str(result), {}
