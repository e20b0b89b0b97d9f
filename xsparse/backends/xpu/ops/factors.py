"""The launches of floating products: of segments, of lines, and running. None waits."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from ....codegen.strided import permuted
from .._runtime.buffers import Buffer, layout_of, restrided, view
from .._runtime.launch import Launcher, build_of
from .._runtime.words import contiguous, full

_FAN_OUT = 32  # The kernel's.
_NODE_FLOATS = 4
_PACK = 16  # The most items that a lane takes at once.
_MIN_COLUMN_LENGTH, _COLUMN_SPAN = 4, 256
_RUNNING_SPAN = 512  # Rows of running products, which repay finding the product before them.


class _Tree(NamedTuple):
    """The kernels' first arguments."""

    rows: Buffer
    leaf_count: int
    width: int
    is_complex: bool
    nodes: Buffer
    exponents: Buffer
    leaves: int


def multiply_segments(
    run: Launcher, rows: Buffer, offsets: Buffer, mantissas: Buffer | None, exponents: Buffer | None
) -> Buffer:
    """Do the operation of this name."""
    count, width = rows.shape
    out = run.empty((offsets.size - 1, width), rows.dtype)
    initial = mantissas is not None, None if mantissas is None else _floats(mantissas), exponents
    tree, result = _tree(run, rows, count, width, count), _floats(out)
    tiling = run.tile(out.size, cost=2 * _FAN_OUT)
    run(("multiply_ranges", build_of(result)), tiling, *tree, 0, offsets, *initial, result)
    return out


def multiply_along(run: Launcher, x: Buffer, axes: tuple[int, ...], keepdims: bool) -> Buffer:
    """Do `prod` over sorted axes. Unless they are adjacent, they are first brought together."""
    shape, first = x.shape, min(axes, default=0)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    extents = [1 if axis in axes else extent for axis, extent in enumerate(shape)]
    out = run.empty(tuple(extents if keepdims else [shape[axis] for axis in kept]), x.dtype)
    if not x.size:
        return full(run, out.shape, 1, x.dtype)
    if (order := [*kept[:first], *axes, *kept[first:]]) != sorted(order):
        x = restrided(x, permuted(layout_of(x), order))
    length, width = x.size // out.size, out.size // math.prod(shape[:first])
    x, lines, result = contiguous(run, x), out.size // width, _floats(out)
    if x.dtype.kind == "f" and length >= _MIN_COLUMN_LENGTH * (fold := -(-_PACK // width)):
        tree, length = _tree_of_columns(run, x, (lines, length, width), fold)
    else:
        tree = _tree(run, x, lines * length, width, length)
    tiling = run.tile(out.size, cost=2 * _FAN_OUT)
    run(("multiply_ranges", build_of(result)), tiling, *tree, length, None, 0, None, None, result)
    return out


def running_products(
    run: Launcher, x: Buffer, sizes: tuple[int, int, int], initial: bool, out: Buffer
) -> None:
    """Do `cumulative_prod` along the middle of contiguous `x`, as ``(lines, length, width)``."""
    lines, length, width = sizes
    parts = -(-length // _RUNNING_SPAN)
    tree = _tree(run, x, lines * length, width, (parts - 1) * _RUNNING_SPAN)
    tiling = run.tile(lines * parts * width, cost=2 << min(length, _RUNNING_SPAN).bit_length())
    given = length, _RUNNING_SPAN, parts, initial, (result := _floats(out))
    run(("running_products", build_of(result)), tiling, *tree, *given)


def _tree(run: Launcher, x: Buffer, count: int, width: int, longest: int) -> _Tree:
    """Build a tree on `count` rows, for ranges of up to `longest`."""
    sizes = _levels(count, longest)
    tree = _allocate(run, x, count, width, sum(sizes), leaves=-1)
    _build(run, tree, sizes)
    return tree


def _tree_of_columns(
    run: Launcher, x: Buffer, sizes: tuple[int, int, int], fold: int
) -> tuple[_Tree, int]:
    """Multiply `fold` rows side by side into leaves. Return their tree, and how many a line has."""
    lines, length, width = sizes
    parts = -(-length // (fold * _COLUMN_SPAN))
    count, blocks = lines * parts * fold, fold * width
    if run.plan.lanes == 1:
        blocks = -(-blocks * x.itemsize // (4 * _PACK))
    levels = _levels(count, parts * fold)
    tree = _allocate(run, x, count, width, count + sum(levels), leaves=0)
    tiling = run.tile(lines * parts * blocks, cost=4 * _COLUMN_SPAN)
    given = x, length * width, fold * width, blocks, _COLUMN_SPAN, parts, tree.nodes, tree.exponents
    run(("multiply_columns", build_of(x)), tiling, *given)
    _build(run, tree, levels)
    return tree, parts * fold


def _levels(count: int, longest: int) -> list[int]:
    """Count the nodes of each level that a range of up to `longest` leaves can use."""
    spans = (_FAN_OUT**level for level in itertools.count(1))
    return [count // span for span in itertools.takewhile(lambda span: span <= longest, spans)]


def _allocate(run: Launcher, x: Buffer, count: int, width: int, total: int, leaves: int) -> _Tree:
    rows = _floats(x)
    nodes = run.empty((total * width, _NODE_FLOATS), rows.dtype)
    exponents = run.empty((total * width,), np.int64)
    return _Tree(rows, count, width, x.dtype.kind == "c", nodes, exponents, leaves)


def _build(run: Launcher, tree: _Tree, sizes: list[int]) -> None:
    below, base = tree.leaves, 0 if tree.leaves < 0 else tree.leaf_count
    for size in sizes:
        tiling = run.tile(size * tree.width, cost=2 * _FAN_OUT)
        run(("multiply_level", build_of(tree.rows)), tiling, *tree, below, base)
        below, base = base, base + size


def _floats(x: Buffer) -> Buffer:
    """See complex numbers as pairs."""
    return view(x, (2 * x.size,), x.dtype.char.lower()) if x.dtype.kind == "c" else x
