"""Cases for `xsparse.ops.ordering`."""

import itertools

import numpy as np

from xsparse.ops.ordering import search_sorted, sort_keys

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, FEW_SIZES
from ..operands import put
from ..table import case, varying


@case(sort_keys)
@varying("bound", over=[1, 7, 257, 2**20, 2**33, 2**63 - 1])
def sort_is_stable(device, rng, bound):
    for size in EDGE_SIZES if bound == 2**20 else FEW_SIZES:
        keys = rng.choice(np.append(rng.integers(0, bound, size // 2), bound - 1), size)
        ordered, order = sort_keys(put(keys), bound)
        assert_equal(ordered, np.sort(keys))
        assert_equal(order, np.argsort(keys, kind="stable"))


@case(search_sorted)
def queries_in_any_order(device, rng):
    for size, count in itertools.product(FEW_SIZES, [0, 1, 1025]):
        keys = np.sort(rng.integers(-size, size + 1, size)) * 2**40
        queries = rng.integers(-size - 2, size + 3, count) * 2**40
        for each in (queries, np.sort(queries)):
            assert_equal(search_sorted(put(keys), put(each)), np.searchsorted(keys, each))
