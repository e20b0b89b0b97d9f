"""Farthest-point sampling that prunes by a tree of boxes, after QuickFPS (Han et al., 2023).

A point's clearance is its squared distance from the nearest pick. Each node knows the widest
clearance under it, and a new pick enters only the nodes that are nearer than that.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from array_api.backend import implements
from xsparse.ops import sampling
from xsparse.ops.batches import Offsets, pair_count

from .._box_trees import bound, pack
from .._instructions import choose
from .._jit import Loop, Pointer, Split, helper
from .._lanes import approach
from .._memory import Buffer, empty


def _work(points: Buffer, offsets: Offsets, pick_offsets: Offsets, _: Buffer) -> int:
    steps = 2**12 * (int(pick_offsets[-1]) + len(offsets))
    return pair_count(offsets, pick_offsets) * int(points.shape[1]) + steps


@implements(sampling.farthest, work=_work)
def farthest(
    split: Split,
    points: Buffer,
    offsets: Offsets,
    pick_offsets: Offsets,
    starts: NDArray[np.int64],
) -> Buffer:
    leaves, dims = pack(split, points, offsets), points.shape[1]
    node_starts, boxes, _, sizes = bound(split, leaves)
    clearances = np.full(leaves.rows.shape, np.inf, points.dtype)
    widest, owners = np.where(sizes, np.inf, -1).astype(points.dtype), np.full_like(sizes, -1)
    picks, places = empty((int(pick_offsets[-1]),), np.int64), pick_offsets[:-1].copy()
    is_sampled = places < pick_offsets[1:]
    picks[places[is_sampled]] = starts[is_sampled]
    # An item is one chunk, which stops after so many nodes, and goes on in the next round.
    visits, state = (
        max(16 * split.budget // dims, 1),
        (node_starts, boxes, clearances, widest, owners),
    )
    while (items := np.flatnonzero(places + 1 < pick_offsets[1:])).size:
        progress = items, places, pick_offsets, visits, picks
        _pick(items.size, 1, points, dims, *leaves, *state, *progress)
    return picks


@Loop
def _pick(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    dims: int,
    leaf_starts: Pointer,
    coordinates: Pointer,
    rows: Pointer,
    node_starts: Pointer,
    boxes: Pointer,
    clearances: Pointer,
    widest: Pointer,
    owners: Pointer,
    items: Pointer,
    places: Pointer,
    pick_offsets: Pointer,
    visits: int,
    picks: Pointer,
) -> None:
    item = items[start]
    base, count = node_starts[item], node_starts[item + 1] - node_starts[item] >> 1
    place = places[item]
    while place + 1 < pick_offsets[item + 1] and visits > 0:
        pick, node = picks[place], 1
        while True:
            own, visits = base + node, visits - 1
            # Among equal points the widest clearance is zero, but the pick must still go.
            if _gap(points, pick, dims, boxes, own) < widest[own] or owners[own] == pick:
                if node < count:
                    node *= 2
                    continue
                leaf = leaf_starts[item] + node - count
                owners[own] = approach(
                    coordinates, leaf, dims, points, pick, rows, clearances, widest, own
                )
            while node & 1 and node > 1:
                left, node = base + node - 1, node >> 1
                is_right = (widest[left + 1] > widest[left]) | (
                    (widest[left + 1] == widest[left]) & (owners[left + 1] < owners[left])
                )
                child = choose(is_right, left + 1, left)
                widest[base + node], owners[base + node] = widest[child], owners[child]
            if node == 1:
                break
            node += 1
        place += 1
        picks[place] = owners[base + 1]
    places[item] = place


@helper
def _gap(points: Pointer, row: int, dims: int, boxes: Pointer, node: int) -> float:
    """Return the squared distance from a point to a node's box."""
    total: float = points[row * dims] - points[row * dims]
    for axis in range(dims):
        own = points[row * dims + axis]
        low, high = boxes[2 * node * dims + axis], boxes[(2 * node + 1) * dims + axis]
        inner = low if low > own else own
        gap = own - (high if high < inner else inner)
        total += gap * gap
    return total
