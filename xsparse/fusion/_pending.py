"""The buffer of an array whose elements are not computed yet."""

from __future__ import annotations

import math
import weakref
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from array_api import Array
from array_api.extend import Buffer, DenseFunction, HostArray, Placeholder, note_deferral

from ..codegen import strided
from ..codegen.graph import ArrayType
from ..codegen.parsing import NUMBERS
from ..codegen.strided import BasicKey, View

if TYPE_CHECKING:
    from ._tape import Tape

_BASIC = (int, slice, type(...), type(None))


class Pending(Placeholder):
    """New memory, or with a `base`, a view of some.

    It lives as long as Python refers to the array, which is how the tape knows what to store.
    """

    __slots__ = (
        "__weakref__",
        "base",
        "buffer",
        "dtype",
        "entry",
        "error",
        "holder",
        "is_writable",
        "kind",
        "offset",
        "shape",
        "size",
        "tape",
    )

    if TYPE_CHECKING:  # It passes for a buffer.
        ndim: int
        __dlpack__: DenseFunction
        __dlpack_device__: DenseFunction
    else:
        ndim = property(lambda self: len(self.shape))

    def __init__(
        self,
        tape: Tape,
        kind: ArrayType,
        entry: int | None,
        base: Pending | None = None,
        offset: int = 0,
        is_writable: bool = True,
    ) -> None:
        self.tape, self.kind, self.base, self.offset = tape, kind, base, offset
        self.dtype, self.shape, _ = kind
        self.size, self.is_writable = math.prod(kind[1]), is_writable
        self.entry = entry  # The tape's entry for what the memory holds, unless it is unset.
        self.buffer: Buffer | None = None
        self.error: BaseException | None = None
        self.holder: weakref.ref[Array] | None = None
        tape.arrays.append(weakref.ref(self))

    @property
    def is_pending(self) -> bool:
        """Whether it is still on its tape."""
        return self.buffer is None and self.error is None

    @property
    def layout(self) -> View:
        """Where its elements are in the memory."""
        return View(self.shape, self.kind[2], self.offset)

    def held_by(self, array: Array) -> Buffer:
        own = self if self.holder is None else self.viewed(self.layout)
        if type(own) is not Pending or own.buffer is not None:
            return resolved(own)
        own.holder = weakref.ref(array)
        return own

    def viewed(self, view: View, is_writable: bool = True) -> Buffer:
        """Return another view of the same memory."""
        base, is_writable = self.base or self, is_writable and self.is_writable
        if base.is_pending:
            note_deferral()
            kind = self.dtype, view.shape, view.strides
            return Pending(self.tape, kind, None, base, view.offset, is_writable)
        return self.in_memory(view, is_writable)

    def part(self, name: str) -> Buffer:
        """Return a view of the real or the imaginary parts. Its dtype is not its base's."""
        base = self.base or self
        if not base.is_pending:
            return self.tape.backend.part(resolved(self), name)
        shape, strides, offset = strided.parts(self.layout, name)
        kind = np.finfo(self.dtype).dtype, shape, strides
        return Pending(self.tape, kind, None, base, offset, self.is_writable)

    def in_memory(self, view: View, is_writable: bool) -> Buffer:
        """Do `viewed`, once the memory has been computed."""
        memory, engine = resolved(self.base or self), self.tape.engine
        if self.dtype == memory.dtype:
            return engine.view(memory, view, is_writable)
        whole, name = strided.wholes(view)
        return self.tape.backend.part(engine.view(memory, whole, is_writable), name)

    def become(self, buffer: Buffer) -> None:
        """Step aside for the real buffer."""
        self.buffer, self.entry = buffer, None
        if self.holder is not None and (array := self.holder()) is not None:
            array._data = buffer

    def fail(self, error: BaseException) -> None:
        """Keep why it will never be computed, but not a traceback, which holds memory."""
        self.error, self.entry = type(error)(*error.args), None

    def __getitem__(self, key: object) -> Buffer:
        if all(type(item) in _BASIC for item in (key if isinstance(key, tuple) else (key,))):
            return self.viewed(strided.subscripted(self.layout, cast("BasicKey", key)))
        return resolved(self)[key]

    # Code that meets one unawares, as another thread's may, gets the real thing or the error.

    def __getattr__(self, name: str) -> object:
        return getattr(resolved(self), name)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> HostArray:
        return np.asarray(resolved(self), dtype, copy=copy)


Operand: TypeAlias = Buffer | complex


def real_buffer(x: Operand | None) -> Buffer | None:
    """Return an operand's memory, if it has any yet."""
    if type(x) is Pending:
        return x.buffer
    return None if x is None or isinstance(x, NUMBERS) else x


def resolved(buffer: Buffer) -> Buffer:
    """Return the real buffer, computing it if need be."""
    if not isinstance(buffer, Pending):
        return buffer
    if buffer.is_pending:
        buffer.tape.settle([buffer])
    if buffer.buffer is None:
        assert buffer.error is not None
        raise type(buffer.error)(*buffer.error.args)
    return buffer.buffer
