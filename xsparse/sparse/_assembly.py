"""Matrices from diagonals, and Kronecker products."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import cast

import array_api as xp
from array_api import Array, Device, extend
from array_api.extend import ArrayLike, DeviceLike, DTypeLike, recorded

from ..ops.keys import row_major
from ..ops.segments import count_up
from ._broadcast import with_rank
from ._convert import prune, to_coo, to_csr, to_dense
from ._layout import reordered, sorted_entries
from ._pattern import CooPattern, CsrPattern, check_grid


@recorded
def diags(
    diagonals: ArrayLike,
    offsets: int | Sequence[int] = 0,
    shape: Sequence[int] | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Make a matrix from its diagonals, as `scipy.sparse.diags_array` does.

    Parameters
    ----------
    diagonals
        One diagonal if `offsets` is an integer, or else one for each offset. A number is repeated
        along its diagonal, and a diagonal that is too long is cut.
    offsets
        How far above the main diagonal each lies, or below it if negative.
    shape
        By default the square that the first diagonal fills.
    format
        ``"csr"``, the default, ``"coo"`` or ``"dense"``.
    dtype
        By default that which holds every diagonal.
    device
        Where to put it. By default that of the diagonals, or else the default device.

    Returns
    -------
    Array
        A new matrix. Zeros are not stored.

    Raises
    ------
    ValueError
        If a diagonal is too short, an offset is repeated or outside the shape, or there are not as
        many diagonals as offsets.

    Notes
    -----
    It takes one sort of the entries. Memory follows them, and the rows of CSR.

    Examples
    --------
    >>> xs.to_numpy(xs.diags([-1, 2, -1], offsets=[-1, 0, 1], shape=(3, 3)))
    array([[ 2, -1,  0],
           [-1,  2, -1],
           [ 0, -1,  2]])
    """
    _check_format(format)
    steps = extend.as_integers(offsets, "offsets")
    is_one = not isinstance(offsets, Sequence) and getattr(offsets, "ndim", 0) == 0
    given = [diagonals] if is_one else list(cast("Iterable[ArrayLike]", diagonals))
    lines = [to_dense(line) for line in _operands(given, dtype, device)]
    if not steps or len(lines) != len(steps) or any(line.ndim > 1 for line in lines):
        raise ValueError(
            f"diags needs a number or a vector for each of the offsets {steps}, got the shapes "
            f"{[line.shape for line in lines]}"
        )
    if len(set(steps)) < len(steps):
        raise ValueError(f"the offsets {steps} name one diagonal twice")
    grid = (lines[0].size + abs(steps[0]),) * 2 if shape is None else extend.as_shape(shape)
    if len(check_grid(grid)) != 2:
        raise ValueError(f"shape must be (rows, columns), got {grid}")
    keys, values = [], []
    for line, step in zip(lines, steps, strict=True):
        length = min(grid[0] + min(step, 0), grid[1] - max(step, 0))
        if length < 0:
            raise ValueError(f"offset {step} is outside shape {grid}")
        if line.size < length and line.size != 1:
            raise ValueError(
                f"the diagonal at offset {step} has {line.size} elements, but shape {grid} needs "
                f"{length}"
            )
        keys.append(count_up(length, line) * (grid[1] + 1) + max(step, -step * grid[1]))
        values.append(xp.broadcast_to(xp.reshape(line, -1)[:length], (length,)))
    places, entries = sorted_entries(xp.concat(keys), xp.concat(values), grid)
    pattern = (CsrPattern if format in ("csr", None) else CooPattern).from_keys(places, grid)
    return _in_format(prune(pattern, entries, entries.dtype.type(0)), format)


@recorded
def kron(
    a: ArrayLike, b: ArrayLike, format: str | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Return the Kronecker product: a copy of `b` for each element of `a`, scaled by it.

    Parameters
    ----------
    a, b
        Dense or sparse arrays. The one with fewer axes gains leading axes of extent one.
    format
        ``"csr"``, ``"coo"`` or ``"dense"``. By default the product of dense arrays is dense. Any
        other is CSR if it is a matrix, and else COO.
    device
        Where to put it. By default that of the operands, or else the default device.

    Returns
    -------
    Array
        Each extent is the product of the operands'. So is the fill value.

    Raises
    ------
    ValueError
        If `format` is unknown or cannot hold the shape, the devices differ, or a sparse result
        would have 2**63 elements or more.

    Notes
    -----
    With a sparse operand it takes one sort of the result's entries. Memory follows them, and the
    rows of CSR. If both fill values are zero, only stored entries are multiplied, as in SciPy.

    Examples
    --------
    >>> xs.to_numpy(xs.kron(xs.eye(2, dtype=int, format="csr"), [[1, 2]]))
    array([[1, 2, 0, 0],
           [0, 0, 1, 2]])
    """
    import array_api_extra  # Not at the top, so that importing xsparse stays quick.

    _check_format(format)
    left, right = _operands([a, b], None, device)
    if extend.all_dense(left, right) and format in (None, "dense"):
        return cast("Array", array_api_extra.kron(left, right, xp=xp))
    extents = itertools.zip_longest(left.shape[::-1], right.shape[::-1], fillvalue=1)
    grid = check_grid(tuple(first * second for first, second in extents)[::-1])
    left, right = (with_rank(to_coo(x, x.ndim), len(grid)) for x in (left, right))
    if left._fill != 0 or right._fill != 0:
        return _in_format(array_api_extra.kron(left, right, xp=xp), format)
    steps = row_major(grid)
    corners = left._pattern.weighted(tuple(map(operator.mul, steps, right.shape)))
    keys = xp.astype(corners, xp.int64)[:, None] + right._pattern.weighted(steps)
    values = left._values[:, None] * right._values
    product = reordered(left, xp.reshape(keys, -1), grid, xp.reshape(values, -1))
    return _in_format(prune(product._pattern, product._values, product._fill), format)


def _check_format(format: str | None) -> None:
    extend.check_choice(format, "format", "csr", "coo", "dense", None)


def _in_format(x: Array, format: str | None) -> Array:
    if format == "dense":
        return to_dense(x)
    return to_csr(x) if format == "csr" or (format is None and x.ndim == 2) else to_coo(x)


def _operands(
    given: Sequence[ArrayLike], dtype: DTypeLike | None, device: DeviceLike | None
) -> list[Array]:
    """Return the arguments as arrays of one dtype on one device."""
    target: Device = extend.infer_device(given) if device is None else extend.resolve_device(device)
    arrays = [xp.asarray(each, dtype=dtype, device=target) for each in given]
    return extend.promoted(*arrays) if arrays else []
