"""Cases for `xsparse.ops.rulebooks`."""

import itertools
import math

import numpy as np

from array_api.backend import Window
from xsparse.ops.rulebooks import neighbour_pairs, pairs_onto, window_pairs

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, FEW_SIZES, random_keys
from ..operands import put
from ..table import case, varying


@case(neighbour_pairs)
@varying("half", over=[(), (1,), (2, 7), (1, 99, 100, 101, 2**40)])
def neighbours_at_every_boundary(device, rng, half):
    shifts = (*(-shift for shift in reversed(half)), 0, *half)
    for size in EDGE_SIZES:
        keys = random_keys(rng, size, 3 * size + 1)
        _assert_pairs(neighbour_pairs(put(keys), shifts), keys, keys, shifts)


@case(pairs_onto)
@varying("shifts", over=[(0,), (-1, 0, 1, 2), (7, -1, 7, -(2**40), 2**40), tuple(range(-20, 20))])
def other_sites_of_any_number(device, rng, shifts):
    for sizes in itertools.product((0, 1, 5, 9001), repeat=2):
        keys, out_keys = (random_keys(rng, size, 2 * max(sizes) + 1) for size in sizes)
        _assert_pairs(pairs_onto(put(keys), put(out_keys), shifts, 2**41), keys, out_keys, shifts)


def _assert_pairs(pairs, keys, out_keys, shifts):
    found = [np.intersect1d(keys, out_keys + shift, True, True)[1:] for shift in shifts]
    assert pairs.starts == tuple(itertools.accumulate((len(s) for s, _ in found), initial=0))
    for actual, parts in zip(pairs[:2], zip(*found, strict=True), strict=True):
        assert_equal(actual, np.concat(parts).astype(np.int32))


@case(window_pairs)
@varying(
    "window",
    over=[
        Window(size=(3, 3, 3), stride=(2, 2, 2), padding=(1, 1, 1), dilation=(1, 1, 1)),
        Window(size=(1, 2, 4), stride=(1, 3, 1), padding=(2, 0, 1), dilation=(1, 2, 3)),
    ],
)
def windows_against_a_dense_table(device, rng, window):
    grid = (2, 9, 30, 41)
    axes = list(zip(grid[1:], *window, strict=True))
    out_grid = (2, *((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes))
    for size in FEW_SIZES:
        keys = random_keys(rng, size, math.prod(grid))
        sites = np.full(math.prod(grid), -1, np.int32)
        sites[keys] = np.arange(size)
        margins = [(0, 0), *((p, p) for p in window.padding)]
        padded = np.pad(sites.reshape(grid), margins, constant_values=-1)
        seen = []  # For each tap, the site that each output position reads, or -1.
        for tap in np.ndindex(window.size):
            steps = zip(tap, window.stride, window.dilation, out_grid[1:], strict=True)
            seen.append(padded[np.ix_([0, 1], *(t * d + s * np.arange(n) for t, s, d, n in steps))])
        table = np.reshape(seen, (len(seen), -1))
        reached = np.flatnonzero((table >= 0).any(axis=0))
        taps, targets = np.nonzero(table[:, reached] >= 0)

        pairs, out_keys = window_pairs(put(keys), grid, window, out_grid)
        assert_equal(out_keys, reached)
        assert_equal(pairs.sources, table[taps, reached[targets]])
        assert_equal(pairs.targets, targets.astype(np.int32))
        assert pairs.starts == tuple(np.searchsorted(taps, np.arange(len(seen) + 1)))
