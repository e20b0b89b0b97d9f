"""What the conversions have in common: checking another library's parts, and viewing its values."""

from __future__ import annotations

import sys

from numpy.typing import ArrayLike

import array_api as xp
from array_api import Array
from array_api.extend import DType, Shape

from ..sparse import SparseArray
from ..sparse.internal import cast_fill, checked_coo, checked_csr


def is_instance(obj: object, module: str, name: str) -> bool:
    """Test for a library's class without importing it: if it is not loaded, nothing is one."""
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def adopt_coo(
    indices: Array,
    values: Array,
    shape: Shape,
    copy: bool | None,
    dtype: DType | None,
    fill: complex = 0,
) -> Array:
    """Check and copy another library's coordinates. Its values are viewed if they are in order."""
    values = _cast(values, copy, dtype)
    x, _ = checked_coo(indices, values, shape, cast_fill(fill, values.dtype).item(), values.device)
    return _check_is_view(x, copy)


def adopt_csr(
    indptr: Array,
    columns: Array,
    values: Array,
    shape: Shape,
    copy: bool | None,
    dtype: DType | None,
) -> Array:
    """Do as `adopt_coo` for compressed rows."""
    values = _cast(values, copy, dtype)
    return _check_is_view(checked_csr(indptr, columns, values, shape, 0, values.device), copy)


def exported(x: Array) -> Array:
    """Return `x` on the host. A sparse one is a copy, whose values can be given away."""
    return xp.asarray(x, device="cpu", copy=isinstance(x, SparseArray) or None)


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


def _cast(values: Array, copy: bool | None, dtype: DType | None) -> Array:
    """Apply the dtype, which comes before duplicates are summed."""
    if dtype is None or dtype == values.dtype:
        return values
    check_may_copy(copy, f"{values.dtype} to {dtype}")
    return xp.astype(values, dtype)


def _check_is_view(x: SparseArray, copy: bool | None) -> SparseArray:
    if not x._storage.is_exposed:
        check_may_copy(copy, "an array with unsorted or duplicate entries")
    return x
