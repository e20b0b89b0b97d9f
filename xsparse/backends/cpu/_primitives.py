"""Chooses, call by call, between a primitive's NumPy version and its compiled loops."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from array_api.backend import Backend, Pairs, Segments, Window, note_step

from ._plain import Buffer, PlainPrimitives

# Work is counted in items that NumPy streams through, at a nanosecond or two each. Below this much
# a call takes a fraction of a millisecond, and a script of such calls should not load a compiler.
_LARGE = 2**17

# Bytes in a chunk. Forced chunks are tiny, so that small tests cross their edges.
_CHUNK, _FORCED_CHUNK = 2**18, 2**10

_SUMMED = tuple(map(np.dtype, ("int64", "uint64", "float32", "float64")))
_VECTOR_FOLDED = ("int64", "float32", "float64")


class CpuPrimitives(PlainPrimitives):
    """Each method names the module that has its loops, and estimates its work."""

    def __init__(self, backend: Backend[Buffer]) -> None:
        self._backend = backend

    def _run(self, module: str, name: str, work: int, *args: Any) -> Any:
        mode = self._backend.mode
        if mode == "numba" or (mode is None and work >= _LARGE):
            note_step("numba", name)
            return _compiled(module, name, _FORCED_CHUNK if mode else _CHUNK)(*args)
        plain = getattr(super(), name, None)
        if plain is None:  # A fused path, whose plain version is the composed function.
            return NotImplemented
        note_step("numpy", name)
        return plain(*args)

    def extrema(self, index: Buffer) -> Any:
        return self._run("_scan", "extrema", index.size // 4, index)

    def prefix_sum(self, counts: Buffer) -> Any:
        return self._run("_scan", "prefix_sum", counts.size, counts)

    def compact(self, rows: Buffer, mask: Buffer) -> Any:
        return self._run("_compact", "compact", rows.size, rows, mask)

    def positions(self, mask: Buffer) -> Any:
        return self._run("_compact", "positions", mask.size // 2, mask)

    def expand(self, blocks: Buffer, counts: Buffer | int) -> Any:
        work = blocks.size * (counts if isinstance(counts, int) else 4)
        if work < _LARGE and not isinstance(counts, int):
            # A few rows can still make a large result. A float sum cannot overflow.
            work += int(counts.sum(dtype=np.float64)) * blocks.shape[0] * blocks.shape[2]
        return self._run("_expand", "expand", work, blocks, counts)

    def gather(self, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Any:
        work = blocks.shape[0] * index.size * (blocks.shape[2] // 4 + 5)
        return self._run("_gather", "gather", work, blocks, index, fill)

    def scatter(self, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Any:
        work = 2 * rows.size + size * rows.shape[1] // 8
        return self._run("_gather", "scatter", work, rows, index, size, fill)

    def sort_keys(self, keys: Buffer, bound: int) -> Any:
        return self._run("_sort", "sort_keys", 8 * keys.size, keys, bound)

    def search_sorted(self, keys: Buffer, queries: Buffer) -> Any:
        return self._run("_search", "search_sorted", 8 * queries.size, keys, queries)

    def merge(self, left: Segments[Buffer], right: Segments[Buffer]) -> Any:
        return self._run("_merge", "merge", _merge_work(left, right), left, right)

    def segment_reduce(
        self, rows: Buffer, offsets: Buffer, reduction: str, initial: np.generic
    ) -> Any:
        work = rows.size + 4 * offsets.size
        return self._run("_reduce", "segment_reduce", work, rows, offsets, reduction, initial)

    def neighbour_pairs(self, keys: Buffer, shifts: tuple[int, ...]) -> Any:
        return self._run("_neighbours", "neighbour_pairs", keys.size * len(shifts), keys, shifts)

    def window_pairs(
        self, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
    ) -> Any:
        work = keys.size * math.prod(window.size)
        return self._run("_windows", "window_pairs", work, keys, grid, window, out_grid)

    def gather_multiply_add(
        self,
        features: Buffer,
        weights: Buffer,
        bias: Buffer | None,
        pairs: Pairs[Buffer],
        sites: int,
    ) -> Any:
        work = _convolution_work(pairs, features.shape[1], weights.shape[2])
        arguments = features, weights, bias, pairs, sites
        return self._run("_convolve", "gather_multiply_add", work, *arguments)

    def convolve_activated(
        self, features: Buffer, weights: Buffer, bias: Any, pairs: Pairs[Buffer], *rest: Any
    ) -> Any:
        work = _convolution_work(pairs, features.shape[1], weights.shape[2])
        arguments = features, weights, bias, pairs, *rest
        return self._run("_convolve", "convolve_activated", work, *arguments)

    def weight_gradient(
        self, features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int
    ) -> Any:
        work = _convolution_work(pairs, features.shape[1], upstream.shape[1])
        arguments = features, upstream, pairs, groups
        return self._run("_weight_gradient", "weight_gradient", work, *arguments)

    def pool_pairs(self, features: Buffer, pairs: Pairs[Buffer], *rest: Any) -> Any:
        work = features.size * len(pairs.starts)
        return self._run("_pool", "pool_pairs", work, features, pairs, *rest)

    def unpool_pairs(self, rows: Buffer, tally: Buffer, pairs: Pairs[Buffer], *rest: Any) -> Any:
        work = rows.size * len(pairs.starts)
        return self._run("_pool", "unpool_pairs", work, rows, tally, pairs, *rest)

    def activate(self, rows: Buffer, *rest: Any) -> Any:
        return self._run("_channels", "activate", 2 * rows.size, rows, *rest)

    def channel_sums(self, rows: Buffer, *rest: Any) -> Any:
        return self._run("_channels", "channel_sums", 4 * rows.size, rows, *rest)

    def scale_channels(self, rows: Buffer, *rest: Any) -> Any:
        return self._run("_channels", "scale_channels", 4 * rows.size, rows, *rest)

    def convert_halves(self, values: Buffer) -> Any:
        return self._run("_channels", "convert_halves", 2 * values.size, values)

    def ravel(self, coordinates: Buffer, weights: tuple[int, ...]) -> Any:
        return self._run("_keys", "ravel", coordinates.size, coordinates, weights)

    def unravel(self, keys: Buffer, shape: tuple[int, ...]) -> Any:
        return self._run("_keys", "unravel", 2 * keys.size * len(shape), keys, shape)

    def regrid(self, keys: Buffer, shape: tuple[int, ...], weights: tuple[int, ...]) -> Any:
        return self._run("_keys", "regrid", 2 * keys.size * len(shape), keys, shape, weights)

    def join_keys(self, rows: Segments[Buffer], width: int) -> Any:
        return self._run("_keys", "join_keys", 2 * rows.keys.size, rows, width)

    def split_keys(self, keys: Buffer, count: int, width: int, dtype: np.dtype[Any]) -> Any:
        return self._run("_keys", "split_keys", 4 * keys.size, keys, count, width, dtype)

    def is_increasing(self, keys: Buffer) -> Any:
        return self._run("_scan", "is_increasing", keys.size // 2, keys)

    def run_offsets(self, keys: Buffer) -> Any:
        return self._run("_scan", "run_offsets", 2 * keys.size, keys)

    def rows_differ(self, rows: Buffer, fill: np.generic) -> Any:
        return self._run("_differ", "rows_differ", rows.size // 2, rows, fill)

    def finite_bounds(self, points: Buffer) -> Any:
        return self._run("_points", "finite_bounds", 4 * points.size, points)

    def quantize(self, points: Buffer, grid: tuple[Any, ...], base: int) -> Any:
        return self._run("_points", "quantize", 2 * points.size, points, grid, base)

    def merge_values(
        self, left: Segments[Buffer], right: Segments[Buffer], values: Buffer, *rest: Any
    ) -> Any:
        # Numba has no float16, and rounds complex products and quotients unlike NumPy.
        if values.dtype == np.float16 or values.dtype.kind == "c":
            return NotImplemented
        work = _merge_work(left, right)
        return self._run("_merge", "merge_values", work, left, right, values, *rest)

    def all_finite(self, values: Buffer) -> bool:
        return values.dtype.kind not in "fc" or bool(np.isfinite(values).all())

    def rows_times_dense(self, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Any:
        if values.dtype not in _SUMMED:
            return NotImplemented
        work = values.size * (dense.shape[1] + 3)
        return self._run("_dense_products", "rows_times_dense", work, rows, values, dense)

    def columns_times_dense(
        self, rows: Segments[Buffer], values: Buffer, dense: Buffer, width: int
    ) -> Any:
        if values.dtype not in _SUMMED:
            return NotImplemented
        work = values.size * (dense.shape[1] + 7)
        return self._run("_tally", "columns_times_dense", work, rows, values, dense, width)

    def reduce_segments(self, rows: Buffer, offsets: Buffer, reduction: str) -> Any:
        if rows.ndim != 1 or rows.dtype.name not in _VECTOR_FOLDED or reduction == "prod":
            return NotImplemented
        work = rows.size + 4 * offsets.size
        return self._run("_fold_lines", "reduce_segments", work, rows, offsets, reduction)

    def paired_dots(self, left: Buffer, right: Buffer, rows: Buffer, others: Buffer) -> Any:
        if left.dtype not in _SUMMED:
            return NotImplemented
        work = rows.size * (left.shape[1] + 3)
        return self._run("_dense_products", "paired_dots", work, left, right, rows, others)

    def rows_times_rows(
        self,
        left: Segments[Buffer],
        values: Buffer,
        right: Segments[Buffer],
        others: Buffer,
        width: int,
    ) -> Any:
        # Each thread has tables as wide as the matrix, which must not dwarf the entries.
        if values.dtype not in _SUMMED or width > max(values.size + others.size, 2**16):
            return NotImplemented
        work = 8 * values.size * (others.size // right.offsets.size + 1)
        arguments = left, values, right, others, width
        return self._run("_sparse_product", "rows_times_rows", work, *arguments)

    def scatter_reduce(self, rows: Buffer, index: Buffer, size: int, reduction: str) -> Any:
        if rows.dtype not in _SUMMED or reduction == "prod":
            return NotImplemented
        return self._run("_tally", "scatter_reduce", 8 * rows.size, rows, index, size, reduction)

    def count_index(self, index: Buffer, size: int) -> Any:
        return self._run("_tally", "count_index", 8 * index.size, index, size)


def _convolution_work(pairs: Pairs[Buffer], inputs: int, outputs: int) -> int:
    return pairs.sources.size * (inputs + outputs + 16) // 8


def _merge_work(left: Segments[Buffer], right: Segments[Buffer]) -> int:
    return 8 * (left.keys.size + right.keys.size) + left.offsets.size


@functools.cache
def _compiled(module: str, name: str, chunk: int) -> Callable[..., Any]:
    from ._jit import Split

    loops = importlib.import_module(f"{__package__}._loops.{module}")
    return functools.partial(getattr(loops, name), Split(chunk))
