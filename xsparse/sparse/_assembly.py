"""Matrices put together from diagonals, blocks and Kronecker products."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

import array_api as xp
from array_api import Array, Device, extend
from array_api.extend import ArrayLike, DeviceLike, DTypeLike, recorded

from ..ops.gathering import take_rows
from ..ops.keys import regrid
from ..ops.ordering import sort_keys
from ..ops.scans import is_increasing
from ..ops.segments import count_up
from ._arrays import SparseArray, assemble
from ._convert import prune, to_coo, to_csr, to_dense
from ._growth import KEEP_ZERO, check_growth, storage
from ._layout import absent_unlike, refilled
from ._pattern import CooPattern, CsrPattern, Pattern, check_grid


class _Placed(NamedTuple):
    """A matrix, and where its first element goes."""

    matrix: Array
    row: int
    column: int


@recorded
def diags(
    diagonals: ArrayLike,
    *,
    offsets: int | Sequence[int] = 0,
    shape: Sequence[int] | None = None,
    format: str | None = None,
    dtype: DTypeLike | None = None,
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
    pattern, entries = _sorted(xp.concat(keys), xp.concat(values), grid, format)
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
        If `format` is unknown or cannot hold the shape, or the devices differ.

    Notes
    -----
    With a sparse operand it takes one sort of the result's entries. Memory follows them, and the
    rows of CSR.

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
    left, right = (to_coo(x, x.ndim) for x in (left, right))
    return _in_format(array_api_extra.kron(left, right, xp=xp), format)


@recorded
def block(
    rows: Iterable[Iterable[ArrayLike | None]],
    *,
    format: str | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Make a matrix from a table of blocks, as `scipy.sparse.block_array` does.

    Parameters
    ----------
    rows
        Rows of dense or sparse matrices, where None is a block of zeros. A vector is one row.
    format
        ``"csr"``, ``"coo"`` or ``"dense"``. By default it is CSR, unless every block is dense.
    dtype
        By default that which holds every block.
    device
        Where to put it. By default that of the blocks, or else the default device.

    Returns
    -------
    Array
        A new matrix. Its fill value is the first sparse block's, or zero if a block is None.

    Raises
    ------
    ValueError
        If the table is ragged or has no matrix, or blocks that lie side by side differ in height,
        or above one another in width.

    Notes
    -----
    It takes one sort of the entries. Memory follows them, and the rows of CSR. A block with another
    fill value than the result's is stored whole.

    Examples
    --------
    >>> xs.to_numpy(xs.block([[[[1, 2]], None], [None, [[3]]]]))
    array([[1, 2, 0],
           [0, 0, 3]])
    """
    _check_format(format)
    table = [_table_row(row) for row in rows]
    if len(counts := {len(row) for row in table}) > 1:
        raise ValueError(f"every row needs as many blocks, got {sorted(counts)}; fill in with None")
    given = {(i, j): x for i, row in enumerate(table) for j, x in enumerate(row) if x is not None}
    matrices = dict(zip(given, _matrices(given.values(), dtype, device), strict=True))
    rows_at = _starts(matrices, 0, len(table))
    columns_at = _starts(matrices, 1, len(table[0]))
    sparse = [x for x in matrices.values() if isinstance(x, SparseArray)]
    is_full = len(matrices) == len(table) * len(table[0])
    return _joined(
        [_Placed(x, rows_at[i], columns_at[j]) for (i, j), x in matrices.items()],
        (rows_at[-1], columns_at[-1]),
        format or ("dense" if is_full and not sparse else "csr"),
        sparse[0].fill_value if is_full and sparse else None,
    )


