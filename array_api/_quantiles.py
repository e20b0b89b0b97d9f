"""Medians and quantiles: two order statistics of each line, and a weight between them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from . import _conversion, _creation, _dtypes, _manipulation, _operands, _statistics
from ._array import Array
from ._device import host_device
from ._elementwise import ceil, clip, floor, round, where
from ._profile import recorded, unrecorded
from ._router import delegate
from ._searching import take_along_axis
from ._shapes import Axes, check_choice
from ._sorting import sort
from ._typing import ArrayLike

# Given ranks of shape (lines or 1, m), returns each line's elements of those ranks. NaN is last.
_Ranked: TypeAlias = Callable[[Array], Array]

# Hyndman and Fan's alpha and beta, for the methods that interpolate.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
# The rank, from zero, of quantile `q` among `n` elements.
_WHOLE_RANKS: dict[str, Callable[[Array, Array], Array]] = {
    "inverted_cdf": lambda n, q: ceil(n * q) - 1,
    "closest_observation": lambda n, q: round(n * q) - 1,
    "lower": lambda n, q: floor((n - 1) * q),
    "higher": lambda n, q: ceil((n - 1) * q),
    "nearest": lambda n, q: round((n - 1) * q),
}
_RANKS: dict[str, Callable[[Array, Array], Array]] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (floor((n - 1) * q) + ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (ceil(n * q) - 1 + floor(n * q)) / 2,
    **{
        name: lambda n, q, a=a, b=b: n * q + (a + q * (1 - a - b)) - 1
        for name, (a, b) in _PLOTTING_POSITIONS.items()
    },
    **_WHOLE_RANKS,
}


@recorded
def quantile(
    a: Array,
    q: ArrayLike,
    axis: Axes | None = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Return the values below which the shares `q` of the elements lie, as `numpy.quantile` does.

    Parameters
    ----------
    a
        A dense or sparse array of real numbers.
    q
        A number from 0 to 1, or an array of them.
    axis
        The axes to reduce. By default all.
    method
        What to do between two elements: any of NumPy's thirteen names.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default, as for other reductions.

    Returns
    -------
    Array
        The axes of `q`, then those that are left. Floating, unless the method picks one element.
        It is NaN for a line that is empty or holds a NaN.

    Raises
    ------
    ValueError
        If `q` or an axis is out of range, or the method is unknown.
    TypeError
        If `a` is complex.

    Notes
    -----
    It sorts each line. Of a sparse array it sorts only the entries, and counts the absent ones.

    Examples
    --------
    >>> xs.quantile(xs.asarray([1, 2, 3, 4, 5]), [0.25, 0.9])
    Array([2. , 4.6], dtype=float64)
    """
    return _quantiles(a, q, axis, method, keepdims, sparse, skip_nan=False)


