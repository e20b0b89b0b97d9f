"""What the conversions agree on: values may be shared, and indices never are."""

from __future__ import annotations

import sys

from numpy.typing import ArrayLike

import array_api as xp
from array_api import Array

from ..ops.keys import ravel, row_major
from ..ops.scans import is_increasing
from ..sparse import SparseArray, coo, csr


def is_instance(obj: object, module: str, name: str) -> bool:
    """Test for a library's class without importing it: if it is not loaded, nothing is one."""
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def adopt_coo(
    indices: Array, values: Array, shape: tuple[int, ...], copy: bool | None, fill: complex = 0
) -> Array:
    """Check and copy another library's coordinates, sharing its values if they are in order."""
    x = coo(indices, values, shape, fill_value=fill)
    in_order = is_increasing(ravel(indices, row_major(x.shape[: x.sparse_dim])))
    return _with_shared(x, values, in_order, copy)


def adopt_csr(
    indptr: Array, columns: Array, values: Array, shape: tuple[int, ...], copy: bool | None
) -> Array:
    """Do as `adopt_coo` for compressed rows."""
    x = csr(indptr, columns, values, shape)
    in_order = x.nnz == columns.size and bool(xp.all(x.indices == columns))
    return _with_shared(x, values, in_order, copy)


def on_host(array: ArrayLike) -> Array:
    """View a NumPy array, whatever the default device."""
    return xp.asarray(array, device="cpu")


def check_may_copy(copy: bool | None, what: str) -> None:
    """Refuse ``copy=False`` for an array whose values have to move."""
    if copy is False:
        raise ValueError(f"converting {what} copies its values, but copy=False")


def check_zero_fill(x: SparseArray, library: str) -> None:
    """Refuse a fill value that `library` would turn into zero."""
    if x.fill_value != 0:
        raise ValueError(
            f"the fill value is {x.fill_value}, but absent entries are always zero in {library}; "
            "convert xs.to_dense(x) if that fits in memory"
        )


def _with_shared(x: SparseArray, values: Array, in_order: bool, copy: bool | None) -> Array:
    if not in_order:
        check_may_copy(copy, "an array with unsorted or duplicate entries")
    return x.with_values(values) if in_order and not copy else x
