"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from collections.abc import Sequence

from . import _manipulation, _operands, _shapes
from ._array import Array, wrap
from ._dtypes import float32
from ._profile import recorded
from ._router import all_dense, delegate, handler, route
from ._shapes import LARGE, Shape, as_axes, as_axis, broadcast, check_fits


@recorded
def matmul(x1: Array, x2: Array, /) -> Array:
    """Return ``x1 @ x2`` for matrices or stacks of them. A 1-D operand is a row or a column.

    Examples
    --------
    >>> xs.matmul(xs.asarray([[1, 2], [3, 4]]), xs.asarray([1, 10]))
    Array([21, 43], dtype=int64)
    """
    if type(x1) is Array and type(x2) is Array and x1._device is x2._device:
        # Vectors or matrices that match, and whose product cannot be large, need no more checks.
        a, b = x1._data, x2._data
        is_plain = a.dtype == b.dtype and 0 < len(a.shape) < 3 and 0 < len(b.shape) < 3
        if is_plain and a.shape[-1] == b.shape[0] and 0 < a.size * b.size < LARGE:
            return wrap(x1._device._functions["matmul"](a, b), x1._device)
    is_alike = isinstance(x1, Array) and isinstance(x2, Array) and x1.dtype == x2.dtype
    x1, x2 = (x1, x2) if is_alike and x1._device is x2._device else _operands.promoted(x1, x2)
    left, right = x1.shape, x2.shape
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(
            f"matmul cannot multiply the shapes {left} and {right}: the first needs as many "
            "columns as the second has rows"
        )
    stacks = broadcast(left[:-2], right[:-2]) if len(left) > 2 or len(right) > 2 else ()
    if x1.format != "dense" or x2.format != "dense":
        product: Array = handler("matmul")(x1, x2)
        return product
    check_fits(stacks + left[-2:-1] + right[1:][-1:], x1.dtype, x1._device, "matmul")
    return route("matmul", x1, x2)


@recorded
def matrix_transpose(x: Array, /) -> Array:
    """Return a view of `x` with its last two axes swapped.

    Examples
    --------
    >>> xs.matrix_transpose(xs.ones((5, 2, 3))).shape
    (5, 3, 2)
    """
    x = _operands.as_array(x)
    _shapes.check_matrices("matrix_transpose", x.shape)
    last = x.ndim - 1
    return _manipulation.permute_dims(x, (*range(last - 1), last, last - 1))


@recorded
def tensordot(
    x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """Multiply and sum over paired axes: a list for each operand, or the last and first `axes`.

    Examples
    --------
    >>> xs.tensordot(xs.ones((2, 3)), xs.ones((3, 4)), axes=1).shape
    (2, 4)
    """
    x1, x2 = _operands.promoted(x1, x2)
    if not isinstance(axes, tuple | list):
        count = _shapes.as_integer(axes, "axes")
        if not 0 <= count <= min(x1.ndim, x2.ndim):
            raise ValueError(f"cannot sum over {count} axes of shapes {x1.shape} and {x2.shape}")
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise ValueError(f"axes must be a count or one list for each operand, got {axes}")
    first, second = as_axes(axes[0], x1.ndim), as_axes(axes[1], x2.ndim)
    if [x1.shape[axis] for axis in first] != [x2.shape[axis] for axis in second]:
        raise ValueError(
            f"axes {first} of shape {x1.shape} do not match axes {second} of {x2.shape}"
        )
    shape = _without(x1.shape, first) + _without(x2.shape, second)
    _shapes.check_rank(len(shape))
    return _product("tensordot", x1, x2, shape, axes=(first, second))


@recorded
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """Sum ``conj(x1) * x2`` along `axis`. The other axes broadcast.

    Examples
    --------
    >>> xs.vecdot(xs.asarray([[1, 2], [3, 4]]), xs.asarray([1, 10]))
    Array([21, 43], dtype=int64)
    """
    x1, x2 = vectors_last("vecdot", x1, x2, axis)
    if x1.dtype.char == "e":
        product = vecdot(_operands.with_dtype(x1, float32, x1._device), x2)
        return _operands.with_dtype(product, x1.dtype, x1._device)
    return _product("vecdot", x1, x2, broadcast(x1.shape, x2.shape)[:-1], axis=-1)


def vectors_last(name: str, x1: Array, x2: Array, axis: int) -> tuple[Array, Array]:
    """Promote two stacks of vectors of one length, and move each one's `axis` to the end."""
    x1, x2 = (
        x if as_axis(axis, x.ndim) == x.ndim - 1 else _manipulation.moveaxis(x, axis, -1)
        for x in _operands.promoted(x1, x2)
    )
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError(
            f"{name} needs vectors of one length, got {x1.shape[-1]} and {x2.shape[-1]}"
        )
    return x1, x2


def _without(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(extent for axis, extent in enumerate(shape) if axis not in axes)


def _product(name: str, x1: Array, x2: Array, shape: Shape, **options: object) -> Array:
    if not all_dense(x1, x2):
        return delegate(name, x1, x2, **options)
    check_fits(shape, x1.dtype, x1._device, name)
    return route(name, x1, x2, **options)
