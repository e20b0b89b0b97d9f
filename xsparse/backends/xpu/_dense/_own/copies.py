"""The launches that copy, join, fill and convert dense arrays."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import dpnp
import numpy as np
from dpnp.tensor._tensor_impl import _array_overlap

from array_api.extend import DType

from ..._runtime import words
from ..._runtime.buffers import Buffer, Pooled, address_of, is_contiguous, view, wrap
from ..._runtime.launch import Launcher
from ..._runtime.views import (
    BUILDS,
    Shape,
    bits_of,
    geometry,
    located,
    row_major,
    strides_for,
    with_strides,
)
from ..._runtime.words import contiguous, copied
from ...kernels import codes
from .complexes import from_real, truth

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_CODES: dict[DType, int] = {
    np.dtype(name): getattr(codes, name.upper())
    for name in ("bool", *_INTEGERS, "float32", "float64")
}
# From so many pieces, of at most this average size, one launch with a table beats one for each.
_MIN_TABLED_PIECES = 16
_MAX_TABLED_SIZE = 2**12


def assign(run: Launcher, target: Buffer, value: Buffer | complex) -> bool:
    """Do ``target[...] = value``, or return False to leave it to dpnp."""
    if type(target) is not Pooled and not target.flags.writable:
        return False
    if not target.size:
        return True
    if not isinstance(value, int | float | complex):
        value = copied(run, value) if _may_overlap(target, value) else value
        words.copy(run, value, target, geometry(target))
        return True
    if target.dtype not in BUILDS:
        return False
    layout, word = words.plan_copy(None, geometry(target), 1), target.itemsize
    operands = None, bits_of(value.real, target.dtype), *located(target, word)
    run(("copy", f"u{word}"), run.tile(target.size), layout.forms, layout.table(run), *operands)
    return True


def _may_overlap(first: Buffer, second: Buffer) -> bool:
    if type(first) is Pooled and type(second) is Pooled:
        return -second.nbytes < second.address - first.address < first.nbytes
    return bool(_array_overlap(first.get_array(), second.get_array()))


def _concat(run: Launcher, arrays: list[Buffer], *, axis: int) -> Buffer:
    first, total = arrays[0].shape, sum(x.shape[axis] for x in arrays)
    out = run.empty((*first[:axis], total, *first[axis + 1 :]), arrays[0].dtype)
    if _join_by_table(run, arrays, axis, out):
        return out
    strides, skip = row_major(out.shape), 0
    for x in arrays:
        if x.size:
            words.copy(run, x, out, (x.shape, strides), skip)
        skip += x.shape[axis] * strides[axis]
    return out


def _stack(run: Launcher, arrays: list[Buffer], *, axis: int) -> Buffer:
    shape = arrays[0].shape
    out = run.empty((*shape[:axis], len(arrays), *shape[axis:]), arrays[0].dtype)
    if _join_by_table(run, arrays, axis, out):
        return out
    strides = row_major(out.shape)
    for place, x in enumerate(arrays if out.size else ()):
        words.copy(
            run, x, out, (shape, strides[:axis] + strides[axis + 1 :]), place * strides[axis]
        )
    return out


def _join_by_table(run: Launcher, arrays: list[Buffer], axis: int, out: Buffer) -> bool:
    """Join many small arrays in one launch, or return False if they are not that."""
    if len(arrays) < _MIN_TABLED_PIECES or not 0 < out.size <= len(arrays) * _MAX_TABLED_SIZE:
        return False
    pieces = [contiguous(run, x) for x in arrays if x.size]
    addresses = [address_of(x) for x in pieces]
    word, height = math.gcd(8, out.itemsize, *addresses), math.prod(out.shape[:axis])
    starts = [*itertools.accumulate((x.nbytes // word // height for x in pieces), initial=0)]
    # A GPU's addresses have their top bit set.
    table = run.stream.table(np.array(addresses + starts, np.uint64).view(np.int64))
    tiling = run.tile(out.nbytes // word)
    run(("concat_pieces", f"u{word}"), tiling, table, len(pieces), starts[-1], out)
    if foreign := [x for x in pieces if type(x) is not Pooled]:
        run.stream.keep_until(run.stream.queue.submit_barrier(), foreign)
    return True


def _roll(run: Launcher, x: Buffer, *, shift: Shape, axis: Shape) -> Buffer:
    for step, each in zip(shift, axis, strict=True):
        lead, cut = (slice(None),) * each, x.shape[each] - step
        x = _concat(run, [x[*lead, cut:], x[*lead, :cut]] if step else [x], axis=each)
    return x


def _reshape(run: Launcher, x: Buffer, shape: Shape, copy: bool | None) -> Buffer | None:
    if x.size and is_contiguous(x):
        return view(x, shape, x.dtype)
    if copy is False or not x.size:
        return None
    try:
        viewed: Buffer = dpnp.reshape(x, shape, copy=False)
    except ValueError:
        return view(copied(run, x), shape, x.dtype)
    return viewed


def astype(run: Launcher, x: Buffer, dtype: DType) -> Buffer | None:
    """Convert from complex to bool, or from a real dtype but float16, keeping it transposed."""
    if x.dtype.kind == "c" and dtype.kind == "b":
        return truth(run, x)
    if dtype.kind == "c":
        part = np.dtype(dtype.char.lower())
        real = x if x.dtype == part else astype(run, x, part)
        return None if real is None else from_real(run, real, dtype)
    source, target = _CODES.get(x.dtype), _CODES.get(dtype)
    if source is None or target is None:
        return None
    out, strides = run.empty(x.shape, dtype), None
    if x.size and not is_contiguous(x) and x.flags.f_contiguous:
        strides = strides_for(x.shape, range(x.ndim)[::-1])
        x = wrap(dpnp.tensor.permute_dims(x.get_array(), tuple(range(x.ndim)[::-1])))
    _convert(run, contiguous(run, x), source, 0, 0, out)
    return with_strides(out, strides)


def count(run: Launcher, start: int, step: int, size: int, dtype: DType) -> Buffer | None:
    """Return `size` integers from `start`, converted to `dtype`."""
    if dtype not in _CODES:
        return None
    out, wide = run.empty((size,), dtype), np.dtype(np.int64)
    _convert(run, None, codes.RANGE, bits_of(start, wide), bits_of(step, wide), out)
    return out


def _convert(
    run: Launcher, x: Buffer | None, source: int, start: int, step: int, out: Buffer
) -> None:
    target = _CODES[out.dtype]
    build = "f8" if codes.FLOAT64 in (source, target) else "f4"
    run(("convert", build), run.tile(out.size), x, source, start, step, out, target, None)


@np.errstate(all="ignore")
def _full(run: Launcher, shape: Shape, value: complex, *, dtype: DType) -> Buffer:
    return words.full(run, shape, value, dtype)


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "astype": astype,
    "concat": _concat,
    "full": _full,
    "ones": functools.partial(_full, value=1),
    "reshape": _reshape,
    "roll": _roll,
    "stack": _stack,
    "zeros": functools.partial(_full, value=0),
}
