"""Finding a module, and compiling it once in each worker."""

import codecs
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from recordreaders.errors import DataError, JobError, quoted
from recordreaders.modules.workspace import ModuleError, Workspace
from recordreaders.stores.document import Document
from recordreaders.stores.store import Store

Role = Literal["process", "transform", "select", "before", "after"]
Named = str | os.PathLike[str] | Callable[..., Any]
INLINE = "INLINE-XQUERY|"
_LANGUAGES = {".py": "python", ".xsl": "xslt", ".xslt": "xslt"}
_LANGUAGES |= dict.fromkeys((".xq", ".xqy", ".xql", ".xqm", ".xqe", ".xquery"), "xquery")
_MOST_COMPILED = 8


class Runner(Protocol):
    declared: set[str]  # the parameters that it takes
    required: set[str]
    takes_any: bool

    def __call__(self, uri: str | None, workspace: Workspace, parameters: Mapping[str, Any]) -> Iterable[Any]:
        """Leaves its changes pending, and returns its values. Selectors and steps have no URI."""


@dataclass(frozen=True)
class Module:
    """Picklable: the source travels with it."""

    name: str
    language: str
    role: Role
    source: bytes = field(repr=False)
    path: str = ""  # absolute
    function: str | Callable[..., Any] | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict, repr=False)
    libraries: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # that XQuery imports, by path
    token: bytes = field(default_factory=lambda: os.urandom(8), repr=False)

    @property
    def digest(self) -> str:
        """Of its code, without its parameters."""
        return hashlib.sha256(b"\0".join([self.source, *self.libraries.values()])).hexdigest()

    def compiled(self) -> Runner:
        """Raises JobError for a module that could run on no document."""
        runners = _threads.runners
        if self.token not in runners:
            if len(runners) >= _MOST_COMPILED:
                del runners[next(iter(runners))]
            runners[self.token] = _compile(self)
        return runners[self.token]

    def check(self, supplied: Iterable[str] = ()) -> None:
        """Compiles it, and requires a value for each parameter that needs one, but for those `supplied` later."""
        for name in sorted(self.compiled().required - {*self.parameters, *supplied}):
            raise JobError(f"{self.name} needs the parameter {quoted(name)}", f"Give --param {name}=VALUE.")

    def run(self, uri: str | None, workspace: Workspace) -> Iterable[Any]:
        return self.compiled()(uri, workspace, self.parameters)

    def transform(self, document: Document, store: Store | None = None) -> list[Document]:
        """The document as the module leaves it, unless deleted, and those that it adds. It may read `store`."""
        workspace = Workspace(store, [document])
        try:
            self.run(document.uri, workspace)
        except ModuleError as error:
            remedy = "Correct the module, or set such documents aside with --rejects FILE."
            raise DataError(error.reason, remedy, quoted(document.uri, 300)) from None
        return [one for one in ({document.uri: document} | workspace.pending).values() if one]


class _Threads(threading.local):
    def __init__(self) -> None:
        self.runners: dict[bytes, Runner] = {}


_threads = _Threads()


def find_module(named: Named, role: Role = "process", parameters: Mapping[str, Any] | None = None) -> Module:
    """A function, FILE, FILE.py:FUNCTION, or Corb's INLINE-XQUERY|code.

    In the role "transform", a single element that the module returns is the document's new content.
    """
    parameters = dict(parameters or {})
    if callable(named):
        from recordreaders.modules.functions import fingerprint

        name = getattr(getattr(named, "func", named), "__qualname__", type(named).__name__)
        return Module(name, "python", role, fingerprint(named), function=named, parameters=parameters)
    text = os.fspath(named).removesuffix("|ADHOC")
    if text.upper().startswith(INLINE):
        source = text[len(INLINE) :].encode()
        return Module(f"inline-{hashlib.sha256(source).hexdigest()[:8]}", "xquery", role, source, parameters=parameters)
    path, function = found.groups() if (found := re.fullmatch(r"(.*\.py):(\w+)", text, re.DOTALL)) else (text, None)
    if not (language := _LANGUAGES.get(os.path.splitext(path)[1].lower())):
        raise JobError(f"{quoted(path, 300)} is no module", "Give a file that ends in .py, .xsl or .xqy.")
    source, path, libraries = read_source(path), os.path.abspath(path), {}
    if not source.removeprefix(codecs.BOM_UTF8).strip():
        raise JobError(f"{path} is empty", "Save the module's code in it.")
    if language == "xquery":
        from recordreaders.modules.xquery.prolog import libraries_of

        libraries = libraries_of(source, path)
    name = os.path.basename(path) + (f":{function}" if function else "")
    return Module(name, language, role, source, path, function, parameters, libraries)


def read_source(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise JobError(f"{path} cannot be read: {error.strerror}", "Check the path.") from None


def _compile(module: Module) -> Runner:
    if module.language == "python":
        from recordreaders.modules.python import PythonRunner

        return PythonRunner(module)
    if module.language == "xslt":
        from recordreaders.modules.xslt import XsltRunner

        return XsltRunner(module)
    from recordreaders.modules.xquery.runner import XQueryRunner

    return XQueryRunner(module)
