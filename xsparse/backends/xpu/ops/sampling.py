"""The launches of farthest-point sampling, each of which makes many picks of every item."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from array_api.backend import implements
from xsparse.ops import sampling
from xsparse.ops.batches import Offsets, longest

from .._runtime import words
from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, bits, build_of
from ._box_trees import box_tree, one_each

# A launch reads at most so many coordinates even if no bucket is pruned, and makes so many picks.
_MAX_COORDINATES, _MAX_PICKS = 2**30, 2**12


@implements(sampling.farthest, dtypes=FLOATS)
def farthest(
    run: Launcher,
    points: Buffer,
    offsets: Offsets,
    pick_offsets: Offsets,
    starts: NDArray[np.int64],
) -> Buffer:
    tree, dtype = box_tree(run, points, offsets), points.dtype
    clearances = words.full(run, tree.rows.shape, math.inf, dtype)
    widest = words.full(run, tree.sizes.shape, math.inf, dtype)
    picks = run.empty((int(pick_offsets[-1]),), np.int64)
    given = points, points.shape[1], bits(math.inf, dtype), *tree[:5], clearances, widest
    # Each bucket's lowest row serves as the first owner of its widest clearance.
    progress = tree.firsts, run.stream.table(starts), run.stream.table(pick_offsets)
    most = min(max(_MAX_COORDINATES // max(tree.coordinates.size, 1), 1), _MAX_PICKS)
    kernel = "pick_farthest", build_of(points)
    for done in range(0, max(longest(pick_offsets) - 1, 1), most):
        run.grouped(kernel, one_each(len(starts)), *given, *progress, done, most, picks)
    return picks
