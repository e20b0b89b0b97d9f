"""Cases for `xsparse.ops.gradients`."""

from xsparse.ops.gradients import weight_gradient

from ...inputs import small_values
from ..operands import check, random_pairs
from ..table import case, varying


@case(weight_gradient)
@varying(
    "inputs",
    "outputs",
    "groups",
    over=[(1, 1, 1), (5, 21, 1), (16, 32, 1), (70, 50, 1), (6, 34, 2), (19, 19, 19), (3, 6, 3)],
)
@varying("dtype", over=["float32", "float64"])
def channels_and_groups(device, rng, inputs, outputs, groups, dtype):
    for sites in (0, 1, 130, 1100):
        features = small_values(rng, (sites + 9, inputs), dtype)
        upstream = small_values(rng, (sites, outputs), dtype)
        pairs = random_pairs(rng, sites + 9, sites)
        check(weight_gradient, device, features, upstream, pairs, groups)
