"""Copy on write for the values of sparse arrays.

Arrays may read one buffer for as long as nobody can write to it. So an array takes a buffer of its
own before it writes, or hands its values to the user. Values that the user may hold are *exposed*:
they can change at any time, so they are never shared, and a copy of them is made at once.
"""

from __future__ import annotations

import os
import threading
import weakref

from array_api import Array
from array_api.extend import copied, reshaped

# Makes one step of counting a buffer's readers and exposing it. A signal handler may re-enter.
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class _Claim(weakref.ref[Array]):
    """Marks one reader of a buffer. Python counts weak references, and drops each with its holder.

    Plain ones would not do, as all those to one object are the same.
    """

    __slots__ = ()


class Storage:
    """The values of one sparse array: the dense array `base`, or a view of it."""

    __slots__ = ("_base", "_claim", "is_exposed", "values")

    def __init__(self, values: Array, base: Array, is_exposed: bool) -> None:
        self.values, self._base, self._claim = values, base, _Claim(base)
        self.is_exposed = is_exposed

    def view(self, values: Array) -> Storage:
        """Return the storage of another array, whose `values` are a view of these."""
        with _lock:
            return Storage(values, self._base, self.is_exposed)

    def copy(self) -> Storage:
        """Return equal values that no write to these will reach, nor the reverse."""
        other = self.view(self.values)
        if other.is_exposed:
            other._take_own_buffer()
        return other

    def expose(self) -> Array:
        """Return the values for the user to keep, and to write to."""
        with _lock:
            if not self.is_exposed and self._is_shared():
                self._take_own_buffer()
            self.is_exposed = True
            return self.values

    def detach(self) -> Array:
        """Return contiguous values to write to, which nobody else can see."""
        if self.is_exposed or self._is_shared():
            self._take_own_buffer()
        self.values = reshaped(self.values, *self.values.shape)
        return self.values

    def _is_shared(self) -> bool:
        return weakref.getweakrefcount(self._base) > 1

    def _take_own_buffer(self) -> None:
        values = copied(self.values)
        self.values = self._base = values
        self._claim, self.is_exposed = _Claim(values), False
