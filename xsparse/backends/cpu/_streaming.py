"""NumPy's own elementwise loops, run on our threads and into recycled memory.

The bits are NumPy's. A program that has run none of our loops stays on plain NumPy, and so does not
load a compiler for this.
"""

from __future__ import annotations

import ctypes
import functools
from typing import NamedTuple

import numpy as np

from array_api.extend import DType

from ._jit import Loop, Pointer, Scratch, has_started, intrinsic, ir
from ._jit.emit import Builder, Items, integer
from ._memory import Buffer, empty

LARGE = 2**20  # Elements. Fewer stay in one core's cache, and sharing them out is slower.
_STEP = 2**15
_CAPSULE = b"numpy_1.24_ufunc_call_info"  # NumPy renames it when its layout changes.
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# A call's table: the loop, its context and its data, and then three addresses and three strides.
_ADDRESSES, _STRIDES = 3, 6


class _Inner(NamedTuple):
    dtypes: tuple[DType, ...]
    fields: list[int]
    owner: object


def mapped(ufunc: np.ufunc, *operands: Buffer | complex) -> Buffer:
    """Call a ufunc of one result."""
    arrays = [x for x in operands if isinstance(x, np.ndarray)]
    widest = max(arrays, key=np.size, default=None)
    if widest is not None and widest.size >= LARGE and has_started():
        kinds: list[DType | type] = [getattr(x, "dtype", type(x)) for x in operands]
        is_flat = all(_is_flat(x, widest.shape) for x in arrays)
        if is_flat and (inner := _inner_loop(ufunc, *kinds)) is not None:
            out = empty(widest.shape, inner.dtypes[-1])
            _run(inner, *map(np.asarray, operands, inner.dtypes), out)
            return out
    result: Buffer = ufunc(*operands)
    return result


def copy(target: Buffer, source: Buffer) -> None:
    """Do ``target[...] = source``."""
    is_alike = (
        target.size >= LARGE and source.shape == target.shape and source.dtype == target.dtype
    )
    if is_alike and target.flags.carray and source.flags.c_contiguous and has_started():
        inner = _inner_loop(np.positive, np.dtype(np.uint8))
        if inner is not None and not np.may_share_memory(target, source):
            _run(inner, *(x.reshape(-1).view(np.uint8) for x in (source, target)), step=8 * _STEP)
            return
    target[...] = source


def _is_flat(x: Buffer, shape: tuple[int, ...]) -> bool:
    fits = x.shape == shape or (x.size == 1 and x.ndim <= len(shape))
    return fits and x.flags.c_contiguous and x.flags.aligned


@functools.lru_cache(maxsize=None, typed=True)
def _inner_loop(ufunc: np.ufunc, *kinds: DType | type) -> _Inner | None:
    """Find the loop that takes these operands as they are, and that cannot raise."""
    if not hasattr(ufunc, "_get_strided_loop") or bool in [k for k in kinds if isinstance(k, type)]:
        return None
    dtypes = ufunc.resolve_dtypes((*kinds, None))
    is_cast = any(not isinstance(a, type) and a != b for a, b in zip(kinds, dtypes, strict=False))
    may_raise = ufunc is np.power and dtypes[0].kind == "i"
    if is_cast or may_raise or any(each.kind not in "biufc" for each in dtypes):
        return None
    _, capsule = ufunc._resolve_dtypes_and_context(dtypes)  # type: ignore[attr-defined]
    if not _is_capsule(capsule, _CAPSULE):
        return None
    ufunc._get_strided_loop(capsule)
    start = _capsule_address(capsule, _CAPSULE)
    needs_python = ctypes.c_bool.from_address(start + 3 * 8).value
    fields = (ctypes.c_int64 * 3).from_address(start)[:]
    return None if needs_python else _Inner(dtypes, fields, capsule)


def _run(inner: _Inner, *arrays: Buffer, step: int = _STEP) -> None:
    unused = [0] * (3 - len(arrays))
    addresses = [x.__array_interface__["data"][0] for x in arrays]
    strides = [x.itemsize * (x.size > 1) for x in arrays]
    table = np.array([*inner.fields, *addresses, *unused, *strides, *unused], np.int64)
    _call_in_chunks(arrays[-1].size, step, table, Scratch(4))


@intrinsic
def _call_inner(builder: Builder, table: Items, frame: Items) -> None:
    """Call ``loop(context, addresses, length, strides, data)``."""
    word = ir.IntType(64)
    loop, context, data = (builder.load(table.at(builder, integer(at))) for at in range(3))
    places = frame.at(builder, integer(0)), frame.at(builder, integer(3))
    given = [context, *places, table.at(builder, integer(_STRIDES)), data]
    kind = ir.FunctionType(ir.IntType(32), [word, *[word.as_pointer()] * 3, word])
    builder.call(builder.inttoptr(loop, kind.as_pointer()), given)


@Loop
def _call_in_chunks(chunk: int, start: int, stop: int, table: Pointer, frame: Pointer) -> None:
    for operand in range(3):
        frame[operand] = table[_ADDRESSES + operand] + start * table[_STRIDES + operand]
    frame[3] = stop - start
    _call_inner(table, frame)
