"""Cases for `xsparse.ops.pooling`."""

import numpy as np

from array_api.backend import Pairs
from xsparse.ops.pooling import pool_pairs, unpool_pairs

from ...checks import assert_equal
from ..operands import SHAPES, put, random_pairs, with_special_values
from ..table import case, varying


def pooled_one_by_one(features, pairs, sites, is_max):
    """Return the result and the tally, from each target's list of sources."""
    shape, channels = (sites, features.shape[1]), np.arange(features.shape[1])
    pooled, tally = np.empty(shape, features.dtype), np.empty(shape, np.int32)
    for site in range(sites):
        sources = pairs.sources[pairs.targets == site]
        rows = features[sources]
        if is_max:
            last_nan = len(rows) - 1 - np.isnan(rows)[::-1].argmax(axis=0)
            winner = np.where(np.isnan(rows).any(axis=0), last_nan, rows.argmax(axis=0))
            pooled[site], tally[site] = rows[winner, channels], sources[winner]
        else:
            pooled[site], tally[site] = rows.mean(axis=0), len(rows)
    return pooled, tally


@case(pool_pairs, unpool_pairs)
@varying("is_max", over=[True, False])
@varying("dtype", over=["float32", "float64"])
def pooling_and_its_gradient(device, rng, is_max, dtype):
    for sites, width in SHAPES:
        sources, targets, starts = pairs = random_pairs(rng, sites + 9, sites)
        # Twelve times a whole number divides exactly by any count up to four.
        features = 12 * with_special_values(rng, (sites + 9, width), dtype)
        upstream, gradient = features[:sites], np.zeros_like(features)
        with np.errstate(invalid="ignore"):
            pooled, tally = pooled_one_by_one(features, pairs, sites, is_max)
            if is_max:
                shares = np.where(tally[targets] == sources[:, None], upstream[targets], 0)
            else:
                shares = upstream[targets] / tally[targets].astype(dtype)
            np.add.at(gradient, sources, shares)

        found = pool_pairs(put(features), Pairs(put(sources), put(targets), starts), sites, is_max)
        assert_equal(found[0], pooled)
        assert_equal(found[1], tally)
        back = Pairs(put(targets), put(sources), starts)
        assert_equal(unpool_pairs(put(upstream), put(tally), back, sites + 9, is_max), gradient)
