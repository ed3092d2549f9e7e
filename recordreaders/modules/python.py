"""Modules in Python: a function that takes a document, or the store, and the parameters by name."""

import inspect
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from lxml import etree

from recordreaders.errors import JobError, StorageError, quoted, suggest
from recordreaders.modules.editing import EditableStore
from recordreaders.modules.functions import inherited
from recordreaders.modules.module import Module
from recordreaders.modules.workspace import ModuleError, Workspace


class PythonRunner:
    def __init__(self, module: Module) -> None:
        self._module = module
        given = module.function if callable(module.function) else inherited.get(module.token)
        self._function = given or self._load()
        self._file = module.path or getattr(getattr(self._function, "__code__", None), "co_filename", "")
        if inspect.iscoroutinefunction(self._function) or inspect.isasyncgenfunction(self._function):
            raise JobError(f"{module.name}: the function is async, and would never run", "Define it with a plain def.")
        taken = list(inspect.signature(self._function).parameters.values())
        if not taken:
            first = "document" if module.role in ("process", "transform") else "store"
            raise JobError(f"{module.name}: the function takes no argument", f"Give it one, for the {first}.")
        named = [one for one in taken[1:] if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
        self.takes_any = any(one.kind == one.VAR_KEYWORD for one in taken)
        self.declared = {one.name for one in named}
        self.required = {one.name for one in named if one.default is one.empty}

    def __call__(self, uri: str | None, workspace: Workspace, parameters: Mapping[str, Any]) -> Iterable[Any]:
        store = EditableStore(workspace)
        if parameters and not self.takes_any:
            parameters = {name: value for name, value in parameters.items() if name in self.declared}
        if self._module.role == "select":
            return self._selected(store, parameters)
        with self._explained():
            document = None if uri is None else store.get(uri)
            given = self._function(document or store, **parameters)
            values = [one for one in _each(given) if one is not None and not (document and document.is_itself(one))]
            if document and values and self._module.role == "transform":
                (document.content,) = values
            store.save()
        return values

    def _selected(self, store: EditableStore, parameters: Mapping[str, Any]) -> Iterator[Any]:
        with self._explained():
            given = self._function(store, **parameters)
            yield from given if isinstance(given, (tuple, set, Mapping)) else _each(given)
            store.save()

    def _load(self) -> Callable[..., Any]:
        module = self._module
        loaded = types.ModuleType(f"recordreaders_module_{module.digest[:12]}")
        loaded.__file__ = self._file = module.path
        sys.modules[loaded.__name__] = loaded  # where dataclasses look for their annotations' names
        if (folder := os.path.dirname(module.path)) not in sys.path:
            sys.path.append(folder)
        try:
            with self._explained():
                exec(compile(module.source, module.path, "exec", dont_inherit=True), vars(loaded))
        except ModuleError as error:
            raise JobError(f"{module.name} cannot be loaded: {error.reason}", "Correct it.") from None
        functions = {name: one for name, one in vars(loaded).items() if callable(one)}
        is_processing = module.role == "transform" and "transform" not in functions
        name = str(module.function or ("process" if is_processing else module.role))
        if name not in functions:
            own = [key for key, one in functions.items() if getattr(one, "__module__", "") == loaded.__name__]
            remedy = f"Define it, or name another as FILE.py:FUNCTION. {suggest(name, own) if own else ''}"
            raise JobError(f"{module.name} has no function {quoted(name)}", remedy.strip())
        return functions[name]  # type: ignore[no-any-return]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (ModuleError, StorageError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self._file
            ]
            place = f" ({os.path.basename(self._file)}, line {lines[-1]})" if lines else ""
            raise ModuleError(f"{type(error).__name__}: {error}{place}") from None


def _each(given: Any) -> Iterable[Any]:
    """A list or an iterator holds several values. A tuple is one row."""
    is_several = isinstance(given, (list, Iterator)) and not etree.iselement(given)
    return given if is_several else (given,)