@recorded
def nanquantile(
    a: Array,
    q: ArrayLike,
    axis: Axes | None = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `quantile` of the elements that are not NaN.

    Parameters
    ----------
    a, q, axis, method, keepdims, sparse
        As in `quantile`, which also gives the errors and the cost.

    Returns
    -------
    Array
        NaN where a line has no other element.

    Examples
    --------
    >>> xs.nanquantile(xs.asarray([1.0, xs.nan, 3.0]), 0.25)
    Array(1.5, dtype=float64)
    """
    return _quantiles(a, q, axis, method, keepdims, sparse, skip_nan=True)


@recorded
def median(
    a: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Return the middle element along `axis`, or the mean of the middle two.

    Parameters
    ----------
    a, axis, keepdims, sparse
        As in `quantile`, which also gives the errors and the cost.

    Returns
    -------
    Array
        Floating. It is NaN for a line that is empty or holds a NaN.

    Examples
    --------
    >>> xs.median(xs.asarray([7, 1, 2, 4]))
    Array(3., dtype=float64)
    """
    return _quantiles(a, 0.5, axis, "linear", keepdims, sparse, skip_nan=False)


@recorded
def nanmedian(
    a: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `median` of the elements that are not NaN.

    Parameters
    ----------
    a, axis, keepdims, sparse
        As in `quantile`, which also gives the errors and the cost.

    Returns
    -------
    Array
        Floating. It is NaN where a line has no other element.

    Examples
    --------
    >>> xs.nanmedian(xs.asarray([7.0, xs.nan, 2.0]))
    Array(4.5, dtype=float64)
    """
    return _quantiles(a, 0.5, axis, "linear", keepdims, sparse, skip_nan=True)


def _quantiles(
    a: Array,
    q: ArrayLike,
    axis: Axes | None,
    method: str,
    keepdims: bool,
    sparse: bool | None,
    skip_nan: bool,
) -> Array:
    x, shares = _operands.as_array(a), np.asarray(q)
    _operands.check_kind("a quantile", x.dtype, "biuf", "real numbers")
    check_choice(method, "method", *_RANKS)
    if shares.dtype.kind not in "biuf" or not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError(f"q must be from 0 to 1, got {q}")
    axes = _statistics.reduced_axes(x, axis)
    kept = [each for each in range(x.ndim) if each not in axes]
    count, length = (math.prod(x.shape[each] for each in part) for part in (kept, axes))
    extents = [1 if each in axes else extent for each, extent in enumerate(x.shape)]
    shape = (*shares.shape, *(extents if keepdims else [x.shape[each] for each in kept]))
    dtype = _dtypes.floating(x.dtype, x._device)
    if type(q) not in (int, float) and shares.dtype.kind == "f":
        dtype = _dtypes.promote(x._device.has_float64, dtype, shares.dtype)

    def of_lines(ranked: _Ranked, numbers: Callable[[], Array]) -> Array:
        """Return a row of quantiles for each line. `numbers` counts its elements but for NaN."""
        counts = numbers()[:, None] if skip_nan and x.dtype.kind == "f" else length
        below, above, weight = _neighbours(counts, shares.ravel().tolist(), method, x)
        values = ranked(below)
        if method not in _WHOLE_RANKS:
            low, high, weight = (each.astype(dtype) for each in (values, ranked(above), weight))
            values = where((weight == 0) | (low == high), low, low * (1 - weight) + high * weight)
        if skip_nan or x.dtype.kind != "f":
            return values
        last = ranked(_creation.full((1, 1), length - 1, device=x._device))
        return where(last == last, values, math.nan)

    lines = _manipulation.reshape(_manipulation.permute_dims(x, [*kept, *axes]), (count, length))
    if lines.size == 0 or shares.size == 0:
        table = _creation.full((shares.size, count), math.nan, dtype=dtype, device=x._device)
    elif x.format == "dense":
        ordered = sort(lines, stable=False)
        table = of_lines(
            lambda ranks: take_along_axis(ordered, ranks),
            lambda: _statistics.sum(ordered == ordered, axis=1),
        ).T
    else:
        table = delegate("order_statistics", lines, of_lines, sparse)
    result = _manipulation.reshape(table, shape)
    return delegate("to_coo", result) if sparse else result


def _neighbours(
    counts: Array | int, shares: list[float], method: str, like: Array
) -> tuple[Array, Array, Array]:
    """Return the ranks on either side of each quantile, and the weight of the upper one."""
    if isinstance(counts, int):  # The host has float64, whatever the device has.
        with unrecorded():
            one_line = _creation.full((1, 1), counts, device=host_device())
            below, above, weight = _neighbours(one_line, shares, method, one_line)
        narrow = weight.astype(_dtypes.default_float(like._device))
        below, above, weight = (each.to_device(like._device) for each in (below, above, narrow))
        return below, above, weight
    real = _dtypes.default_float(like._device)
    q = _conversion.asarray(shares, dtype=real, device=like._device)
    rank = clip(_RANKS[method](counts.astype(real), q), 0)
    below, last = floor(rank).astype(_dtypes.int64), clip(counts - 1, 0)
    return clip(below, max=last), clip(below + 1, max=last), rank - floor(rank)
