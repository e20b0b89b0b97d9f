"""Dense work on 2**31 elements or more, in slabs.

dpnp's kernels number their work-items in 32 bits, and a longer launch can abort the process. So a
function that cannot be cut up refuses such arrays.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import dpnp
import numpy as np
from dpnp.dpnp_algo.dpnp_elementwise_common import DPNPBinaryFunc, DPNPUnaryFunc
from dpnp.tensor._tensor_impl import _array_overlap

from . import _elementwise

Function = Callable[..., Any]

TOO_MANY = 2**31 - 2**20  # A launch is rounded up to whole work-groups.
SLAB = 2**28

_VIEWS = ("broadcast_to", "from_dlpack", "permute_dims")
_FILLS = ("full", "ones", "zeros")
# No launch of these covers their first array.
_LOOKUPS = ("linalg.diagonal", "searchsorted", "take_along_axis")
_COMBINERS = {
    "all": dpnp.logical_and,
    "any": dpnp.logical_or,
    "count_nonzero": dpnp.add,
    "max": dpnp.maximum,
    "min": dpnp.minimum,
    "prod": dpnp.multiply,
    "sum": dpnp.add,
}


def of_any_size(name: str, native: Function) -> Function:
    """Return a function that is `native` on arrays that dpnp can take."""
    is_ufunc = isinstance(native, DPNPUnaryFunc | DPNPBinaryFunc)
    if is_ufunc or name in _elementwise.REPLACEMENTS or name in ("astype", "clip"):
        return functools.partial(_map, native)
    if name in _COMBINERS:
        return functools.partial(_reduce, native, _COMBINERS[name])
    if name in _FILLS:
        return functools.partial(_create, native)
    if name in ("concat", "stack"):
        return functools.partial(_join, native)
    if name == "reshape":
        return _reshape
    return native if name in _VIEWS else functools.partial(_limited, name, native)


def assign(buffer: dpnp.ndarray, key: Any, value: Any) -> None:
    """Do ``buffer[key] = value``, for an Ellipsis or a tuple of index arrays."""
    if key is not Ellipsis:
        check_size("assignment by index", value.size)
        # dpnp copies a value that overlaps the target, but refuses such an index.
        key = tuple(index.copy() if _overlap(buffer, index) else index for index in key)
    if key is not Ellipsis or buffer.size < TOO_MANY:
        buffer[key] = value
        return
    if isinstance(value, dpnp.ndarray) and _overlap(buffer, value):
        value = _map(dpnp.copy, value)
    for slab in _slabs(buffer.shape):
        buffer[slab] = _part(value, buffer.shape, slab)


def _overlap(first: dpnp.ndarray, second: dpnp.ndarray) -> bool:
    return bool(_array_overlap(first.get_array(), second.get_array()))


def check_size(name: str, size: int) -> None:
    """Refuse an operand or a result that the function `name` cannot cut up."""
    if size >= TOO_MANY and name not in _FILLS:
        raise ValueError(
            f"{name} on xpu takes and gives fewer than {TOO_MANY:,} elements, not {size:,}; "
            "apply it to slices, or use the cpu device"
        )


def _slabs(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    row = math.prod(shape[1:])
    step = max(SLAB // row, 1)
    for start in range(0, shape[0], step):
        for rest in _slabs(shape[1:]) if row > SLAB else [()]:
            yield slice(start, start + step), *rest


def _part(operand: Any, shape: tuple[int, ...], slab: tuple[slice, ...]) -> Any:
    return dpnp.broadcast_to(operand, shape)[slab] if isinstance(operand, dpnp.ndarray) else operand


def _empty(shape: tuple[int, ...], like: dpnp.ndarray) -> dpnp.ndarray:
    return dpnp.empty(shape, dtype=like.dtype, sycl_queue=like.sycl_queue)


def _map(native: Function, *operands: Any) -> dpnp.ndarray:
    shapes = {each.shape for each in operands if isinstance(each, dpnp.ndarray)}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    if math.prod(shape) < TOO_MANY:
        return native(*operands)
    out = None
    for slab in _slabs(shape):
        part = native(*(_part(each, shape, slab) for each in operands))
        out = _empty(shape, part) if out is None else out
        out[slab] = part
        out.sycl_queue.wait()  # Or every part would be in memory at once.
    return out


def _reduce(
    native: Function,
    combine: Function,
    x: dpnp.ndarray,
    *,
    axis: Any,
    keepdims: bool,
    **options: Any,
) -> dpnp.ndarray:
    if x.size < TOO_MANY:
        return native(x, axis=axis, keepdims=keepdims, **options)
    cut = x.shape.index(max(x.shape))
    halves = [
        _reduce(native, combine, half, axis=axis, keepdims=True, **options)
        for half in dpnp.array_split(x, 2, axis=cut)
    ]
    whole = _map(combine, *halves) if cut in axis else _join(dpnp.concat, halves, axis=cut)
    return whole if keepdims else whole.squeeze(axis)


def _create(native: Function, shape: tuple[int, ...], *args: Any, **options: Any) -> dpnp.ndarray:
    if math.prod(shape) < TOO_MANY:
        return native(shape, *args, **options)
    value = native((), *args, **options)
    out = _empty(shape, value)
    assign(out, ..., value)
    return out


def _join(native: Function, arrays: list[dpnp.ndarray], *, axis: int) -> dpnp.ndarray:
    if sum(each.size for each in arrays) < TOO_MANY:
        return native(arrays, axis=axis)
    if native is dpnp.stack:
        arrays = [dpnp.expand_dims(each, axis) for each in arrays]
    ends, shape = np.cumsum([each.shape[axis] for each in arrays]).tolist(), arrays[0].shape
    out = _empty((*shape[:axis], ends[-1], *shape[axis + 1 :]), arrays[0])
    for target, each in zip(dpnp.split(out, ends[:-1], axis), arrays, strict=True):
        assign(target, ..., each)
    return out


def _reshape(x: dpnp.ndarray, shape: tuple[int, ...], copy: bool | None) -> dpnp.ndarray:
    if x.size < TOO_MANY or copy is False:
        return dpnp.reshape(x, shape, copy=copy)
    try:
        return dpnp.reshape(x, shape, copy=False)
    except ValueError:
        return _map(dpnp.copy, x).reshape(shape)


def _limited(name: str, native: Function, *args: Any, **options: Any) -> Any:
    for each in args[1:] if name in _LOOKUPS else args:
        if isinstance(each, dpnp.ndarray):
            check_size(name, each.size)
    return native(*args, **options)
