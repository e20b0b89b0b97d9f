"""Cases for `xsparse.ops.aggregation`."""

import itertools

import numpy as np

from array_api.backend import Segments
from xsparse.ops.aggregation import MAX_RUN, aggregate_extreme, aggregate_sum

from ...checks import assert_equal
from ...inputs import supported
from ..operands import put, whole, with_special_values
from ..table import case, varying

# Heads, their width, and whether they have weights: single columns, panels of several heads with a
# last one that overlaps, and heads of several panels.
LAYOUTS = [(1, 1, False), (2, 8, False), (1, 5, True), (9, 8, True), (2, 67, True)]


def problems(device, rng, heads, width, is_weighted):
    """Yield the arguments, and each run's terms and their order. Only floats meet NaN."""
    uneven = [0, 0, MAX_RUN, *rng.integers(0, 9, 150), 1, 0]
    for dtype in supported(["float32", "float64", "int64"], device):
        for counts, is_special in [([], 0), ([0], 0), (uneven, 0), (uneven, dtype != "int64")]:
            offsets = np.cumulative_sum(counts, dtype=np.int64, include_initial=True)
            keys = rng.integers(0, 50, offsets[-1], np.int32)
            owners = rng.permutation(np.repeat(np.arange(len(counts)), counts or 0))
            order = np.argsort(owners, kind="stable").astype(np.int32)
            rows = (with_special_values if is_special else whole)(rng, (50, heads, width), dtype)
            weights = whole(rng, (keys.size, heads), dtype) if is_weighted else None
            with np.errstate(invalid="ignore"):
                terms = rows[keys] * weights[order, :, None] if is_weighted else rows[keys]
            given = put(rows), put(weights) if is_weighted else None, put(order)
            runs = [(terms[a:b], order[a:b]) for a, b in itertools.pairwise(offsets)]
            yield (Segments(put(offsets), put(keys)), *given), runs


@case(aggregate_sum)
@varying("heads", "width", "is_weighted", over=LAYOUTS)
def sums_with_heads(device, rng, heads, width, is_weighted):
    for given, runs in problems(device, rng, heads, width, is_weighted):
        sums = np.zeros((len(runs), heads, width), given[1].dtype)
        with np.errstate(invalid="ignore"):
            for run, (terms, _) in enumerate(runs):
                sums[run] = terms.sum(axis=0)
        assert_equal(aggregate_sum(*given), sums)


@case(aggregate_extreme)
@varying("heads", "width", "is_weighted", over=LAYOUTS)
def extremes_and_their_winners(device, rng, heads, width, is_weighted):
    is_max = width != 8
    for given, runs in problems(device, rng, heads, width, is_weighted):
        extremes = np.zeros((len(runs), heads, width), given[1].dtype)
        winners = np.full(extremes.shape, -1, np.int32)
        for run, (terms, order) in enumerate(runs):
            if order.size:
                best = (np.argmax if is_max else np.argmin)(terms, axis=0)
                extremes[run] = np.take_along_axis(terms, best[None], axis=0)[0]
                winners[run] = order[best]
        found = aggregate_extreme(*given, is_max)
        assert_equal(found[0], extremes)
        assert_equal(found[1], winners)
