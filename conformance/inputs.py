"""Seeded inputs for the conformance tests, built with NumPy alone."""

import math

import numpy as np

import xsparse as xs

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64", "complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
# One dtype of each width: a primitive that only moves data sees nothing else.
WIDTHS = ["uint8", "float16", "float32", "int64", "complex128"]

# Backends cut work at powers of two, so these fall on both sides of every boundary.
EDGE_SIZES = sorted({0, 70_001} | {2**k + step for k in range(18) for step in (-1, 0, 1)})
FEW_SIZES = [0, 1, 2, 31, 255, 256, 257, 1023, 1025, 4097, 16_385]
STRIDES = ["contiguous", "offset", "strided", "reversed", "transposed"]


def supported(dtypes, device):
    """Keep the dtypes that `device` has."""
    wide = ("float64", "complex128")
    return [dtype for dtype in dtypes if device.has_float64 or dtype not in wide]


def random_values(rng, shape, dtype):
    """Values that use every byte of the dtype. Floats are finite."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    imaginary = 1j * rng.standard_normal(shape) if dtype.kind == "c" else 0
    return np.asarray(rng.standard_normal(shape) + imaginary).astype(dtype)


def small_values(rng, shape, dtype, density=1.0, fill=0):
    """Small whole numbers, whose sums are exact and often cancel, among `fill`."""
    dtype = np.dtype(dtype)
    values = rng.integers(0 if dtype.kind in "bu" else -3, 4, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.integers(-1, 2, shape)
    return np.where(rng.random(shape) < density, values, fill).astype(dtype)


def random_keys(rng, count, bound):
    """`count` distinct increasing keys below `bound`."""
    return np.sort(rng.choice(bound, count, replace=False)).astype(np.int64)


def backing(array, strides):
    """Return a new contiguous array, and the key that gives a view of it equal to `array`.

    The key is None if there is nothing to do, and ``"T"`` if the axes are to be reversed.
    """
    array = np.asarray(array)
    if strides == "contiguous" or array.ndim == 0:
        return array.copy(), None
    if strides == "offset":
        return np.concat([*[array[:1]] * 3, array]), np.s_[3 * bool(len(array)) :, ...]
    if strides == "strided":
        return np.repeat(array, 2, axis=-1), np.s_[..., ::2]
    if strides == "reversed" or array.ndim == 1:
        return array[::-1].copy(), np.s_[::-1, ...]
    return array.T.copy(), "T"


def viewed(xp, x, key):
    """Apply a key from `backing` to an array of the namespace `xp`."""
    if key == "T":
        return xp.permute_dims(x, tuple(range(x.ndim))[::-1])
    return x if key is None else x[key]


def view(array, strides):
    """Place a copy of `array` on the default device, in one of the `STRIDES`."""
    whole, key = backing(array, strides)
    return viewed(xs, xs.asarray(whole), key)


def views(array):
    """Yield `array` on the default device: contiguous, offset, strided, reversed and transposed."""
    yield xs.asarray(array)
    for strides in STRIDES[1 : 3 + array.ndim] if array.ndim else ():
        yield view(array, strides)


def layouts(ndim):
    """Name every sparse layout of an array of `ndim` axes: a COO's sparse_dim, or ``"csr"``."""
    return [*range(ndim, -1, -1), *(["csr"] if ndim in (2, 3) else [])]


def sparse_from(dense, layout, fill=0):
    """Build the sparse array that equals `dense`, through the constructors."""
    sparse_dim = dense.ndim if layout == "csr" else layout
    differs = (dense == dense) if fill != fill else (dense != fill)
    stored = np.any(differs, axis=tuple(range(sparse_dim, dense.ndim)))
    indices, values = np.argwhere(stored).T, dense[stored]
    if layout != "csr":
        return xs.coo(indices, values, dense.shape, fill_value=fill)
    counts = stored.sum(axis=-1).reshape(math.prod(dense.shape[:-1]))
    indptr = np.cumulative_sum(counts, include_initial=True)
    return xs.csr(indptr, indices[-1], values, dense.shape, fill_value=fill)
