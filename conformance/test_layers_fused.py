"""Each inner loop of the layers that a backend may fuse gives what its composed form gives."""

import itertools

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Pairs
from xsparse.ops.channels import activate, channel_sums, convert_halves, scale_channels
from xsparse.ops.convolution import convolve_activated
from xsparse.ops.gradients import weight_gradient
from xsparse.ops.pooling import pool_pairs, unpool_pairs

from .inputs import random_keys, small_values, supported
from .test_fused import check

pytestmark = pytest.mark.every_mode

# Values are small whole numbers, so every sum is exact in any order and maxima often tie.
SHAPES = [(0, 3), (1, 1), (129, 5), (1100, 16), (70, 300)]


def random_pairs(rng, inputs, outputs):
    """Five taps, of which one is empty and one has every output."""
    counts = [outputs // 3, 0, outputs, min(outputs, 1), outputs // 2]
    sides = (
        np.concat([random_keys(rng, count, max(bound, 1)) for count in counts]).astype(np.int32)
        for bound in (inputs, outputs)
    )
    return Pairs(*sides, tuple(itertools.accumulate(counts, initial=0)))


def with_special_values(rng, shape, dtype):
    values = small_values(rng, shape, dtype)
    values.flat[::7], values.flat[1::31], values.flat[2::43] = -np.inf, np.nan, np.inf
    return values


@pytest.fixture(params=["float32", "float64"])
def dtype(request, device):
    if not supported([request.param], device):
        pytest.skip("the device has no float64")
    return request.param


@pytest.mark.parametrize(
    ("inputs", "outputs", "groups"),
    [(1, 1, 1), (5, 21, 1), (16, 32, 1), (70, 50, 1), (6, 34, 2), (19, 19, 19), (3, 6, 3)],
)
def test_convolution_and_its_weight_gradient(device, dtype, inputs, outputs, groups):
    rng = np.random.default_rng(0)
    for sites, slope in ((0, 0.0), (1, 0.0), (130, 0.5), (1100, 0.0)):
        pairs = random_pairs(rng, sites + 9, sites)
        features, upstream, weights, bias = (
            small_values(rng, shape, dtype)
            for shape in (
                (sites + 9, inputs),
                (sites, outputs),
                (5, inputs // groups, outputs),
                outputs,
            )
        )
        bias = None if slope else bias
        check(convolve_activated, device, features, weights, bias, pairs, sites, slope)
        check(weight_gradient, device, features, upstream, pairs, groups)


@pytest.mark.parametrize("is_max", [True, False])
def test_pooling_and_its_gradient(device, dtype, is_max):
    rng = np.random.default_rng(1)
    for sites, width in SHAPES:
        pairs = random_pairs(rng, sites + 9, sites)
        # Twelve times a whole number divides exactly by any count up to four.
        features = 12 * with_special_values(rng, (sites + 9, width), dtype)
        tally = xs.to_numpy(check(pool_pairs, device, features, pairs, sites, is_max)[1])
        back = Pairs(pairs.targets, pairs.sources, pairs.starts)
        check(unpool_pairs, device, features[:sites], tally, back, sites + 9, is_max)


def test_activation_and_normalisation(device, dtype):
    rng = np.random.default_rng(2)
    for shape in [*SHAPES, (17_000, 2)]:
        left, right = small_values(rng, (2, *shape), dtype)
        special, factors = (
            with_special_values(rng, shape, dtype),
            small_values(rng, (4, shape[1]), dtype),
        )
        check(channel_sums, device, left, right, factors[:2])
        for slope in (0.0, 0.25, 1.0):
            check(activate, device, special, left, slope)
            check(activate, device, left, special, slope)
            check(scale_channels, device, special, None, factors[:3], slope)
            check(scale_channels, device, left, right, factors, slope)


def test_every_float16_and_every_tie_between_two(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    check(convert_halves, device, halves.reshape(256, 256))
    finite = np.r_[np.float32(halves[:0x7C00]), np.float32(2**16)]
    ties = (finite[1:] + finite[:-1]) / 2
    near = [finite, ties, np.nextafter(ties, 0), np.nextafter(ties, 2**17)]
    singles = np.concat([*near, np.float32([1e-45, 1e-20, 1e30, np.inf, np.nan])])
    check(convert_halves, device, np.stack([singles, -singles]))
    check(convert_halves, device, singles[:0])
