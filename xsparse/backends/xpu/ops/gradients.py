"""The launches that sum the gradient of a convolution's weights."""

from __future__ import annotations

import itertools

from array_api.backend import Pairs, implements
from xsparse.ops import gradients

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, build_of
from .reductions import add_up

_PARTIAL_SUMS = 2**22  # Blocks of pairs grow once their sums would be more numbers than this.
_LONGEST_BLOCK = 2**14  # Its batches are added one after another, so it must not have too many.


@implements(gradients.weight_gradient)
def weight_gradient(
    run: Launcher, features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int
) -> Buffer:
    inputs, outputs = features.shape[1], upstream.shape[1]
    depth, total = inputs // groups, pairs.starts[-1]
    length = max(4 * run.plan.convolution_tile_size, total * depth * outputs // _PARTIAL_SUMS)
    length = min(length, _LONGEST_BLOCK)
    by_tap = [range(*bounds, length) for bounds in itertools.pairwise(pairs.starts)]
    edges = [*itertools.chain(*by_tap), total]
    sums = run.empty((len(edges) - 1, depth * outputs), features.dtype)
    if sums.size:
        slots = -(-depth // 4) * outputs if run.plan.name == "groups" else 1
        tiling = run.tile(slots, sums.shape[0], cost=run.plan.min_tile_size)
        sides = features, inputs, upstream, outputs, depth, outputs // groups, *pairs[:2]
        run(("weight_gradient", build_of(sums)), tiling, *sides, run.stream.table(edges), sums)
    offsets = list(itertools.accumulate(map(len, by_tap), initial=0))
    return add_up(run, sums, offsets).reshape((len(by_tap), depth, outputs))
