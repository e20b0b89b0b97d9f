"""Medians and quantiles: two order statistics of each line, and a weight between them."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from . import _conversion, _creation, _dtypes, _manipulation, _operands, _statistics
from ._array import Array
from ._device import Device
from ._elementwise import clip, isfinite, maximum, minimum, where
from ._profile import recorded
from ._router import delegate
from ._searching import searchsorted, take_along_axis
from ._sets import unique_values
from ._shapes import Axes, check_choice
from ._sorting import sort
from ._typing import ArrayLike, HostArray

# Given ranks of shape (lines or 1, m), returns each line's elements of those ranks. NaN is last.
_Ranked: TypeAlias = Callable[[Array], Array]
# Of quantile `q` among `n` elements: what to take from `n` before it is multiplied by `q`, and the
# rank from zero as a function of that product and `q`. Two more in the product is two more in rank.
_Method: TypeAlias = tuple[int, Callable[[HostArray, HostArray], HostArray]]


def _plotting_position(alpha: float, beta: float) -> _Method:
    """Hyndman and Fan's methods that interpolate."""
    return 0, lambda place, q: place + (alpha + q * (1 - alpha - beta)) - 1


_WHOLE_RANKS: dict[str, _Method] = {
    "inverted_cdf": (0, lambda place, q: np.ceil(place) - 1),
    "closest_observation": (0, lambda place, q: np.round(place) - 1),
    "lower": (1, lambda place, q: np.floor(place)),
    "higher": (1, lambda place, q: np.ceil(place)),
    "nearest": (1, lambda place, q: np.round(place)),
}
_RANKS: dict[str, _Method] = {
    "linear": (1, lambda place, q: place),
    "midpoint": (1, lambda place, q: (np.floor(place) + np.ceil(place)) / 2),
    "averaged_inverted_cdf": (0, lambda place, q: (np.ceil(place) - 1 + np.floor(place)) / 2),
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
    **_WHOLE_RANKS,
}
# Up to here a product is rounded as NumPy's is, so that 0.3 of 10 is 3. Beyond, it is exact.
_MAX_ROUNDED_COUNT = 2**40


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
        It is NaN for a line that is empty or holds a NaN. Otherwise it lies between the two
        elements, and never falls as `q` rises.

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
        counts = numbers() if skip_nan and x.dtype.kind == "f" else length
        below, above, weight = _neighbours(counts, shares.ravel(), method, x._device)
        values = ranked(below)
        if method not in _WHOLE_RANKS:
            values = _interpolate(values, ranked(above), weight).astype(dtype, copy=False)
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


def _interpolate(low: Array, high: Array, weight: Array) -> Array:
    """Go from the nearer end and stop at the middle, so that the result never falls."""
    low, high = (each.astype(weight.dtype, copy=False) for each in (low, high))
    half_gap, middle = high / 2 - low / 2, clip(low / 2 + high / 2, low, high)
    rising = minimum(low + half_gap * (2 * weight), middle)
    falling = maximum(high - half_gap * (2 - 2 * weight), middle)
    between = where(
        isfinite(half_gap) & (weight != 0.5), where(weight < 0.5, rising, falling), middle
    )
    return where(weight == 0, low, between)


def _neighbours(counts: Array | int, shares: HostArray, method: str, device: Device) -> list[Array]:
    """Return the ranks on either side of each quantile, and the weight of the upper one.

    The host finds them for each distinct count, since a device's floats cannot hold a large rank.
    """
    distinct = None if isinstance(counts, int) else unique_values(counts)
    numbers = np.asarray([counts] if distinct is None else distinct.to_numpy())[:, None]
    (less, rank_of), q = _RANKS[method], shares.astype(np.float64)
    places = (numbers - less) * q
    if numbers.max() > _MAX_ROUNDED_COUNT:
        exact = (numbers - less).astype(object) * np.array([*map(Fraction, q)])
        places = np.where(numbers > _MAX_ROUNDED_COUNT, exact, places)
    steps, weight = np.divmod(rank_of((places % 2).astype(np.float64), q), 1)
    below = (places // 2).astype(np.int64) * 2 + steps.astype(np.int64)
    last = np.maximum(numbers - 1, 0)
    weight = np.where((below >= 0) & (below < last), weight, 0)
    tables = [below.clip(0, last), np.minimum(below.clip(0, last) + 1, last)]
    tables.append(weight.astype(_dtypes.default_float(device)))
    placed = [_conversion.asarray(table, device=device) for table in tables]
    if distinct is None:
        return placed
    rows = searchsorted(distinct, counts)
    return [table[rows] for table in placed]
