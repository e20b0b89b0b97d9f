"""The ``sparse=`` option of reductions, with which a result's kind does not depend on the data."""

from __future__ import annotations

from collections.abc import Callable

from . import _operands
from ._array import Array
from ._router import delegate
from ._shapes import check_choice


def reduced_as(sparse: bool, reduction: Callable[..., Array], x: Array, **options: object) -> Array:
    """Run `reduction`, and return its result as COO or as a dense array."""
    check_choice(sparse, "sparse", True, False, None)
    x = _operands.as_array(x)
    if not sparse:
        return reduction(x, **options).toarray()
    return delegate("reduce_to_sparse", reduction, x, **options)
