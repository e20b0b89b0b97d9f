"""What the conversions agree on: values may be shared, and indices never are."""

from __future__ import annotations

import sys
from typing import NamedTuple

from numpy.typing import ArrayLike

import array_api as xp
from array_api import Array
from array_api.extend import DType, Shape

from ..sparse import SparseArray
from ..sparse.internal import cast_fill, checked_coo, checked_csr


class Wishes(NamedTuple):
    """What the caller of `asarray` asked for."""

    copy: bool | None
    dtype: DType | None


def is_instance(obj: object, module: str, name: str) -> bool:
    """Test for a library's class without importing it: if it is not loaded, nothing is one."""
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def adopt_coo(
    indices: Array, values: Array, shape: Shape, wishes: Wishes, fill: complex = 0
) -> Array:
    """Check and copy another library's coordinates, sharing its values if they are in order."""
    values, copy = _cast(values, wishes)
    made = checked_coo(indices, values, shape, cast_fill(fill, values.dtype).item(), values.device)
    return _owned(*made, copy)


def adopt_csr(indptr: Array, columns: Array, values: Array, shape: Shape, wishes: Wishes) -> Array:
    """Do as `adopt_coo` for compressed rows."""
    values, copy = _cast(values, wishes)
    return _owned(*checked_csr(indptr, columns, values, shape, 0, values.device), copy)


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


def _cast(values: Array, wishes: Wishes) -> tuple[Array, bool | None]:
    """Apply the dtype before duplicates are summed. Return the values, and `copy` for them."""
    if wishes.dtype is None or wishes.dtype == values.dtype:
        return values, wishes.copy
    check_may_copy(wishes.copy, f"{values.dtype} to {wishes.dtype}")
    return xp.astype(values, wishes.dtype), None


def _owned(x: SparseArray, in_order: bool, copy: bool | None) -> Array:
    if not in_order:
        check_may_copy(copy, "an array with unsorted or duplicate entries")
    return xp.asarray(x, copy=True) if in_order and copy else x
