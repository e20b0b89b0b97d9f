"""The launches that convolve over the pairs of a rulebook."""

from __future__ import annotations

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import convolution

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, bits, build_of
from .._runtime.plans import Tiling

_COLUMNS = 16  # The outputs that a work-group of `convolve_groups` computes.


@implements(convolution.gather_multiply_add)
def gather_multiply_add(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
) -> Buffer:
    return convolve_activated(run, features, weights, bias, pairs, sites, 1.0)


@implements(convolution.convolve_activated)
def convolve_activated(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    (taps, depth, outputs), inputs = weights.shape, features.shape[1]
    out = run.empty((sites, outputs), features.dtype)
    if not sites:
        return out
    tiling, slices = slice_taps(run, pairs, sites)
    layers = -(-outputs // _COLUMNS) if run.plan.name == "groups" else 1
    filters = weights, taps, depth, outputs, outputs // (inputs // depth)
    rulebook = pairs.sources, pairs.targets, slices
    kernel, tiling = ("convolve", build_of(features)), tiling._replace(layers=layers)
    finish = bias, bias is not None, bits(slope, out.dtype), slope != 1
    run(kernel, tiling, features, inputs, *filters, *finish, *rulebook, out)
    return out


def slice_taps(run: Launcher, pairs: Pairs[Buffer], sites: int) -> tuple[Tiling, Buffer]:
    """Cut the targets into tiles, and find where each tap's pairs cross the tiles' edges."""
    span, taps = run.plan.convolution_tile_size, len(pairs.starts) - 1
    tiling = Tiling(sites, span, -(-sites // span))
    slices = run.empty(((tiling.tiles + 1) * taps,), np.int64)
    edges, starts = run.tile(slices.size, cost=32), run.stream.table(pairs.starts)
    run("slice_taps", edges, pairs.targets, starts, taps, span, slices)
    return tiling, slices
