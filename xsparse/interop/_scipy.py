"""Arrays to and from ``scipy.sparse``."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import array_api as xp
from array_api import Array
from array_api.extend import DType, register_converter

from ..sparse import CsrArray, SparseArray, to_coo
from ._foreign import (
    adopt_coo,
    adopt_csr,
    check_may_copy,
    check_zero_fill,
    exported,
    on_host,
)

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array


def to_scipy(x: Array) -> coo_array | csr_array | NDArray[np.generic]:
    """Return `x` as SciPy holds it, on the host.

    A CSR matrix gives a ``csr_array``, any other sparse array a ``coo_array`` with every axis
    sparse, and a dense array a NumPy array, as `to_numpy` does.

    Parameters
    ----------
    x
        An array on any device. A sparse one costs its stored elements.

    Returns
    -------
    csr_array, coo_array or numpy.ndarray
        A sparse one is a copy, in canonical format.

    Raises
    ------
    ValueError
        If SciPy cannot hold `x`: a fill value other than zero, float16, or no axes.

    Examples
    --------
    >>> matrix = xs.to_scipy(xs.csr([0, 1, 2], [1, 0], [3, 4], (2, 2)))
    >>> matrix.format, matrix.toarray().tolist()
    ('csr', [[0, 3], [4, 0]])
    """
    x = exported(x)
    if not isinstance(x, SparseArray):
        return xp.to_numpy(x)
    check_zero_fill(x, "SciPy")
    if x.dtype == np.float16 or x.ndim == 0:
        raise ValueError(
            f"SciPy cannot hold sparse {x.dtype} of shape {x.shape}: it needs an axis, and float32 "
            "in place of float16"
        )
    import scipy.sparse

    index = np.int32 if max(x.nnz, *x.shape) < 2**31 else np.int64
    if isinstance(x, CsrArray) and x.ndim == 2:
        structure = (xp.to_numpy(part).astype(index) for part in (x.indices, x.indptr))
        result = scipy.sparse.csr_array((xp.to_numpy(x.values), *structure), shape=x.shape)
    else:
        x = to_coo(x, x.ndim)
        coordinates = tuple(xp.to_numpy(x.indices).astype(index))
        result = scipy.sparse.coo_array((xp.to_numpy(x.values), coordinates), shape=x.shape)
    result.has_canonical_format = True
    return result


@register_converter
def _from_scipy(obj: Any, copy: bool | None, dtype: DType | None) -> Array | None:
    sparse = sys.modules.get("scipy.sparse")
    if sparse is None or not sparse.issparse(obj):
        return None
    if obj.format == "csr" and obj.ndim == 2:
        # SciPy allows spare room after the last row.
        parts = (obj.indptr, obj.indices[: obj.nnz], obj.data[: obj.nnz])
        indptr, columns, values = map(on_host, parts)
        return adopt_csr(indptr, columns, values, obj.shape, copy, dtype)
    if obj.format != "coo":
        check_may_copy(copy, f"a {type(obj).__name__}")
        obj = obj.tocoo(copy=True)
    return adopt_coo(on_host(np.stack(obj.coords)), on_host(obj.data), obj.shape, copy, dtype)
