"""Arrays from pydata/sparse."""

from __future__ import annotations

from typing import Any

from array_api import Array
from array_api.extend import DType, register_converter

from ._foreign import adopt_coo, check_may_copy, is_instance, on_host


@register_converter
def _from_pydata(obj: Any, copy: bool | None, dtype: DType | None) -> Array | None:
    if not is_instance(obj, "sparse", "SparseArray"):
        return None
    if obj.format != "coo":
        check_may_copy(copy, f"a {type(obj).__name__}")
        obj = obj.asformat("coo")
    return adopt_coo(on_host(obj.coords), on_host(obj.data), obj.shape, copy, dtype, obj.fill_value)
