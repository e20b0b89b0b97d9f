"""Cases for `xsparse.ops.neighbours`."""

from xsparse.ops.neighbours import nearest, within

from ...checks import assert_equal
from ...geometry import nearest_of, offsets_of, uneven_cloud, within_of
from ..operands import put
from ..table import case, varying

# The axes, and each item's points and queries. Without the latter, the points ask.
_BATCHES = [
    (3, [], []),
    (3, [0], [2]),
    (2, [5], [0]),
    (1, [1], None),
    (3, [40], [3]),
    (2, [0, 17, 1, 0, 130, 16], [2, 33, 20, 0, 15, 0]),
    (11, [150, 20], [40, 5]),
    (3, [4500], [70]),
    (3, [257, 0, 300], None),
]


def _searches(rng, dtype):
    """Yield an operation's first arguments, and the same on the host."""
    for dims, sizes, query_sizes in _BATCHES:
        points, offsets = uneven_cloud(rng, sum(sizes), dims, dtype), offsets_of(sizes)
        if query_sizes is None:
            yield (put(points), offsets, None, offsets), (points, offsets, points, offsets)
        else:
            asking = uneven_cloud(rng, sum(query_sizes), dims, dtype), offsets_of(query_sizes)
            yield (put(points), offsets, put(asking[0]), asking[1]), (points, offsets, *asking)


@case(nearest)
@varying("dtype", "k", over=[("float32", 1), ("float32", 70), ("float64", 7), ("float32", 16)])
def nearest_with_ties_and_outliers(device, rng, dtype, k):
    for given, on_host in _searches(rng, dtype):
        for found, expected in zip(nearest(*given, k), nearest_of(*on_host, k), strict=True):
            assert_equal(found, expected)


@case(within)
@varying(
    "dtype",
    "bound",
    "limit",
    over=[
        ("float64", 4.0, 2**31 - 1),
        ("float64", 4.0, 3),
        ("float32", 0.0, 9),
        ("float32", float("inf"), 70),
        ("float32", 4.0, 2**31 - 1),
    ],
)
def within_with_ties_and_outliers(device, rng, dtype, bound, limit):
    for given, on_host in _searches(rng, dtype):
        rows, squares = within(*given, bound, limit)
        for found, expected in zip(
            (*rows, squares), within_of(*on_host, bound, limit), strict=True
        ):
            assert_equal(found, expected)
