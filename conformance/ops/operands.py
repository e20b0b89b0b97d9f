"""The inputs that the cases of operations share."""

import itertools

import numpy as np

import xsparse as xs
from array_api.backend import Pairs

from ..inputs import random_keys, small_values, supported

# Values are small whole numbers, so every sum is exact in any order and maxima often tie.
SHAPES = [(0, 3), (1, 1), (129, 5), (1100, 16), (70, 300)]


def put(array):
    """Place an array one row into its allocation, as a slice would be."""
    padded = np.concat([np.zeros((1, *array.shape[1:]), array.dtype), array])
    return xs.asarray(padded)[1:, ...]


def summed(device):
    """The real dtypes that sums and products are formed in."""
    return supported(["float32", "float64", "int64", "uint64"], device)


def multiplied(device):
    """The dtypes that products are formed in."""
    return [*summed(device), *supported(["complex64", "complex128"], device)]


def whole(rng, shape, dtype):
    """Small integers, whose sums are exact in any order."""
    real = rng.integers(-3, 4, shape).astype(dtype)
    return real + 1j * whole(rng, shape, real.real.dtype) if real.dtype.kind == "c" else real


def skewed_offsets(rng):
    """Short runs, stretches of empty ones, and runs that cross many tiles, at both ends too."""
    mixed = [[0, 0, 700], rng.integers(0, 9, 300), [0] * 600, [5000, 256, 257, 1], [0] * 70]
    for counts in ([], [0], [1], [3000], np.concatenate(mixed)):
        yield np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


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


def activated(rows, slope, gate=None):
    """A leaky ReLU, or with `gate` its gradient. A slope of zero clears even NaN."""
    result, is_off = rows.copy(), (rows if gate is None else gate) <= 0
    result[is_off] = result[is_off] * slope if slope else 0
    return result


def halves(values, kind):
    """Round float32 to float16, or cut it to the bits of bfloat16."""
    if kind == "float16":
        return values.astype(kind)
    return (values.view(np.uint32) >> 16).astype(np.uint16)
