"""Selection by mask, by count and by sparse pattern, chunk by chunk."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from numpy.lib.array_utils import normalize_axis_index

import array_api as xp
from array_api import Array

from .. import sparse
from ._chunks import Operand, as_lazy, broadcast, check_known, in_row_major_chunks, rechunked
from ._tiled import TiledArray, map_tiles, with_layer


def masked_select(x: Operand, mask: Operand) -> da.Array:
    """Do `xsparse.masked_select` lazily: a Dask array with chunks of unknown length.

    Parameters
    ----------
    x, mask
        Dask arrays or arrays in memory, which broadcast together. The result is in row-major order,
        so operands that are cut along several axes are rechunked first.

    Returns
    -------
    dask.array.Array
        1-D.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> x = da.from_array(xs.asarray([[1, 2], [3, 4]]), chunks=(2, 1))
    >>> xs.to_numpy(xd.masked_select(x, x > 1).compute())
    array([2, 3, 4])
    """
    x, mask = as_lazy(x, mask)
    meta = xp.masked_select(_empty_like_chunk(x), _empty_like_chunk(mask))
    if x.chunks != mask.chunks:
        check_known(x, "x")
        check_known(mask, "mask")
        xp.broadcast_shapes(x.shape, mask.shape)  # Its error is clearer than Dask's.
        x, mask = broadcast(x, mask)
    if math.isnan(sum(x.shape)) and math.prod(x.numblocks[1:]) == 1:
        operands = [x, mask]
    else:
        check_known(x, "x")
        operands = [in_row_major_chunks(x), in_row_major_chunks(mask)]
    return _map_to_1d(_masked_select, operands, [math.nan] * operands[0].npartitions, meta)


def repeat_interleave(x: Operand, repeats: Operand, axis: int | None = None) -> da.Array:
    """Do `xsparse.repeat_interleave` lazily. Each chunk grows by its own counts.

    Parameters
    ----------
    x
        A Dask array or an array in memory.
    repeats
        One count, or one for each slice. If it is a Dask array, the result's length is unknown.
    axis
        The axis to repeat along. None flattens `x` first.

    Returns
    -------
    dask.array.Array
        With a chunk for each of those of `x`.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> y = xd.repeat_interleave(da.from_array(xs.asarray([7, 8, 9]), chunks=2), [2, 1, 1])
    >>> y.chunks, xs.to_numpy(y.compute())
    (((3, 1),), array([7, 7, 8, 9]))
    """
    x, counts = as_lazy(x, repeats)
    check_known(x, "x")
    check_known(counts, "repeats")
    if axis is None:
        x, axis = in_row_major_chunks(x), 0
        lengths = list(map(math.prod, itertools.product(*x.chunks)))
        x = _map_to_1d(np.ravel, [x], lengths, _empty_like_chunk(x))
    axis = normalize_axis_index(axis, x.ndim)
    sizes = x.chunks[axis]
    if counts.ndim > 1 or counts.size not in (1, x.shape[axis]):
        raise ValueError(
            f"repeats has shape {counts.shape}; expected (1,) or the axis's ({x.shape[axis]},)"
        )
    xp.repeat_interleave(
        _empty_like_chunk(x), _empty_like_chunk(counts)
    )  # Checks the dtype and the device.
    grown = (
        (math.nan,) * len(sizes)
        if isinstance(repeats, da.Array)
        else _repeated_lengths(sizes, repeats)
    )
    axes = tuple(range(x.ndim))
    along = (counts.reshape(()), ()) if counts.size == 1 else (rechunked(counts, (sizes,)), (axis,))
    form = {"adjust_chunks": {axis: grown}, "align_arrays": False, "meta": x._meta}
    return da.blockwise(xp.repeat_interleave, axes, x, axes, *along, axis=axis, **form)


def sparse_mask(x: Operand | TiledArray, mask: Operand | TiledArray) -> da.Array | TiledArray:
    """Do `xsparse.sparse_mask` lazily. The result is cut as the mask is, if that is lazy.

    Parameters
    ----------
    x, mask
        Dask arrays or arrays in memory, of one shape; or both a `TiledArray`, tiled alike.

    Returns
    -------
    dask.array.Array or TiledArray
        The values of `x` at the stored coordinates of `mask`.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> mask = da.from_array(xs.coo([[0, 1]], [1, 1], (3,)), chunks=1)
    >>> xs.to_numpy(xd.sparse_mask(xs.asarray([4, 0, 6]), mask).compute().values)
    array([4, 0])
    """
    if isinstance(x, TiledArray) and isinstance(mask, TiledArray):
        return map_tiles(sparse.sparse_mask, (x, mask), sites=mask)
    leads = isinstance(mask, da.Array)
    x, mask = as_lazy(x, mask)
    check_known(x, "x")
    check_known(mask, "mask")
    if x.shape != mask.shape:
        raise ValueError(f"x has shape {x.shape} and mask has shape {mask.shape}; they must match")
    meta = sparse.sparse_mask(x._meta, mask._meta)
    chunks = (mask if leads else x).chunks
    x, mask = rechunked(x, chunks), rechunked(mask, chunks)
    return da.map_blocks(sparse.sparse_mask, x, mask, meta=meta)


def _masked_select(x: Array, mask: Array) -> Array:
    # Chunks of unknown length may not line up, and one of length 1 would broadcast.
    if x.shape != mask.shape:
        raise ValueError(
            f"a chunk of x has shape {x.shape}, but that of mask has {mask.shape}; call "
            "compute_chunk_sizes() on both first"
        )
    return xp.masked_select(x, mask)


def _empty_like_chunk(x: da.Array) -> Array:
    """Return an empty 1-D array like the chunks of `x`."""
    return xp.reshape(x._meta, -1)[:0]


def _map_to_1d(
    function: Callable[..., object], operands: list[da.Array], lengths: Sequence[float], meta: Array
) -> da.Array:
    """Join what `function` makes of each chunk, in row-major order, into a 1-D array."""
    name = f"{function.__name__.lstrip('_')}-{tokenize(operands)}"
    keys = zip(*(flatten(x.__dask_keys__()) for x in operands), strict=True)
    tasks = [Task((name, at), function, *map(TaskRef, group)) for at, group in enumerate(keys)]
    return da.Array(with_layer(name, tasks, operands), name, (tuple(lengths),), meta=meta)


def _repeated_lengths(sizes: tuple[int, ...], repeats: Operand) -> tuple[int, ...]:
    """Check counts that are at hand, and return how long they make each chunk."""
    counts = xp.reshape(xp.asarray(repeats, device="cpu"), -1)
    # Repeating slices of no width checks and totals the counts at no cost in memory.
    xp.repeat_interleave(xp.empty((sum(sizes), 0), dtype=xp.bool, device="cpu"), counts, 0)
    if counts.size == 1:
        return tuple(size * counts.item() for size in sizes)
    return tuple(int(part.sum()) for part in np.split(xp.to_numpy(counts), np.cumsum(sizes)[:-1]))
