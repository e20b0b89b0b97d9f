"""Cases for `xsparse.ops.pooling`."""

import xsparse as xs
from array_api.backend import Pairs
from xsparse.ops.pooling import pool_pairs, unpool_pairs

from ..operands import SHAPES, check, random_pairs, with_special_values
from ..table import case, varying


@case(pool_pairs, unpool_pairs)
@varying("is_max", over=[True, False])
@varying("dtype", over=["float32", "float64"])
def pooling_and_its_gradient(device, rng, is_max, dtype):
    for sites, width in SHAPES:
        pairs = random_pairs(rng, sites + 9, sites)
        # Twelve times a whole number divides exactly by any count up to four.
        features = 12 * with_special_values(rng, (sites + 9, width), dtype)
        tally = xs.to_numpy(check(pool_pairs, device, features, pairs, sites, is_max)[1])
        back = Pairs(pairs.targets, pairs.sources, pairs.starts)
        check(unpool_pairs, device, features[:sites], tally, back, sites + 9, is_max)
