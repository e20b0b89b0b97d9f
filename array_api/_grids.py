"""Creation functions that start from arrays: coordinate grids and triangles."""

from __future__ import annotations

from typing import Literal

from . import _manipulation, _operands, _transfer
from ._array import Array
from ._profile import recorded
from ._router import route_alike
from ._shapes import as_integer, check_choice, check_matrices


@recorded
def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Spread each 1-D array along its own axis of a grid. ``"xy"`` swaps the first two axes.

    Examples
    --------
    >>> xs.meshgrid(xs.arange(2), xs.arange(3), indexing="ij")[1]
    Array([[0, 1, 2],
           [0, 1, 2]], dtype=int64)
    """
    check_choice(indexing, "indexing", "xy", "ij")
    given, device = _operands.gathered(arrays)
    lines = [_operands.as_array(each, device) for each in given]
    axes = list(range(len(lines)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    spread = [
        _manipulation.reshape(line, [line.size if place == axis else 1 for place in sorted(axes)])
        for line, axis in zip(lines, axes, strict=True)
    ]
    return tuple(map(_transfer.copied, _manipulation.broadcast_arrays(*spread)))


@recorded
def tril(x: Array, /, *, k: int = 0) -> Array:
    """Zero what lies above the diagonal `k` of each matrix, counted upwards from the main one.

    Examples
    --------
    >>> xs.tril(xs.asarray([[1, 2], [3, 4]]))
    Array([[1, 0],
           [3, 4]], dtype=int64)
    """
    return _triangle("tril", x, k)


@recorded
def triu(x: Array, /, *, k: int = 0) -> Array:
    """Zero what lies below the diagonal `k` of each matrix, counted upwards from the main one.

    Examples
    --------
    >>> xs.triu(xs.asarray([[1, 2], [3, 4]]))
    Array([[1, 2],
           [0, 4]], dtype=int64)
    """
    return _triangle("triu", x, k)


def _triangle(name: str, x: Array, k: int) -> Array:
    x = _operands.as_array(x)
    rows, columns = check_matrices(name, x.shape)
    return route_alike(name, x, x.dtype, k=max(-rows, min(as_integer(k, "k"), columns)))
