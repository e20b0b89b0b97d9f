"""The standard's utility functions: `all`, `any` and `diff`."""

from __future__ import annotations

from . import _elementwise, _manipulation, _operands, _transfer
from ._array import Array
from ._profile import recorded
from ._result_kind import reduced_as
from ._shapes import Axes, as_axis, as_integer
from ._statistics import reduce, reduced_axes


@recorded
def all(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Tell whether no element along `axis` is zero.

    Examples
    --------
    >>> xs.all(xs.asarray([[1, 0], [2, 3]]), axis=1)
    Array([False,  True], dtype=bool)
    """
    if sparse is not None:
        return reduced_as(sparse, all, x, axis=axis, keepdims=keepdims)
    x = _operands.as_array(x)
    return reduce("all", x, reduced_axes(x, axis), keepdims)


@recorded
def any(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Tell whether some element along `axis` is not zero.

    Examples
    --------
    >>> xs.any(xs.asarray([[0, 0], [0, 3]]), axis=1)
    Array([False,  True], dtype=bool)
    """
    if sparse is not None:
        return reduced_as(sparse, any, x, axis=axis, keepdims=keepdims)
    x = _operands.as_array(x)
    return reduce("any", x, reduced_axes(x, axis), keepdims)


@recorded
def diff(
    x: Array,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    """Subtract each element from the next along `axis`, `n` times over.

    `prepend` and `append` are joined to `x` first. For booleans the difference is ``!=``.

    Examples
    --------
    >>> xs.diff(xs.asarray([1, 4, 9, 16]))
    Array([3, 5, 7], dtype=int64)
    """
    x = _operands.as_array(x)
    axis, n = as_axis(axis, x.ndim), as_integer(n, "n")
    if n < 0:
        raise ValueError(f"n must not be negative, got {n}")
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = _operands.promoted(*(part for part in (prepend, x, append) if part is not None))
        parts = [part if part.ndim else _manipulation.broadcast_to(part, edge) for part in parts]
        x = _manipulation.concat(parts, axis=axis)
    subtract = _elementwise.not_equal if x.dtype.kind == "b" else _elementwise.subtract
    lead, passes = (slice(None),) * axis, min(n, x.shape[axis])
    for _ in range(passes):
        x = subtract(x[(*lead, slice(1, None))], x[(*lead, slice(-1))])
    return x if passes else _transfer.copied(x)