@recorded
def block_diag(
    arrays: Iterable[ArrayLike],
    format: str | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Make a matrix with `arrays` along its diagonal, as `scipy.sparse.block_diag` does.

    Parameters
    ----------
    arrays
        Dense or sparse matrices. A vector is one row, and a number one element.
    format
        ``"csr"``, the default, ``"coo"`` or ``"dense"``.
    dtype
        By default that which holds every block.
    device
        Where to put it. By default that of the blocks, or else the default device.

    Returns
    -------
    Array
        A new matrix, with fill value zero.

    Raises
    ------
    ValueError
        If there is no block, or one has more than two axes.

    Notes
    -----
    Time and memory follow the entries, the blocks and the rows of CSR. Nothing is sorted. A block
    whose fill value is not zero is stored whole.

    Examples
    --------
    >>> xs.to_numpy(xs.block_diag([[[1], [2]], 3]))
    array([[1, 0],
           [2, 0],
           [0, 3]])
    """
    _check_format(format)
    placed, height, width = [], 0, 0
    for matrix in _matrices(arrays, dtype, device):
        placed.append(_Placed(matrix, height, width))
        height, width = height + matrix.shape[0], width + matrix.shape[1]
    return _joined(placed, (height, width), format, None)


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


def _table_row(row: Iterable[ArrayLike | None]) -> list[ArrayLike | None]:
    if not isinstance(row, Iterable) or getattr(row, "dtype", object) != np.dtype(object):
        raise ValueError(
            f"block needs a list of rows, each a list of blocks, got a {type(row).__name__} as a "
            "row; write [[a, b]] for one row and [[a], [b]] for one column"
        )
    return list(row)


def _matrices(
    given: Iterable[ArrayLike], dtype: DTypeLike | None, device: DeviceLike | None
) -> list[Array]:
    arrays = _operands(list(given), dtype, device)
    if not arrays:
        raise ValueError("at least one block must be an array")
    for x in arrays:
        if x.ndim > 2:
            raise ValueError(f"a block has at most two axes, got shape {x.shape}")
    return [x if x.ndim == 2 else xp.reshape(x, (1, x.size)) for x in arrays]


def _starts(matrices: dict[tuple[int, int], Array], axis: int, count: int) -> list[int]:
    """Return where each row or column of blocks starts. One that is all None takes no room."""
    extents: dict[int, int] = {}
    for place, x in matrices.items():
        if (expected := extents.setdefault(place[axis], x.shape[axis])) != x.shape[axis]:
            raise ValueError(
                f"block {list(place)} has shape {x.shape}, but the blocks "
                f"{('beside', 'above')[axis]} it have {expected} {('rows', 'columns')[axis]}"
            )
    return list(itertools.accumulate((extents.get(at, 0) for at in range(count)), initial=0))


def _joined(
    blocks: list[_Placed], shape: tuple[int, int], format: str | None, fill: np.generic | None
) -> Array:
    first = blocks[0].matrix
    if format == "dense":
        whole = xp.zeros(shape, dtype=first.dtype, device=first.device)
        for x, row, column in blocks:
            whole[row : row + x.shape[0], column : column + x.shape[1]] = x
        return whole
    fill = first.dtype.type(0) if fill is None else fill
    if added := sum(absent_unlike(each.matrix, fill) for each in blocks):
        cause = f"only {fill} can stay absent, and a block has another fill value"
        check_growth(added, storage(*(each.matrix for each in blocks)), cause, KEEP_ZERO)
    width, keys, values = check_grid(shape)[1], [], []
    for x, row, column in blocks:
        part = refilled(x, 2, fill)
        keys.append(regrid(part._pattern.keys(), x.shape, (width, 1)) + (row * width + column))
        values.append(part.values)
    return assemble(*_sorted(xp.concat(keys), xp.concat(values), shape, format), fill)


def _sorted(
    keys: Array, values: Array, grid: tuple[int, ...], format: str | None
) -> tuple[Pattern, Array]:
    """Put the distinct entries of a matrix in order."""
    if not is_increasing(keys):
        keys, order = sort_keys(keys, grid[0] * grid[1])
        values = take_rows(values, order)
    return (CsrPattern if format in ("csr", None) else CooPattern).from_keys(keys, grid), values
