"""The part of Cython's pure-Python mode that the agent uses, typed so that mypy checks the bodies.

A pointer has the type of what it points to.
"""

from builtins import int as _int
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

void: TypeAlias = None
bint: TypeAlias = bool
double: TypeAlias = float
int: TypeAlias = _int
Py_ssize_t: TypeAlias = _int
size_t: TypeAlias = _int
p_char: TypeAlias = Any
p_void: TypeAlias = Any

NULL: Any

def cclass(definition: _T, /) -> _T: ...
def cfunc(definition: _T, /) -> _T: ...
def final(definition: _T, /) -> _T: ...
def inline(definition: _T, /) -> _T: ...
def exceptval(value: object = ..., *, check: bool = ...) -> Callable[[_T], _T]: ...
def declare(kind: type[_T], value: _T = ..., *, visibility: str = ...) -> _T: ...
def cast(kind: type[_T], value: object, /) -> _T: ...
def address(value: _T, /) -> _T: ...
def sizeof(value: object, /) -> _int: ...
