"""Elementwise functions with a sparse operand: find the entries, compute them, drop the fill."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TypeGuard, cast, get_args

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import Scalar, handles, is_fusing, is_pending, narrowed, unrecorded

from ..ops.comparison import rows_differ
from ..ops.gathering import take_rows
from ..ops.merging import Arithmetic, Ordering, merge, merge_compared, merge_values
from ._arrays import SparseArray, Unpruned, assemble, cast_fill, prune_later
from ._convert import convert, prune, to_dense
from ._creation import without_entries
from ._layout import same_fill
from ._lookup import blocks_at
from ._pattern import CooPattern, CsrPattern, Pattern, check_grid
from ._support import Function, Operand, is_dense, support, with_cheaper_fill

_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
# They make no new zeros, so there is nothing to drop but what was stored on purpose.
_KEEPING_PATTERN = {"negative", "positive", "conj", "abs"}


@handles("elementwise")
def _elementwise(function: Function, *operands: Operand) -> Array:
    """Each operand is an array, a scalar or None. A 0-d dense array counts as a scalar."""
    name, arrays = function.__name__, [x for x in operands if isinstance(x, Array)]
    if len(arrays) == 1 and isinstance(only := arrays[0], SparseArray):
        return _of_one(function, only, operands)
    shape = xp.broadcast_shapes(*(x.shape for x in arrays))
    if name not in ("add", "subtract"):  # Those promise a dense result for a dense operand.
        operands = tuple(xp.reshape(x, ()) if is_dense(x) and x.size == 1 else x for x in operands)
    if any(map(is_dense, operands)) and not _ignores_dense(name, operands):
        return function(*(to_dense(x) if isinstance(x, SparseArray) else x for x in operands))

    sparse = [x for x in operands if isinstance(x, SparseArray)]
    kind, sparse_dim = _layout(sparse[0], len(shape))
    fill = _fill(function, operands)
    if 0 in check_grid(shape):
        device = arrays[0].device
        fill = cast_fill(fill, narrowed(fill.dtype, device.has_float64))
        return without_entries(kind, shape, sparse_dim, fill, device)
    if (
        len(sparse) > 1
        and (others := with_cheaper_fill(function, operands, shape, fill)) is not None
    ):
        operands, fill = others, _fill(function, others)
    if len(operands) == len(sparse) == 2 and sparse[0].shape == sparse[1].shape:
        left, right = sparse[0], convert(sparse[1], kind, sparse_dim)
        if left._pattern is not right._pattern:
            return _merge(function, left, right, fill)
        operands = (left, right)

    pattern = support(function, operands, kind, shape, sparse_dim, fill)
    blocks = (blocks_at(x, pattern, len(shape)) if _has_blocks(x) else x for x in operands)
    values = function(*blocks)
    block = (pattern.nnz, *shape[sparse_dim:])
    if values.shape != block:  # Dense axes may only broadcast.
        values = xp.asarray(xp.broadcast_to(values, block), copy=True)
    finish = assemble if _keeps_pattern(name, operands) else prune
    return finish(pattern, values, cast_fill(fill, values.dtype))


def _of_one(function: Function, x: SparseArray, operands: Sequence[Operand]) -> SparseArray:
    """Apply a function whose other operands are scalars."""
    unpruned = x._unpruned if is_fusing(x._device) else None
    pattern, old, kept = unpruned or (x._pattern, x._values, None)
    values = function(*[old if each is x else each for each in operands])
    fill = cast_fill(_fill(function, operands), values.dtype)
    if not _keeps_pattern(function.__name__, operands):
        if kept is None and not (is_pending(values) and values.ndim == 1):
            return prune(pattern, values, fill)
        differs = rows_differ.declaration(
            values[:, None], fill
        )  # The composed form is put off too.
        kept = differs if kept is None else kept & differs
    return (
        assemble(pattern, values, fill)
        if kept is None
        else prune_later(Unpruned(pattern, values, kept), fill)
    )


def _keeps_pattern(name: str, operands: Sequence[Operand]) -> bool:
    """Tell whether the call only changes the sign of a sparse array, or scales it by a number."""
    if name == "multiply":
        return not all(map(_has_blocks, operands))
    return not _has_blocks(operands[1]) if name == "divide" else name in _KEEPING_PATTERN


def _has_blocks(x: object) -> TypeGuard[Array]:
    return isinstance(x, SparseArray) or is_dense(x)


def _ignores_dense(name: str, operands: Sequence[Operand]) -> bool:
    """Tell whether absent entries give one value, whatever ordinary numbers are dense."""
    fills = [None if is_dense(x) else _background(x) for x in operands]
    if name in ("multiply", "logical_and", "bitwise_and"):
        return any(fill == 0 for fill in fills)
    if name == "divide":
        return bool(fills[0] == 0)
    if name == "where" and fills[0] is None:
        first, second = fills[1:]
        return first is not None and second is not None and same_fill(first, second)
    return name == "where" and fills[1 if fills[0] else 2] is not None


def _background(x: Operand) -> Scalar | None:
    """Return, as a host scalar, what an operand is where nothing is stored."""
    if isinstance(x, SparseArray):
        return x._fill
    if not isinstance(x, Array):
        return x
    return cast("np.generic", x.dtype.type(1) if x.ndim else xp.to_numpy(x)[()])


def _fill(function: Function, operands: Sequence[Operand]) -> np.generic:
    """Apply `function` to the fill values. They are host scalars, so no device does this."""
    scalars = [_background(x) for x in operands]
    return _cached_fill(function, *scalars, negative=tuple(map(_signs, scalars)))


@functools.lru_cache(maxsize=256, typed=True)
def _cached_fill(function: Function, *scalars: Scalar | None, negative: object) -> np.generic:
    """Remember the answer, which costs as much as merging tens of thousands of entries."""
    return _on_host(function, scalars)


def _signs(x: Scalar | None) -> tuple[float, ...]:
    """Tell apart the zeros, which are equal as keys of a cache."""
    if x is None or isinstance(x, int):
        return ()
    return math.copysign(1, x.real), math.copysign(1, x.imag)


def _on_host(function: Function, scalars: Sequence[Scalar | None]) -> np.generic:
    """Each NumPy scalar stands for an array: the caller's own have become Python's by now."""
    with unrecorded():
        given = (xp.asarray(x, device="cpu") if isinstance(x, np.generic) else x for x in scalars)
        return cast("np.generic", xp.to_numpy(function(*given))[()])


def _layout(first: SparseArray, ndim: int) -> tuple[type[Pattern], int]:
    """The result follows the first sparse operand, as far as its format can hold the shape."""
    is_csr = isinstance(first._pattern, CsrPattern) and ndim <= 3
    return CsrPattern if is_csr else CooPattern, len(first._pattern.grid) + ndim - first.ndim


def _merge(
    function: Function, left: SparseArray, right: SparseArray, fill: np.generic
) -> SparseArray:
    name, dtype = function.__name__, np.promote_types(left.dtype, right.dtype)
    if name in _MIRRORED:
        name, left, right = _MIRRORED[name], right, left
    patterns = left._pattern.segments(), right._pattern.segments()
    # Promotion to a float would round integers that a comparison takes exactly.
    is_exact = dtype in (left.dtype, right.dtype) or dtype.kind != "f"
    is_sum = name in get_args(Arithmetic) and dtype.kind in ("fc" if name == "divide" else "iufc")
    compares = name in get_args(Ordering) and dtype.kind in "iuf" and is_exact
    if (is_sum or compares) and left._values.ndim == 1:
        dtype = xp.result_type(left, right)
        first, second = (xp.astype(x._values, dtype, copy=False) for x in (left, right))
        fills = dtype.type(left._fill), dtype.type(right._fill), cast_fill(fill, dtype)
        merging = merge_values if is_sum else merge_compared
        union, values = merging(*patterns, first, second, name, fills)  # type: ignore[arg-type]
        result = assemble(left._pattern.from_segments(union), values, fills[2])
        return cast("SparseArray", xp.astype(result, xp.bool)) if fill.dtype.kind == "b" else result
    function = getattr(xp, name) if name != function.__name__ else function
    union, from_left, from_right = merge(*patterns)
    values = function(
        take_rows(left._values, from_left, left._fill),
        take_rows(right._values, from_right, right._fill),
    )
    return prune(left._pattern.from_segments(union), values, cast_fill(fill, values.dtype))
