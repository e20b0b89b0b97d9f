"""Every primitive in plain NumPy: the readable statement of each, and what small inputs use."""

from __future__ import annotations

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from array_api.backend import InvalidCountsError, Pairs, Primitives, Segments, Window

from ._memory import check_fits, empty

Buffer: TypeAlias = NDArray[Any]

_FOLDS: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


class PlainPrimitives(Primitives[Buffer]):
    """The primitives on NumPy arrays."""

    def extrema(self, index: Buffer) -> tuple[int, int]:
        return int(index.min()), int(index.max())

    def prefix_sum(self, counts: Buffer) -> Buffer:
        return np.cumulative_sum(counts, dtype=np.int64, include_initial=True)

    def compact(self, rows: Buffer, mask: Buffer) -> Buffer:
        return np.compress(mask, rows, axis=0)

    def positions(self, mask: Buffer) -> Buffer:
        return np.flatnonzero(mask)

    def expand(self, blocks: Buffer, counts: Buffer | int) -> Buffer:
        outer, length, inner = blocks.shape
        total = counts * length if isinstance(counts, int) else checked_total(counts)
        if outer * total * inner == 0:
            return empty((outer, total, inner), blocks.dtype)
        check_fits((outer, total, inner), blocks.dtype)
        return np.repeat(blocks, counts, axis=1)

    def gather(self, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
        outer, length, inner = blocks.shape
        out = empty((outer, len(index), inner), blocks.dtype)
        if length:
            np.take(blocks, index, axis=1, out=out, mode="wrap")
        if fill is not None:
            out[:, index < 0] = fill
        return out

    def scatter(self, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
        out = empty((size, rows.shape[1]), rows.dtype)
        out[...] = fill
        out[index] = rows
        return out

    def sort_keys(self, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def search_sorted(self, keys: Buffer, queries: Buffer) -> Buffer:
        return np.searchsorted(keys, queries)

    def merge(
        self, left: Segments[Buffer], right: Segments[Buffer]
    ) -> tuple[Segments[Buffer], Buffer, Buffer]:
        runs = np.arange(len(left.offsets))
        run = np.concat([np.repeat(runs[:-1], np.diff(side.offsets)) for side in (left, right)])
        keys = np.concat([left.keys, right.keys])
        order = np.lexsort((keys, run))
        run, keys = run[order], keys[order]
        is_new = np.ones(len(keys), bool)
        is_new[1:] = (keys[1:] != keys[:-1]) | (run[1:] != run[:-1])
        union = Segments(np.searchsorted(run[is_new], runs), keys[is_new])

        slot = np.cumsum(is_new) - 1
        is_left = order < len(left.keys)
        from_left, from_right = (np.full(len(union.keys), -1) for _ in range(2))
        from_left[slot[is_left]] = order[is_left]
        from_right[slot[~is_left]] = order[~is_left] - len(left.keys)
        return union, from_left, from_right

    def segment_reduce(
        self, rows: Buffer, offsets: Buffer, reduction: str, initial: np.generic
    ) -> Buffer:
        fold = _FOLDS[reduction]
        out = empty((len(offsets) - 1, rows.shape[1]), rows.dtype)
        out[...] = initial
        occupied = np.flatnonzero(np.diff(offsets))
        with np.errstate(all="ignore"):
            out[occupied] = fold(initial, fold.reduceat(rows, offsets[occupied], axis=0))
        return out

    def neighbour_pairs(self, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
        sources, targets = [], []
        for shift in shifts:
            place = np.minimum(np.searchsorted(keys, keys + shift), len(keys) - 1)
            found = np.flatnonzero(keys[place] == keys + shift)
            sources.append(place[found])
            targets.append(found)
        return Pairs(_join_sites(sources), _join_sites(targets), _starts(sources))

    def window_pairs(
        self, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
    ) -> tuple[Pairs[Buffer], Buffer]:
        batch, *position = np.unravel_index(keys, grid) if len(keys) else [keys] * len(grid)
        sources, reached = [], []
        for tap in np.ndindex(window.size):
            key, inside = batch, np.ones(len(keys), bool)
            for axis, extent in enumerate(out_grid[1:]):
                shift = window.padding[axis] - tap[axis] * window.dilation[axis]
                output, remainder = np.divmod(position[axis] + shift, window.stride[axis])
                inside &= (remainder == 0) & (output >= 0) & (output < extent)
                key = key * extent + output
            sources.append(np.flatnonzero(inside).astype(np.int32))
            reached.append(key[inside])
        every = np.concat(reached)
        every.sort()
        out_keys = every[np.diff(every, prepend=-1) != 0]
        targets = [np.searchsorted(out_keys, key).astype(np.int32) for key in reached]
        return Pairs(_join_sites(sources), _join_sites(targets), _starts(sources)), out_keys

    def gather_multiply_add(
        self,
        features: Buffer,
        weights: Buffer,
        bias: Buffer | None,
        pairs: Pairs[Buffer],
        sites: int,
    ) -> Buffer:
        taps, group_inputs, outputs = weights.shape
        groups = features.shape[1] // group_inputs
        filters = weights.reshape(taps, group_inputs, groups, -1).swapaxes(1, 2)
        out = empty((sites, outputs), features.dtype)
        out[...] = 0 if bias is None else bias
        with np.errstate(all="ignore"):
            for tap, (start, stop) in enumerate(itertools.pairwise(pairs.starts)):
                rows = features[pairs.sources[start:stop]].reshape(-1, groups, group_inputs)
                products = (rows.swapaxes(0, 1) @ filters[tap]).swapaxes(0, 1)
                out[pairs.targets[start:stop]] += products.reshape(-1, outputs)
        return out


def checked_total(counts: Buffer) -> int:
    """Return the exact sum of counts, or raise if one is negative or the sum overflows."""
    wide = counts.astype(np.int64, copy=False)
    # Each half sums without overflow, so the total is exact.
    total = (int((wide >> 32).sum()) << 32) + int((wide & 0xFFFFFFFF).sum(dtype=np.uint64))
    if total >= 2**63 or wide.min(initial=0) < 0:
        raise InvalidCountsError
    return total


def _join_sites(parts: list[Buffer]) -> Buffer:
    return np.concat(parts, dtype=np.int32)


def _starts(parts: list[Buffer]) -> tuple[int, ...]:
    return tuple(itertools.accumulate(map(len, parts), initial=0))
