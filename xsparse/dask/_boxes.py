"""Boxes of a grid, a range per axis, and the tiles that cut a grid into them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

Box: TypeAlias = tuple[range, ...]
Position: TypeAlias = tuple[int, ...]
"""Which tile, counted along each axis."""


def overlap(first: Box, second: Box) -> Box:
    """Return what two boxes share. If that is nothing, one of its ranges is empty."""
    axes = zip(first, second, strict=True)
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in axes)


def hull(boxes: Iterable[Box]) -> Box:
    """Return the least box that holds all of `boxes`."""
    axes = zip(*boxes, strict=True)
    return tuple(range(min(s.start for s in spans), max(s.stop for s in spans)) for spans in axes)


def tile_box(position: Position, tile: tuple[int, ...], grid: tuple[int, ...]) -> Box:
    """Return the part of `grid` that a tile covers."""
    axes = zip(position, tile, grid, strict=True)
    return tuple(range(at * edge, min((at + 1) * edge, extent)) for at, edge, extent in axes)


def tile_counts(tile: tuple[int, ...], grid: tuple[int, ...]) -> tuple[int, ...]:
    """Return how many tiles cover each axis."""
    return tuple(-(-extent // edge) for edge, extent in zip(tile, grid, strict=True))


def check_tile(tile: int | Sequence[int], grid: tuple[int, ...]) -> tuple[int, ...]:
    """Return a user's tile shape with an edge per sparse axis, none longer than its axis."""
    expected = f"tile must be one positive integer or {len(grid)}, one for each sparse axis"
    try:
        edges = tuple(map(operator.index, tile if np.iterable(tile) else (tile,) * len(grid)))
    except TypeError:
        raise TypeError(f"{expected}, got {tile!r}") from None
    if len(edges) != len(grid) or min(edges, default=0) < 1:
        raise ValueError(f"{expected} of {grid}, got {tile!r}")
    return tuple(min(edge, max(extent, 1)) for edge, extent in zip(edges, grid, strict=True))


def describe(box: Box) -> str:
    """Write a box as an index."""
    return "[" + ", ".join(f"{span.start}:{span.stop}" for span in box) + "]"
