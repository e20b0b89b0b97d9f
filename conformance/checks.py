"""Assertions that the conformance tests share."""

import contextlib
import math
import re

import numpy as np

import xsparse as xs
from array_api.extend import resolve_device


@contextlib.contextmanager
def raises(kind, match=""):
    """The block raises `kind`. It stands for pytest's, which ``xsparse check`` does without."""
    try:
        yield
    except kind as error:
        if not re.search(match, str(error)):
            raise AssertionError(f"the error does not say {match!r}: {error}") from error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


@contextlib.contextmanager
def noted(text):
    """Add `text` to any error that the block raises."""
    try:
        yield
    except Exception as error:
        error.add_note(text)
        raise


def assert_like(found, expected):
    """Two NumPy arrays have the same dtype and shape."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), (
        f"expected {expected.dtype} of shape {expected.shape}, got {found.dtype} of {found.shape}"
    )


def assert_equal(actual, expected, *, rtol=0.0, atol=0.0):
    """`actual` is on the default device, canonical if sparse, and equals NumPy's `expected`."""
    assert actual.device == resolve_device(None), f"the result is on {actual.device}"
    if actual.format == "dense":
        found = xs.to_numpy(actual)
    else:
        assert_canonical(actual)
        found = densify(actual)
    expected = np.asarray(expected)
    assert_like(found, expected)
    if rtol or atol:
        np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(found, expected)


def coordinates(x):
    """The coordinates of either sparse format, ``(sparse axes, nnz)``, from its public parts."""
    if x.format == "coo":
        return xs.to_numpy(x.indices)
    indptr = xs.to_numpy(x.indptr)
    rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    leading = np.divmod(rows, max(x.shape[1], 1)) if x.ndim == 3 else (rows,)
    return np.stack([*leading, xs.to_numpy(x.indices)])


def densify(x):
    """Rebuild a sparse array on the host without trusting its own conversion."""
    dense = np.full(x.shape, x.fill_value, x.dtype)
    if x.nnz:
        where, values = coordinates(x), xs.to_numpy(x.values)
        dense[tuple(where)] = values if len(where) else values[0]
    return dense


def assert_canonical(x):
    """The coordinates are in range, sorted row-major and unique, and the parts agree."""
    if x.format == "csr":
        indptr = xs.to_numpy(x.indptr)
        assert indptr.shape == (math.prod(x.shape[:-1]) + 1,)
        assert (indptr[0], indptr[-1]) == (0, x.nnz)
    where = coordinates(x)
    assert where.shape[1] == x.nnz
    assert x.values.shape == (x.nnz, *x.shape[len(where) :])
    assert x.fill_value.dtype == x.values.dtype == x.dtype
    assert x.values.device == x.indices.device == x.device
    keys = np.zeros(x.nnz, np.int64)
    for axis, extent in zip(where, x.shape, strict=False):
        assert np.all((axis >= 0) & (axis < extent))
        keys = keys * extent + axis
    assert np.all(np.diff(keys) > 0)


def is_fill(values, fill):
    """Mark the values that a sparse array would not store. NaN equals NaN, part by part."""
    same = True
    for part in (np.real, np.imag):
        same &= np.isnan(part(values)) if np.isnan(part(fill)) else part(values) == part(fill)
    return same


def assert_pruned(x):
    """No stored entry equals the fill value."""
    same = is_fill(xs.to_numpy(x.values), x.fill_value)
    assert not np.all(same, axis=tuple(range(1, same.ndim))).any()
