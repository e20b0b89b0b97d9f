"""Finds the arrays of other libraries that a call could write to, before it starts.

It follows what Python code can: containers, closures and generators, and those globals and
attributes whose names occur in a function that it has met. It runs none of the user's code.
"""

from __future__ import annotations

import array
import enum
import functools
import gc
import mmap
import sys
import types
from collections import deque
from collections.abc import Mapping, Sized
from typing import cast

import numpy as np

MAX_OBJECTS = 256  # The search is made at every call, nearest objects first.
MAX_ITEMS = 64  # Of a container that is looked into.

_OURS = frozenset(("array_api", "xsparse"))
# Their code writes to no array of the user's but those that it is handed.
_LIBRARIES = _OURS | sys.stdlib_module_names | {"dpnp", "numpy", "scipy", "torch"}
_IMPLICIT_NAMES = "__call__", "__getitem__", "__iter__", "__next__", "__setitem__", "__wrapped__"
_INERT = int, float, complex, str, bytes, types.NoneType, types.CodeType, np.generic, np.dtype
_MEMORY = np.ndarray, bytearray, array.array, mmap.mmap
_WRAPPERS = functools.partial, staticmethod, classmethod


class _Kind(enum.Enum):
    MEMORY = enum.auto()
    FUNCTION = enum.auto()
    CONTAINER = enum.auto()
    WRAPPER = enum.auto()
    MODULE = enum.auto()
    CLASS = enum.auto()
    INSTANCE = enum.auto()


def foreign_arrays(values: list[object]) -> list[object]:
    """List the arrays, tensors and raw buffers within reach of `values`, which it uses up."""
    found, names = [], set(_IMPLICIT_NAMES)
    seen: set[int] = set()
    scopes: list[Mapping[str, object]] = []  # A name that is met later is looked up in these too.
    for value in values:
        own_type: type = type(value)
        if (kind := _kind_of(own_type)) is None or id(value) in seen:
            continue
        if len(seen) == MAX_OBJECTS:
            break
        seen.add(id(value))
        if kind is _Kind.MEMORY:
            found.append(value)
        elif kind is _Kind.FUNCTION:
            function = cast("types.FunctionType", value)
            values += gc.get_referents(*function.__closure__ or ())
            if not _is_in(_LIBRARIES, function.__globals__.get("__name__")):
                used = _names(function.__code__)
                values += _named(function.__globals__, used)
                values += function.__defaults__, function.__kwdefaults__
                for scope in scopes:
                    values += _named(scope, used - names)
                names |= used
        elif kind is _Kind.WRAPPER:
            values += gc.get_referents(value)[:MAX_ITEMS]
        elif kind is _Kind.CONTAINER:
            values += gc.get_referents(value) if len(cast("Sized", value)) <= MAX_ITEMS else ()
        elif kind is _Kind.CLASS:
            if not _is_in(_LIBRARIES, (cls := cast("type", value)).__module__):
                scopes.append(vars(cls))
                values += *_named(scopes[-1], names), *cls.__bases__
        else:
            scope = object.__getattribute__(value, "__dict__")
            if kind is _Kind.INSTANCE or not _is_in(_LIBRARIES, scope.get("__name__")):
                scopes.append(scope)
                values += *_named(scope, names), own_type
    return found


def _named(scope: Mapping[str, object], names: set[str] | frozenset[str]) -> list[object]:
    return [scope.get(name) for name in names if name in scope]


def _is_in(packages: frozenset[str], module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in packages


@functools.lru_cache(maxsize=1024)
def _kind_of(cls: type) -> _Kind | None:
    """Tell how to look into the instances of a class, unless they lead nowhere."""
    if issubclass(cls, _INERT) or _is_in(_OURS, cls.__module__):
        return None
    is_array = hasattr(cls, "untyped_storage") or hasattr(cls, "__sycl_usm_array_interface__")
    if is_array or issubclass(cls, _MEMORY):
        return _Kind.MEMORY
    for kind, bases in (
        (_Kind.FUNCTION, types.FunctionType),
        (_Kind.CONTAINER, (list, tuple, dict, deque, set, frozenset)),
        (_Kind.MODULE, types.ModuleType),
        (_Kind.CLASS, type),
    ):
        if issubclass(cls, bases):
            return kind
    has_dict = any("__dict__" in vars(each) for each in cls.__mro__)
    return _Kind.INSTANCE if has_dict and not issubclass(cls, _WRAPPERS) else _Kind.WRAPPER


@functools.lru_cache(maxsize=1024)
def _names(code: types.CodeType) -> frozenset[str]:
    nested = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return frozenset(code.co_names).union(*nested)
