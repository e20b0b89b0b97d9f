"""Brings machine code into this process, from the cache or else from the compiler."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple, cast

from ._job import ASSIST, BREAK_IN, CHUNK_KEY, LEAD, RUN_CHUNK, SERVE, Variant
from ._watchdog import WATCHDOG

_linking = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit a compiler that another thread is half way through.
    os.register_at_fork(
        before=_linking.acquire, after_in_parent=_linking.release, after_in_child=_linking.release
    )


class Scheduler(NamedTuple):
    """The functions of `_scheduler`. Calls release the GIL."""

    lead: Callable[[int, int, int], None]
    serve: Callable[[int], None]
    assist: int  # Its address.


def link_loop(body: FunctionType, variant: Variant) -> int:
    """Return the address of a loop's `RUN_CHUNK`."""
    with _linking:
        return _link(body, variant)(RUN_CHUNK)


def has_started() -> bool:
    """Tell whether this process has run a loop, and so has paid for loading LLVM."""
    return scheduler.cache_info().currsize > 0


@functools.cache
def scheduler() -> Scheduler:
    """Link the scheduler."""
    from . import _scheduler

    with _linking:
        address = _link(cast("FunctionType", _scheduler.lead), None)
        if os.name == "posix" and not WATCHDOG.handler:
            key = ctypes.c_void_p(address(CHUNK_KEY))
            if error := ctypes.PyDLL(None).pthread_key_create(key, None):
                raise OSError(error, os.strerror(error))
            WATCHDOG.handler = address(BREAK_IN)
    word = ctypes.c_int64
    return Scheduler(
        lead=ctypes.CFUNCTYPE(None, word, word, word)(address(LEAD)),
        serve=ctypes.CFUNCTYPE(None, word)(address(SERVE)),
        assist=address(ASSIST),
    )


@functools.cache
def _link(body: FunctionType, variant: Variant | None) -> Callable[[str], int]:
    """Return what finds a function's address in an object file."""
    import llvmlite.binding as llvm

    from . import _target
    from ._cache import cached

    def build() -> bytes:
        from ._server import SERVER

        return SERVER.compile(body, variant)

    stored = cached(body, variant, build)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target.machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(stored))
    engine.finalize_object()
    # Never free the code: a late worker may be in it even as Python exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return cast("Callable[[str], int]", engine.get_function_address)
