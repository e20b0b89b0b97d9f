"""Cases for `xsparse.ops.gradients`."""

from xsparse.ops.gradients import (
    feature_gradient,
    filter_gradient,
    weight_gradient,
    weight_gradient_halves,
)

from ...inputs import small_values
from ..operands import check, halves, random_pairs
from ..table import case, varying

CHANNELS = [(1, 1, 1), (5, 21, 1), (16, 32, 1), (70, 50, 1), (6, 34, 2), (19, 19, 19), (3, 6, 3)]


def of_the_weights(operation, device, rng, inputs, outputs, groups, dtype):
    for sites in (0, 1, 130, 1100):
        features = small_values(rng, (sites + 9, inputs), dtype)
        upstream = small_values(rng, (sites, outputs), dtype)
        pairs = random_pairs(rng, sites + 9, sites)
        check(operation, device, features, upstream, pairs, groups)


@case(weight_gradient)
@varying("inputs", "outputs", "groups", over=CHANNELS)
@varying("dtype", over=["float32", "float64"])
def channels_and_groups(device, rng, inputs, outputs, groups, dtype):
    of_the_weights(weight_gradient, device, rng, inputs, outputs, groups, dtype)


@case(filter_gradient)
@varying("inputs", "outputs", "groups", over=CHANNELS)
@varying("dtype", over=["float32", "float64"])
def by_filter(device, rng, inputs, outputs, groups, dtype):
    of_the_weights(filter_gradient, device, rng, inputs, outputs, groups, dtype)


@case(feature_gradient)
@varying("inputs", "outputs", "groups", over=CHANNELS)
@varying("dtype", over=["float32", "float64"])
def of_the_features(device, rng, inputs, outputs, groups, dtype):
    for sites in (0, 1, 130, 1100):
        upstream = small_values(rng, (sites, outputs), dtype)
        filters = small_values(rng, (outputs, 5, inputs // groups), dtype)
        pairs = random_pairs(rng, sites + 9, sites)
        check(feature_gradient, device, upstream, filters, pairs, sites + 9, groups)


@case(weight_gradient_halves)
@varying("inputs", "outputs", "groups", over=[(5, 21, 1), (70, 48, 1), (6, 34, 2), (3, 6, 3)])
@varying("kind", over=["float16", "bfloat16"])
def of_halves(device, rng, inputs, outputs, groups, kind):
    for sites in (0, 1, 600):
        features = halves(small_values(rng, (sites + 9, inputs), "float32"), kind)
        upstream = halves(small_values(rng, (sites, outputs), "float32"), kind)
        pairs = random_pairs(rng, sites + 9, sites)
        check(weight_gradient_halves, device, features, upstream, pairs, groups)
