"""The launches that pool over the pairs of a rulebook, and pass its gradient back."""

from __future__ import annotations

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import pooling

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, build_of
from .convolution import slice_taps


@implements(pooling.pool_pairs)
def pool_pairs(
    run: Launcher, features: Buffer, pairs: Pairs[Buffer], sites: int, is_max: bool
) -> tuple[Buffer, Buffer]:
    tally = run.empty((sites, features.shape[1]), np.int32)
    return _pool(run, features, tally, pairs, sites, is_max, is_gradient=False), tally


@implements(pooling.unpool_pairs)
def unpool_pairs(
    run: Launcher, upstream: Buffer, tally: Buffer, pairs: Pairs[Buffer], sites: int, is_max: bool
) -> Buffer:
    return _pool(run, upstream, tally, pairs, sites, is_max, is_gradient=True)


def _pool(
    run: Launcher,
    rows: Buffer,
    tally: Buffer,
    pairs: Pairs[Buffer],
    sites: int,
    is_max: bool,
    is_gradient: bool,
) -> Buffer:
    width = rows.shape[1]
    out = run.empty((sites, width), rows.dtype)
    if sites:
        tiling, slices = slice_taps(run, pairs, sites)
        rulebook = pairs.sources, pairs.targets, slices, len(pairs.starts) - 1
        kernel = "pool_pairs", build_of(rows)
        run(kernel, tiling, rows, width, *rulebook, is_max, is_gradient, tally, out)
    return out
