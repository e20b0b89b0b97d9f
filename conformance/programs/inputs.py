"""The names that a program uses besides its arrays, on a device and in the model."""

import pickle

import numpy as np
import scipy.sparse

import xsparse as xs

from ..inputs import STRIDES, small_values, sparse_from, view
from ..outside import from_outside, with_odd_bytes


def numbers(seed, shape, dtype, density=1.0, fill=0, special=False):
    """Small whole numbers among `fill`, of which a few are not finite if they are `special`."""
    rng = np.random.default_rng(seed)
    values = small_values(rng, shape, dtype, density, fill)
    if special and values.size:
        values.flat[rng.integers(0, values.size, 3)] = np.nan, np.inf, -np.inf
    return values


def places(seed, extent, shape, signed=True):
    """Indices along an axis, with repeats."""
    return np.random.default_rng(seed).integers(-extent * signed, extent, shape)


def dense(values, layout="contiguous"):
    """Place a copy with some strides, or from memory as another library might leave it."""
    if layout in STRIDES:
        return view(with_odd_bytes(values), layout)
    return xs.asarray(from_outside(values, layout, writable=True))


def sparse(values, layout, fill=0):
    return sparse_from(with_odd_bytes(values), layout, fill)


def _products_skipping_zeros(left, right, are_sparse):
    pairs = zip((left, right), are_sparse, strict=True)
    left, right = (scipy.sparse.csr_array(x) if is_sparse else x for x, is_sparse in pairs)
    product = left @ right
    return product.toarray() if all(are_sparse) else product


def _by_index(values, index, size, ufunc, initial):
    table = np.full((size, *values.shape[1:]), initial, values.dtype)
    ufunc.at(table, index, values)
    return table


def _set_diagonal(x, value, k):
    matrix = scipy.sparse.lil_array(x)
    matrix.setdiag(value, k)
    x[...] = matrix.toarray()


def _descending(x, axis):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks, axis, stable=True)


_SHARED = {"numbers": numbers, "places": places, "nan": np.nan, "inf": np.inf, "np": np}
ON_DEVICE = _SHARED | {"xp": xs, "dense": dense, "sparse": sparse, "pickle": pickle}
IN_MODEL = _SHARED | {
    "xp": np,
    "dense": lambda values, layout=None: np.array(values),
    "sparse": lambda values, layout, fill=0: np.array(values),
    "scipy": scipy,
    "products_skipping_zeros": _products_skipping_zeros,
    "by_index": _by_index,
    "set_diagonal": _set_diagonal,
    "descending": _descending,
}
