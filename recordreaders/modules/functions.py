"""Python functions that are given in place of a module's file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any

from recordreaders.modules.module import Module

_DEEPEST = 12  # a container may hold itself
inherited: dict[bytes, Callable[..., Any]] = {}


def fingerprint(function: Callable[..., Any]) -> bytes:
    """The same in each process, and different for other code or other plain values bound to it."""
    if isinstance(function, partial):
        return fingerprint(function.func) + _spelled((*function.args, *sorted(function.keywords.items()))).encode()
    function = function if hasattr(function, "__code__") else type(function).__call__
    bound = tuple(cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
    return _spelled((getattr(function, "__code__", None), getattr(function, "__defaults__", None), bound)).encode()


def _spelled(value: Any, depth: int = 0) -> str:
    if isinstance(value, CodeType):
        return _spelled((value.co_code, value.co_names, value.co_consts), depth)
    if isinstance(value, (tuple, list, set, frozenset, dict)) and depth < _DEEPEST:
        parts = [_spelled(part, depth + 1) for part in (value.items() if isinstance(value, dict) else value)]
        return f"({', '.join(parts if isinstance(value, (tuple, list)) else sorted(parts))})"
    return repr(value) if isinstance(value, (str, bytes, int, float)) else type(value).__name__


@contextmanager
def inheritable(module: Module) -> Iterator[Module]:
    """For processes that are forked in the block: they have the function already, even one that cannot be pickled."""
    if not callable(module.function) or sys.platform != "linux":
        yield module
        return
    inherited[module.token] = module.function
    try:
        yield replace(module, function=None)
    finally:
        del inherited[module.token]
