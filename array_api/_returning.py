"""Returning memory to a pool when its borrower dies, without losing it or a Ctrl-C.

Python raises a pending `KeyboardInterrupt` as a function starts, before any ``try`` in it, and then
ignores what a finalizer raises. A suspended generator is already inside its ``try``.
"""

from __future__ import annotations

import _thread
import ctypes
from collections.abc import Callable, Iterator, MutableSequence
from typing import TypeVar

_Block = TypeVar("_Block")


def receipt(block: _Block, returned: MutableSequence[_Block], tidy: Callable[[], None]) -> object:
    """Make an object that, as it dies, appends `block` to `returned` and then calls `tidy`."""
    waiting = _until_dropped(block, returned, tidy)
    next(waiting)
    return waiting


def _until_dropped(
    block: _Block, returned: MutableSequence[_Block], tidy: Callable[[], None]
) -> Iterator[None]:
    try:
        try:
            yield
        finally:
            returned.append(block)
            del block  # So that `tidy` can free it.
            tidy()
    except KeyboardInterrupt:
        # From another thread, so that it arrives once this finalizer is over.
        _thread.start_new_thread(_thread.interrupt_main, ())
    except GeneratorExit:
        raise
    except BaseException as error:  # Another signal handler's, such as `SystemExit`.
        _thread.start_new_thread(_raise_in, (_thread.get_ident(), error))


def _raise_in(thread: int, error: BaseException) -> None:
    # The interpreter takes a class, and calls it for the exception.
    maker = type("Deferred", (BaseException,), {"__new__": lambda _: error})
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(maker))
