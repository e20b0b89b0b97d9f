"""Reductions by an index: each value goes to the slot that its index names."""

from __future__ import annotations

from typing import Literal

from . import _dtypes, _manipulation, _operands, _selection, _statistics
from ._array import Array
from ._profile import recorded
from ._router import compose
from ._shapes import as_integer, check_choice, check_fits
from ._typing import ArrayLike


@recorded
def scatter_reduce(
    values: ArrayLike,
    index: ArrayLike,
    size: int,
    *,
    reduce: Literal["sum", "prod", "mean", "min", "max"] = "sum",
) -> Array:
    """Reduce each ``values[i]`` into slot ``index[i]``. The same input gives the same bits.

    Parameters
    ----------
    values
        ``(n, ...)``: dense, or sparse with fill value zero.
    index
        ``(n,)`` integers, in any order. Negative ones count from the end.
    size
        The number of slots.
    reduce
        ``"sum"``, ``"prod"``, ``"mean"``, ``"min"`` or ``"max"``.

    Returns
    -------
    Array
        ``(size, ...)``, sparse if `values` is. It has their dtype, but a mean is floating and a sum
        of booleans int64. A slot that gets nothing holds 0, 1, NaN, and the greatest and the least
        value of the dtype, in the order above. For floats the last two are infinite.

    Raises
    ------
    IndexError
        If an index is out of range.
    ValueError
        If the shapes do not agree, `size` is negative, `reduce` is unknown, or the fill value is
        not zero.
    TypeError
        If `index` does not hold integers, or complex values are to be compared.

    Notes
    -----
    It takes at most one sort of the index, or of the entries of sparse values. For those, a slot
    that gets nothing is stored whole unless the reduction is a sum.

    Examples
    --------
    >>> xs.scatter_reduce([1.0, 2.0, 4.0], [2, 0, 2], 3)
    Array([2., 0., 5.], dtype=float64)
    """
    check_choice(reduce, "reduce", "sum", "prod", "mean", "min", "max")
    device, size = _selection.infer_device((values, index)), as_integer(size, "size")
    x = _operands.as_array(values, device)
    slots = _selection.integers(index, device, "index", IndexError)
    if slots.ndim != 1 or x.shape[:1] != slots.shape:
        raise ValueError(f"index has shape {slots.shape}; expected one for each row of {x.shape}")
    if size < 0:
        raise ValueError(f"size must not be negative, got {size}")
    if reduce in ("min", "max"):
        _operands.check_kind(reduce, x.dtype, "biuf", "real numbers")
    check_fits((size, *x.shape[1:]) if x.format == "dense" else (), x.dtype, device)
    _selection.check_index(slots, size, 0)
    if slots.size and int(_statistics.min(slots)) < 0:
        slots = slots.astype(_dtypes.int64) % size
    if reduce != "mean":
        x = x.astype(_dtypes.int64) if reduce == "sum" and x.dtype.kind == "b" else x
        return compose("scatter_reduce", x, slots, size, reduce)
    x = _statistics.as_floating(x)
    totals = compose("scatter_reduce", _statistics.widened(x), slots, size, "sum")
    counts = compose("count_index", slots, size).astype(_dtypes.real_dtype(totals.dtype))
    means = totals / _manipulation.reshape(counts, (size, *[1] * (x.ndim - 1)))
    return means.astype(x.dtype, copy=False)


@recorded
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """Count how often each number from zero occurs, as `numpy.bincount` does.

    Parameters
    ----------
    x
        A dense or sparse vector of integers that are not negative.
    weights
        What each element adds in place of one: a dense or sparse vector of the same length.
    minlength
        The least length of the result.

    Returns
    -------
    Array
        Dense, and one longer than the greatest number. int64, or with `weights` the device's
        widest float.

    Raises
    ------
    ValueError
        If a number or `minlength` is negative, or the shapes are not those of equal vectors.
    TypeError
        If `x` does not hold integers.

    Notes
    -----
    If every argument is sparse, time and memory follow the entries and the result.

    Examples
    --------
    >>> xs.bincount([0, 3, 3, 1])
    Array([1, 1, 0, 2], dtype=int64)
    """
    device, size = _selection.infer_device((x, weights)), as_integer(minlength, "minlength")
    numbers = _operands.as_array(x, device, empty_dtype=_dtypes.int64)
    _operands.check_kind("bincount", numbers.dtype, "biu", "integers")
    if numbers.ndim != 1:
        raise ValueError(f"bincount needs a vector, got shape {numbers.shape}")
    if size < 0:
        raise ValueError(f"minlength must not be negative, got {size}")
    if numbers.size:
        if (least := int(_statistics.min(numbers))) < 0:
            raise ValueError(f"bincount needs numbers that are not negative, got {least}")
        size = max(size, int(_statistics.max(numbers)) + 1)
    check_fits((size,), _dtypes.int64, device)
    if numbers.dtype not in (_dtypes.int32, _dtypes.int64):
        numbers = numbers.astype(_dtypes.int64)
    if weights is None:
        return compose("count_index", numbers, size)
    amounts = _operands.as_array(weights, device)
    if amounts.shape != numbers.shape:
        raise ValueError(f"weights has shape {amounts.shape}; expected {numbers.shape}")
    amounts = amounts.astype(_dtypes.promote(device.has_float64, amounts.dtype, _dtypes.float64))
    if amounts.format == "dense" or numbers.format == "dense":
        return compose("scatter_reduce", amounts.toarray(), numbers.toarray(), size, "sum")
    return compose("total_index", numbers, amounts, size)
