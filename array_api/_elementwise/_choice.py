"""Elementwise choice between operands: `where` and `clip`."""

from __future__ import annotations

import numpy as np

from .. import _dtypes, _operands, _transfer
from .._array import Array, wrap
from .._profile import recorded
from .._router import delegate
from .._shapes import broadcast, check_fits
from ._apply import Operand, ternary


@recorded
def where(condition: Array, x1: Operand, x2: Operand, /) -> Array:
    """Take `x1` where `condition` is true and `x2` elsewhere.

    Examples
    --------
    >>> x = xs.asarray([1, -2, 3])
    >>> xs.where(x > 0, x, 0)
    Array([1, 0, 3], dtype=int64)
    """
    return ternary(where, condition, x1, x2)


@recorded
def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Limit each element to the range from `min` to `max`. Either may be left out.

    The result has `x`'s dtype, unless `x` holds integers and a limit is floating, when it is
    promoted as in NumPy.

    Examples
    --------
    >>> xs.clip(xs.asarray([1, 5, 9]), 2, 6)
    Array([2, 5, 6], dtype=int64)
    """
    given, device = _operands.gathered(each for each in (x, min, max) if each is not None)
    x = _operands.as_array(given[0], device)
    limits = [None if min is None else given[1], None if max is None else given[-1]]
    types = [_operands.type_of(each) for each in given]
    for each in types:
        _operands.check_kind("clip", np.dtype(each), "biuf", "real numbers")
    same_kind = all(np.dtype(each).kind in "biu" for each in types) and x.dtype.kind != "b"
    keeps_dtype = same_kind or x.dtype.kind == "f"
    dtype = x.dtype if keeps_dtype else _dtypes.promote(device.has_float64, *types)
    arrays = [each for each in given if isinstance(each, Array)]
    shape = broadcast(*(array.shape for array in arrays))
    limits = [each.item() if isinstance(each, np.generic) else each for each in limits]
    if any(array.format != "dense" for array in arrays):
        return delegate("elementwise", clip, x, *limits)
    if min is None and max is None:
        return _transfer.copied(x)
    check_fits(shape, dtype, device)
    lower, upper = (_limit(each, dtype, x) for each in limits)
    buffer = _operands.with_dtype(x, dtype, device)._data
    return wrap(device._functions["clip"](buffer, lower, upper), device)


def _limit(limit: Array | _dtypes.Number, dtype: _dtypes.DType, x: Array) -> object:
    """Convert a limit for the backend. One beyond an integer dtype's range must not wrap round."""
    if limit is None:
        return None
    if dtype.kind in "iu":
        least, greatest = _dtypes.INTEGER_RANGE[dtype]
        if not isinstance(limit, Array):
            limit = min(max(limit, least), greatest)
        elif not np.can_cast(limit.dtype, dtype):
            limit = clip(limit, least, greatest)
    if isinstance(limit, Array):
        return _operands.with_dtype(limit, dtype, x._device)._data
    return _dtypes.python_scalar(limit, dtype)
