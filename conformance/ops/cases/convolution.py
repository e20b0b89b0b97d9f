"""Cases for `xsparse.ops.convolution`."""

import itertools

import numpy as np

from array_api.backend import Pairs
from xsparse.ops.convolution import (
    convolve_activated,
    convolve_filters,
    convolve_halves,
    gather_multiply_add,
)

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, random_keys, small_values, supported
from ..operands import check, halves, put, random_pairs
from ..table import case, varying


@case(gather_multiply_add)
@varying(
    "inputs",
    "outputs",
    "groups",
    over=[
        (1, 1, 1),
        (4, 16, 1),
        (16, 16, 1),
        (3, 37, 1),
        (70, 64, 1),
        (6, 9, 3),
        (32, 32, 2),
        (9, 9, 9),
    ],
)
def channels_and_groups(device, rng, inputs, outputs, groups):
    sizes = EDGE_SIZES[:-10] if (inputs, outputs) == (4, 16) else [0, 1, 70, 1025]
    for dtype, sites in itertools.product(supported(["float32", "float64"], device), sizes):
        features = small_values(rng, (sites + 3, inputs), dtype)
        weights = small_values(rng, (4, inputs // groups, outputs), dtype)
        bias = small_values(rng, outputs, dtype) if sites % 2 else None
        counts = [sites // 2, 0, sites, sites // 9]
        sources = [random_keys(rng, count, sites + 3).astype(np.int32) for count in counts]
        targets = [
            random_keys(rng, count, sites + (sites == 0)).astype(np.int32) for count in counts
        ]

        expected = np.zeros((sites, outputs), dtype) + (0 if bias is None else bias)
        owns = (
            np.arange(inputs)[:, None] * groups // inputs == np.arange(outputs) * groups // outputs
        )
        for tap in range(4):
            expected[targets[tap]] += features[sources[tap]] @ (
                np.tile(weights[tap], (groups, 1)) * owns
            )
        starts = tuple(itertools.accumulate(counts, initial=0))
        pairs = Pairs(put(np.concat(sources)), put(np.concat(targets)), starts)
        bias = None if bias is None else put(bias)
        actual = gather_multiply_add(put(features), put(weights), bias, pairs, sites)
        assert_equal(actual, expected)


@case(convolve_activated)
@varying(
    "inputs",
    "outputs",
    "groups",
    over=[(1, 1, 1), (5, 21, 1), (16, 32, 1), (70, 50, 1), (6, 34, 2), (19, 19, 19), (3, 6, 3)],
)
@varying("dtype", over=["float32", "float64"])
def with_an_activation(device, rng, inputs, outputs, groups, dtype):
    for sites, slope in ((0, 0.0), (1, 0.0), (130, 0.5), (1100, 0.0)):
        pairs = random_pairs(rng, sites + 9, sites)
        features, weights, bias = (
            small_values(rng, shape, dtype)
            for shape in (
                (sites + 9, inputs),
                (5, inputs // groups, outputs),
                outputs,
            )
        )
        bias = None if slope else bias
        check(convolve_activated, device, features, weights, bias, pairs, sites, slope)


@case(convolve_filters)
@varying(
    "inputs",
    "outputs",
    "groups",
    over=[(1, 1, 1), (5, 21, 1), (16, 32, 1), (70, 50, 1), (36, 34, 2), (19, 19, 19), (3, 6, 3)],
)
@varying("dtype", over=["float32", "float64"])
def by_filter(device, rng, inputs, outputs, groups, dtype):
    for sites, slope in ((0, 0.0), (1, 1.0), (130, 0.5), (1100, 1.0)):
        pairs = random_pairs(rng, sites + 9, sites)
        features = small_values(rng, (sites + 9, inputs), dtype)
        filters = small_values(rng, (outputs, 5, inputs // groups), dtype)
        bias = small_values(rng, outputs, dtype) if sites < 1000 else None
        check(convolve_filters, device, features, filters, bias, pairs, sites, slope)


@case(convolve_halves)
@varying("inputs", "outputs", "groups", over=[(5, 21, 1), (70, 48, 1), (6, 34, 2), (3, 6, 3)])
@varying("kind", over=["float16", "bfloat16"])
def of_halves(device, rng, inputs, outputs, groups, kind):
    for sites, slope in ((0, 1.0), (1, 1.0), (130, 0.5)):
        features = halves(small_values(rng, (sites + 9, inputs), "float32"), kind)
        weights = halves(small_values(rng, (5, inputs // groups, outputs), "float32"), kind)
        bias, pairs = small_values(rng, outputs, "float32"), random_pairs(rng, sites + 9, sites)
        check(convolve_halves, device, features, weights, bias, pairs, sites, slope)
