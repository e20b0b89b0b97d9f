"""Matrices put together from blocks."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array, Device, extend
from array_api.extend import ArrayLike, DeviceLike, DType, DTypeLike, recorded

from ._arrays import SparseArray, assemble, cast_fill
from ._convert import to_dense
from ._growth import KEEP_ZERO, check_growth, storage
from ._layout import absent_unlike, sorted_entries
from ._pattern import CooPattern, CsrPattern, check_grid
from ._placement import Canvas, Piece, are_many_and_small, entries_of


class _Placed(NamedTuple):
    """A matrix, and where its first element goes."""

    matrix: Array
    row: int
    column: int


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
    table = [_table_row(row) for row in rows]
    if len(counts := {len(row) for row in table}) > 1:
        raise ValueError(f"every row needs as many blocks, got {sorted(counts)}; fill in with None")
    given = {(i, j): x for i, row in enumerate(table) for j, x in enumerate(row) if x is not None}
    arrays, target = _matrices(given.values(), dtype, device)
    matrices = dict(zip(given, arrays, strict=True))
    rows_at = _starts(matrices, 0, len(table))
    columns_at = _starts(matrices, 1, len(table[0]))
    sparse = [x for x in matrices.values() if isinstance(x, SparseArray)]
    is_full = len(matrices) == len(table) * len(table[0])
    return _joined(
        [_Placed(x, rows_at[i], columns_at[j]) for (i, j), x in matrices.items()],
        (rows_at[-1], columns_at[-1]),
        format or ("dense" if is_full and not sparse else "csr"),
        sparse[0].fill_value if is_full and sparse else None,
        target,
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
    Time and memory follow the entries, the blocks and the rows of CSR. Many small blocks take no
    more launches than a few. A block whose fill value is not zero is stored whole.

    Examples
    --------
    >>> xs.to_numpy(xs.block_diag([[[1], [2]], 3]))
    array([[1, 0],
           [2, 0],
           [0, 3]])
    """
    matrices, target = _matrices(arrays, dtype, device)
    placed, height, width = [], 0, 0
    for matrix in matrices:
        placed.append(_Placed(matrix, height, width))
        height, width = height + matrix.shape[0], width + matrix.shape[1]
    return _joined(placed, (height, width), format, None, target)


def _table_row(row: Iterable[ArrayLike | None]) -> list[ArrayLike | None]:
    if not isinstance(row, Iterable) or getattr(row, "dtype", object) != np.dtype(object):
        raise ValueError(
            f"block needs a list of rows, each a list of blocks, got a {type(row).__name__} as a "
            "row; write [[a, b]] for one row and [[a], [b]] for one column"
        )
    return list(row)


def _matrices(
    given: Iterable[ArrayLike], dtype: DTypeLike | None, device: DeviceLike | None
) -> tuple[list[Array], Device]:
    """Return the blocks as matrices, and the result's device.

    Those in host memory stay there for now, so that many small ones can travel together.
    """
    blocks = list(given)
    if not blocks:
        raise ValueError("at least one block must be an array")
    target = extend.infer_device(blocks) if device is None else extend.resolve_device(device)
    host, matrices = extend.resolve_device("cpu"), []
    for each in blocks:
        is_elsewhere = isinstance(each, Array) or extend.is_on_accelerator(each)
        x = xp.asarray(each, dtype=dtype, device=None if is_elsewhere else host)
        if dtype is None and not hasattr(each, "dtype"):  # Python's floats are the device's.
            x = xp.astype(x, extend.narrowed(x.dtype, target.has_float64), copy=False)
        if x.ndim > 2:
            raise ValueError(f"a block has at most two axes, got shape {x.shape}")
        matrices.append(x if x.ndim == 2 else xp.reshape(x, (1, x.size)))
    return matrices, target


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
    blocks: list[_Placed],
    shape: tuple[int, int],
    format: str | None,
    fill: np.generic | None,
    device: Device,
) -> Array:
    extend.check_choice(format, "format", "csr", "coo", "dense", None)
    matrices = [each.matrix for each in blocks]
    dtype = _common_dtype(matrices, device)
    if format == "dense" and not are_many_and_small(matrices):
        whole = xp.zeros(shape, dtype=dtype, device=device)
        for x, row, column in blocks:
            whole[row : row + x.shape[0], column : column + x.shape[1]] = x.to_device(device)
        return whole
    fill, width = cast_fill(0 if fill is None else fill, dtype), check_grid(shape)[1]
    if format != "dense" and (added := sum(absent_unlike(x, fill) for x in matrices)):
        cause = f"only {fill} can stay absent, and a block has another fill value"
        check_growth(added, storage(*matrices), cause, KEEP_ZERO)
    pieces = [Piece(x, x.shape[1], row * width + column) for x, row, column in blocks]
    # A dense result takes every element of a dense block, for the signs of its zeros.
    keys, values = entries_of(pieces, Canvas(width, 2, fill, device), keep_fill=format == "dense")
    keys, values = sorted_entries(keys, values, shape)
    kind = CsrPattern if format in ("csr", None) else CooPattern
    result = assemble(kind.from_keys(keys, shape), values, fill)
    return to_dense(result) if format == "dense" else result


def _common_dtype(matrices: list[Array], device: Device) -> DType:
    dtypes = {x.dtype for x in matrices}
    return xp.result_type(*(xp.empty(0, dtype=dtype, device=device) for dtype in dtypes))
