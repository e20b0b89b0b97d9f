"""Lets our arrays be operands beside Dask's, which defers to any type that it does not know."""

from __future__ import annotations

import functools
import sys

from array_api import Array
from array_api.extend import register_wrapper


@register_wrapper
def _is_dask_array(operand: object) -> bool:
    if not isinstance(operand, getattr(sys.modules.get("dask.array"), "Array", ())):
        return False
    _register_chunk_type()
    return True


@functools.cache
def _register_chunk_type() -> None:
    from dask.array import register_chunk_type

    register_chunk_type(Array)
