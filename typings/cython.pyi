"""Cython's pure-Python names as the scanner uses them: a C number is an int, and a pointer can be indexed."""

import builtins
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, TypeAlias, TypeVar, overload

_Target = TypeVar("_Target")
_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])

class _Numbers(Protocol):
    @overload
    def __getitem__(self, index: builtins.int, /) -> builtins.int: ...
    @overload
    def __getitem__(self, index: slice, /) -> bytes: ...
    def __setitem__(self, index: builtins.int, value: builtins.int, /) -> None: ...

compiled: bool
void: TypeAlias = None
bint: TypeAlias = builtins.int
double: TypeAlias = float
short: TypeAlias = builtins.int
int: TypeAlias = builtins.int
longlong: TypeAlias = builtins.int
ulonglong: TypeAlias = builtins.int
Py_ssize_t: TypeAlias = builtins.int
uchar: TypeAlias = builtins.int
p_uchar: TypeAlias = _Numbers
p_const_uchar: TypeAlias = _Numbers | bytes
p_int: TypeAlias = _Numbers
p_longlong: TypeAlias = _Numbers
p_ulonglong: TypeAlias = _Numbers
Py_buffer: TypeAlias = Any

class pointer(Generic[_Target]):
    def __getitem__(self, index: builtins.int) -> _Target: ...

class _Lock(AbstractContextManager[None, None]):
    def __call__(self, function: _Decorated) -> _Decorated: ...
    def __exit__(self, *exception: object) -> None: ...

nogil: _Lock
gil: _Lock

def cclass(cls: _Decorated) -> _Decorated: ...
def cfunc(function: _Decorated) -> _Decorated: ...
def final(cls: _Decorated) -> _Decorated: ...
def inline(function: _Decorated) -> _Decorated: ...
def declare(kind: Any, value: Any = ..., *, visibility: str = ...) -> Any: ...
@overload
def cast(kind: type[builtins.int], value: Any) -> builtins.int: ...
@overload
def cast(kind: object, value: Any) -> Any: ...
def address(value: Any) -> Any: ...
def sizeof(kind: Any) -> builtins.int: ...
