"""Entering and leaving a fused function."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TypeAlias, TypeVar, cast

from array_api import Device
from array_api.backend import Backend
from array_api.extend import OPENED_DEVICES, Buffer, DenseFunction, current_call

from ._functions import Functions
from ._interposer import LOCAL, TAPES_LOCK, Interposer
from ._outside import OutsideMemory
from ._reach import foreign_arrays

_R = TypeVar("_R")
_T = TypeVar("_T")


_Tables: TypeAlias = tuple[
    Backend[Buffer], dict[str, DenseFunction], dict[tuple[object, ...], DenseFunction]
]


class _Interposers:
    """Puts the interposers in place for as long as any thread is fusing."""

    def __init__(self) -> None:
        self._users = self._seen = 0
        self._interposers: list[Interposer] = []
        self._ours: list[tuple[Device, _Tables]] = []
        self._theirs: list[tuple[Device, _Tables]] = []

    def enter(self) -> None:
        with TAPES_LOCK:
            self._users += 1
            while self._seen < len(OPENED_DEVICES):
                self._add(OPENED_DEVICES[self._seen])
                self._seen += 1
            for device, tables in self._ours:
                device._backend, device._functions, device._shortcuts = tables

    def _add(self, device: Device) -> None:
        if device._hardware.engine is not None:
            self._interposers.append(interposer := Interposer(device))
            functions = Functions(interposer, device._functions)
            self._theirs.append((device, (device._backend, device._functions, device._shortcuts)))
            self._ours.append((device, (cast("Backend[Buffer]", interposer), functions, {})))

    def leave(self) -> None:
        tapes, LOCAL.outside = LOCAL.tapes, None
        with TAPES_LOCK:
            while tapes:
                interposer, tape = tapes.popitem()
                interposer.tapes = [each for each in interposer.tapes if each is not tape]
                if tape.entries or tape.arrays:
                    tape.abandon()
            self._users -= 1
            if not self._users:
                for device, tables in self._theirs:
                    device._backend, device._functions, device._shortcuts = tables

    def forget_other_threads(self) -> None:
        """In a forked child they are gone, and may have held their tapes' locks."""
        TAPES_LOCK.release()
        self._users = int(LOCAL.outside is not None)
        for interposer in self._interposers:
            interposer.tapes = [each for each in interposer.tapes if each in LOCAL.tapes.values()]


_INTERPOSERS = _Interposers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=TAPES_LOCK.acquire,
        after_in_parent=TAPES_LOCK.release,
        after_in_child=_INTERPOSERS.forget_other_threads,
    )


def run(
    function: Callable[..., _R], arguments: tuple[object, ...], options: dict[str, object]
) -> _R:
    """Call `function` with its array work put off."""
    is_nested, outside = LOCAL.outside is not None, LOCAL.outside or OutsideMemory()
    known = outside.ranges
    outside.add_arrays(foreign_arrays([function, *arguments, *options.values()]))
    if is_nested:
        if outside.ranges.keys() != known.keys():
            _finish("shared memory")
        return function(*arguments, **options)
    results: list[_R] = []
    _INTERPOSERS.enter()
    try:
        LOCAL.outside, LOCAL.has_own_records = outside, current_call() is None
        results.append(function(*arguments, **options))
        _finish("return")
    except BaseException:
        results.clear()  # What only it refers to need not be computed.
        _finish("exception")  # What was assigned before it stays assigned.
        raise
    finally:
        _INTERPOSERS.leave()
    return results[0]


def unfused(function: Callable[[_T], _R], argument: _T) -> _R:
    """Call a user's function from a fused one of ours, as if nothing were being put off."""
    if (outside := LOCAL.outside) is None:
        return function(argument)
    has_own_records = LOCAL.has_own_records
    _finish("callback")
    try:
        _INTERPOSERS.leave()
        return function(argument)
    finally:
        _INTERPOSERS.enter()
        LOCAL.outside, LOCAL.has_own_records = outside, has_own_records


def _finish(reason: str) -> None:
    for tape in list(LOCAL.tapes.values()):
        tape.finish(reason)
