"""The entries of arrays that are laid into a larger one, in a number of steps that is fixed.

Each piece is seen as a matrix, whose keys run through its rows, and so is the whole.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import DType, reshaped

from ..ops.comparison import places_unlike
from ..ops.gathering import repeat_rows, take_rows
from ..ops.keys import regrid
from ..ops.ordering import search_sorted
from ..ops.segments import count_up, lengths
from ._arrays import SparseArray
from ._layout import refilled, same_fill, sparse_axes

# Joining pieces first takes several more passes over the entries, and saves a few calls on each.
_MIN_BATCHED_PIECES = 8
_MAX_BATCHED_ENTRIES = 2**12  # In the average piece.


class Piece(NamedTuple):
    """An array, the length of its rows, and the key of its first element in the whole."""

    array: Array
    width: int
    origin: int


class Canvas(NamedTuple):
    """The whole: the length of its rows, its sparse axes, its fill value and dtype, its device."""

    width: int
    sparse_dim: int
    fill: np.generic
    device: Device


def are_many_and_small(arrays: Sequence[Array]) -> bool:
    """Tell whether a call for each of the arrays would cost more than their entries do."""
    if len(arrays) < _MIN_BATCHED_PIECES:
        return False
    entries = sum(x.nnz if isinstance(x, SparseArray) else x.size for x in arrays)
    return entries <= len(arrays) * _MAX_BATCHED_ENTRIES


def entries_of(
    pieces: Sequence[Piece], canvas: Canvas, keep_fill: bool = False
) -> tuple[Array, Array]:
    """Return the keys in the whole, and the values. The keys of each piece increase.

    The pieces may have any format, dtype and device. With `keep_fill`, every element of a dense
    piece is an entry.
    """
    if are_many_and_small([piece.array for piece in pieces]):
        found = [_of_batch(batch, canvas, keep_fill) for batch in _batches(pieces, canvas)]
    else:
        found = [_of_one(piece, canvas) for piece in pieces]
    keys, values = zip(*found, strict=True)
    return xp.concat(keys), xp.concat(values)


def _of_one(piece: Piece, canvas: Canvas) -> tuple[Array, Array]:
    x = _conformed(piece.array, canvas)
    keys, rows = x._pattern.keys(), math.prod(x._pattern.grid) // max(piece.width, 1)
    if rows > 1 and piece.width != canvas.width:
        keys = regrid(keys, (rows, piece.width), (canvas.width, 1))
    return keys + piece.origin if piece.origin else keys, x._values


def _conformed(x: Array, canvas: Canvas) -> SparseArray:
    x = xp.asarray(x, dtype=canvas.fill.dtype, device=canvas.device)
    return refilled(x, canvas.sparse_dim, canvas.fill)


def _batches(pieces: Iterable[Piece], canvas: Canvas) -> Iterable[list[Piece]]:
    """Group the pieces whose parts can be joined as they are."""
    batches: defaultdict[Hashable, list[Piece]] = defaultdict(list)
    for piece in pieces:
        x, index_dtype = piece.array, None
        if isinstance(x, SparseArray):
            if sparse_axes(x) != canvas.sparse_dim or not same_fill(x._fill, canvas.fill):
                piece = piece._replace(array=(x := _conformed(x, canvas)))
            index_dtype = x._pattern.segments().keys.dtype if x.format == "csr" else None
        batches[x.format, x.dtype, x.device, index_dtype].append(piece)
    return batches.values()


def _of_batch(pieces: list[Piece], canvas: Canvas, keep_fill: bool) -> tuple[Array, Array]:
    arrays, widths, origins = zip(*pieces, strict=True)
    if arrays[0].format == "dense":
        counts, keys, values = _dense_entries(arrays, canvas, keep_fill)
    else:
        counts = _numbers([x.nnz for x in arrays], canvas)
        values = _joined([x._values for x in arrays], canvas, canvas.fill.dtype)
        if arrays[0].format == "csr":
            keys = _csr_keys(arrays, canvas)
        else:
            keys = _joined([x._pattern.keys() for x in arrays], canvas)
    if any(width != canvas.width for width in widths):
        own = repeat_rows(_numbers(widths, canvas), counts)
        keys = keys + keys // own * (canvas.width - own)
    return keys + repeat_rows(_numbers(origins, canvas), counts), values


def _dense_entries(
    arrays: Sequence[Array], canvas: Canvas, keep_fill: bool
) -> tuple[Array, Array, Array]:
    """Return how many entries each array has, each entry's key in its array, and its value."""
    sizes = [math.prod(x.shape[: canvas.sparse_dim]) for x in arrays]
    block = arrays[0].shape[canvas.sparse_dim :]
    lines = [reshaped(x, size, *block) for x, size in zip(arrays, sizes, strict=True)]
    table = _joined(lines, canvas, canvas.fill.dtype)
    places = count_up(table.shape[0], table) if keep_fill else places_unlike(table, canvas.fill)
    starts = _numbers([*itertools.accumulate(sizes, initial=0)], canvas)
    counts = lengths(search_sorted(places, starts))
    return counts, places - repeat_rows(starts[:-1], counts), take_rows(table, places)


def _csr_keys(arrays: Sequence[SparseArray], canvas: Canvas) -> Array:
    """Return the key of each entry in its own array."""
    pointers, columns = zip(*(x._pattern.segments() for x in arrays), strict=True)
    sizes = [each.size for each in pointers]
    offsets, counts = _joined(pointers, canvas), _numbers(sizes, canvas)
    firsts = _numbers([*itertools.accumulate(sizes[:-1], initial=0)], canvas)
    rows = count_up(offsets.size, offsets) - repeat_rows(firsts, counts)
    row_keys = rows * repeat_rows(_numbers([x.shape[-1] for x in arrays], canvas), counts)
    # From one array's last pointer to the next one's first is a step back, and no row.
    row_lengths = xp.maximum(offsets[1:] - offsets[:-1], 0)
    return repeat_rows(row_keys[:-1], row_lengths) + _joined(columns, canvas)


def _joined(parts: Sequence[Array], canvas: Canvas, dtype: DType | None = None) -> Array:
    return xp.asarray(xp.concat(parts), dtype=dtype, device=canvas.device)


def _numbers(numbers: Sequence[int], canvas: Canvas) -> Array:
    return xp.asarray(np.array(numbers, np.int64), device=canvas.device)
