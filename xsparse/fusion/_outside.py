"""Memory that another library holds too, and so may read or change with no call of ours."""

from __future__ import annotations

import functools
import types
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol, cast

import numpy as np

from array_api.extend import Buffer, HostArray

from ..codegen import Engine

MAX_RANGES = 64
MAX_ITEMS = 16  # Of a container that is looked into.


class _Storage(Protocol):
    def data_ptr(self) -> int: ...
    def nbytes(self) -> int: ...


class _Tensor(Protocol):
    def untyped_storage(self) -> _Storage: ...


class OutsideMemory:
    """Ranges of addresses, each with what tells whether the other library still has it."""

    def __init__(self) -> None:
        self.ranges: dict[tuple[int, int], Callable[[], object]] = {}

    def add(self, span: tuple[int, int], holder: HostArray | None = None) -> None:
        """Note a range: for as long as a NumPy array or a view of it lives, or else for good."""
        while holder is not None and isinstance(holder.base, np.ndarray):
            holder = holder.base
        ranges = {each: held for each, held in self.ranges.items() if held() is not None}
        if len(ranges) >= MAX_RANGES:
            spans = [*ranges, span]
            ranges, span, holder = {}, (min(spans)[0], max(end for _, end in spans)), None
        ranges[span] = object if holder is None or span in ranges else weakref.ref(holder)
        self.ranges = ranges

    def holds(self, engine: Engine[Buffer], buffer: Buffer) -> bool:
        """Tell whether a buffer lies in such memory."""
        if not self.ranges or not buffer.size:
            return False
        low, high = engine.span(buffer)
        ranges = self.ranges.items()
        return any(
            start < high and low < end and held() is not None for (start, end), held in ranges
        )

    def add_arrays(self, values: Iterable[object], depth: int = 1) -> None:
        """Note the NumPy arrays and PyTorch tensors among some values, or just inside them."""
        for value in values:
            kind: type = type(value)
            if not _may_hold_memory(kind):
                continue
            if isinstance(value, np.ndarray):
                self.add(np.lib.array_utils.byte_bounds(value), value)
            elif isinstance(value, list | tuple | dict):
                if depth and len(value) <= MAX_ITEMS:
                    self.add_arrays(value.values() if isinstance(value, dict) else value, depth - 1)
            else:
                with suppress(RuntimeError):  # A sparse tensor has no storage of its own.
                    storage = cast("_Tensor", value).untyped_storage()
                    self.add((storage.data_ptr(), storage.data_ptr() + storage.nbytes()))


@functools.cache
def _may_hold_memory(kind: type) -> bool:
    return issubclass(kind, np.ndarray | list | tuple | dict) or hasattr(kind, "untyped_storage")


def named_values(function: Callable[..., object]) -> Callable[[], list[object]]:
    """Return what lists the values that a function reaches by name, as they are at that moment."""
    if isinstance(function, functools.partial):
        inner = named_values(function.func)
        return lambda: [*function.args, *function.keywords.values(), *inner()]
    if isinstance(function, types.MethodType):
        inner = named_values(function.__func__)
        return lambda: [*getattr(function.__self__, "__dict__", {}).values(), *inner()]
    if not isinstance(function, types.FunctionType):
        return list
    scope, cells, names = (
        function.__globals__,
        function.__closure__ or (),
        _names(function.__code__),
    )

    def values() -> list[object]:
        found = [scope[name] for name in names if name in scope]
        for cell in cells:
            try:
                found.append(cell.cell_contents)
            except ValueError:  # The variable is not bound yet.
                continue
        return [*found, *function.__defaults__] if function.__defaults__ else found

    return values


def _names(code: types.CodeType) -> set[str]:
    nested = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*nested)
