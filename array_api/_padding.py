"""Padding, in every mode that NumPy names."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias, cast

import numpy as np

from . import _creation, _dtypes, _elementwise, _manipulation, _operands, _quantiles, _statistics
from ._array import Array
from ._late import namespace
from ._profile import recorded
from ._router import delegate
from ._selection import index_select
from ._shapes import as_axis, check_choice
from ._typing import ArrayLike

_Pair: TypeAlias = tuple[_dtypes.Number, _dtypes.Number]

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": _statistics.max,
    "mean": _statistics.mean,
    "median": _quantiles.median,
    "minimum": _statistics.min,
}
_OPTION_OF_MODE = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "wrap", "empty")),
}


@recorded
def pad(
    array: Array,
    pad_width: ArrayLike | Mapping[int, ArrayLike],
    mode: str = "constant",
    *,
    constant_values: ArrayLike | None = None,
    end_values: ArrayLike | None = None,
    stat_length: ArrayLike | None = None,
    reflect_type: Literal["even", "odd"] | None = None,
) -> Array:
    """Extend an array at both ends of each axis, as `numpy.pad` does.

    Parameters
    ----------
    array
        A dense or sparse array.
    pad_width
        How much to add: one number, ``(before, after)``, such a pair for each axis, or a dict of
        either by axis.
    mode
        ``"constant"``, ``"edge"``, ``"reflect"``, ``"symmetric"``, ``"wrap"``, ``"linear_ramp"``,
        ``"maximum"``, ``"mean"``, ``"median"``, ``"minimum"`` or ``"empty"``.
    constant_values, end_values
        The constants, or where the ramps end: a number, a pair, or a pair for each axis. By default
        zero.
    stat_length
        Likewise, how many elements at each end a statistic is of. By default all.
    reflect_type
        ``"odd"`` subtracts a reflection from twice the edge. The default is ``"even"``.

    Returns
    -------
    Array
        A new array of the same dtype. A sparse one stays sparse, with its fill value.

    Raises
    ------
    ValueError
        If a width is negative, the mode is unknown or does not take an option, or it needs the
        elements of an empty axis.
    TypeError
        If a width is not an integer.

    Notes
    -----
    For a sparse array, time and memory follow the result's entries. A constant other than the fill
    value is stored in every new place.

    Examples
    --------
    >>> xs.pad(xs.asarray([1, 2, 3]), (2, 1), mode="reflect")
    Array([3, 2, 1, 2, 3, 2], dtype=int64)
    """
    x = _operands.as_array(array)
    if not isinstance(mode, str):
        raise TypeError(f"mode must be a name, got {mode!r}")
    check_choice(mode, "mode", *_OPTION_OF_MODE)
    check_choice(reflect_type, "reflect_type", "even", "odd", None)
    options = {"constant_values": constant_values, "end_values": end_values}
    options |= {"stat_length": stat_length}
    for name, value in (*options.items(), ("reflect_type", reflect_type)):
        if value is not None and name != _OPTION_OF_MODE[mode]:
            raise ValueError(f"mode {mode!r} takes no {name}")
    widths = _widths(pad_width, x.ndim)
    if not any(map(any, widths)):
        return x.copy()
    if mode in ("constant", "empty"):
        constant = getattr(x, "fill_value", 0) if mode == "empty" else constant_values
        return _with_constants(x, widths, _pairs(constant, x.ndim, "constant_values"))
    ends = _pairs(end_values, x.ndim, "end_values")
    spans = _pairs(max(x.shape) if stat_length is None else stat_length, x.ndim, "stat_length")
    for axis, width in enumerate(widths):
        if not any(width):
            continue
        if x.shape[axis] == 0:
            raise ValueError(f"mode {mode!r} cannot extend the empty axis {axis} of {x.shape}")
        if mode == "linear_ramp":
            x = _with_ramps(x, axis, width, ends[axis])
        elif mode in _STATISTICS:
            x = _with_statistics(x, axis, width, spans[axis], _STATISTICS[mode])
        else:
            x = _with_copies(x, axis, width, mode, reflect_type == "odd")
    return x


def _pairs(given: ArrayLike | None, ndim: int, name: str) -> list[_Pair]:
    table = np.asarray(0 if given is None else given)
    try:
        return [tuple(pair) for pair in np.broadcast_to(table, (ndim, 2)).tolist()]
    except ValueError:
        raise ValueError(
            f"{name} must be a number, a pair, or a pair for each of {ndim} axes, got {given}"
        ) from None


def _widths(given: ArrayLike | Mapping[int, ArrayLike], ndim: int) -> list[_Pair]:
    if isinstance(given, Mapping):
        named = {as_axis(axis, ndim): _pairs(each, 1, "pad_width") for axis, each in given.items()}
        widths = [named.get(axis, [(0, 0)])[0] for axis in range(ndim)]
    else:
        widths = _pairs(given, ndim, "pad_width")
    if any(type(width) is not int for pair in widths for width in pair):
        raise TypeError(f"pad_width must hold integers, got {given}")
    if any(min(pair) < 0 for pair in widths):
        raise ValueError(f"pad_width must not be negative, got {given}")
    return widths


def _along(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def _with_constants(x: Array, widths: list[_Pair], constants: list[_Pair]) -> Array:
    import array_api_extra  # Not at the top, so that importing xsparse stays quick.

    if x.format == "dense":
        background = _dtypes.python_scalar(constants[0][0], x.dtype)
        padded = array_api_extra.pad(x, widths, constant_values=background, xp=namespace)
    else:
        background, padded = getattr(x, "fill_value", None), delegate("pad", x, widths)
    if not np.array_equal(constants, np.full((x.ndim, 2), background), equal_nan=True):
        for axis, ((before, _), (first, last)) in enumerate(zip(widths, constants, strict=True)):
            padded[_along(axis, None, before)] = first
            padded[_along(axis, before + x.shape[axis], None)] = last
    return cast("Array", padded)


def _with_copies(x: Array, axis: int, width: _Pair, mode: str, is_odd: bool) -> Array:
    length = x.shape[axis]
    places = _creation.arange(-width[0], length + width[1], device=x._device)
    if mode == "edge" or (length == 1 and mode == "reflect"):
        return index_select(x, _elementwise.clip(places, 0, length - 1), axis)
    if mode == "wrap":
        return index_select(x, places % length, axis)
    # The array and its mirror image take turns, every `step` places.
    step = length - (mode == "reflect")
    turns, within = places // step, places % step
    is_mirrored = turns % 2 == 1
    copies = index_select(x, _elementwise.where(is_mirrored, length - 1 - within, within), axis)
    if not is_odd:
        return copies
    # Each reflection in the last element adds it twice, and each in the first takes that away.
    first, last, flips = x[_along(axis, None, 1)], x[_along(axis, -1, None)], turns % 2
    odd = _scaled(copies, 1 - 2 * flips, axis) + _scaled(last, turns + flips, axis)
    odd = odd - _scaled(first, turns - flips, axis)
    before, after = odd[_along(axis, None, width[0])], odd[_along(axis, width[0] + length, None)]
    return _between(before, x, after, axis, width)


def _scaled(x: Array, factors: Array, axis: int) -> Array:
    column = _manipulation.reshape(factors, (-1, *[1] * (x.ndim - axis - 1)))
    return x * column.astype(x.dtype)


def _with_ramps(x: Array, axis: int, width: _Pair, ends: _Pair) -> Array:
    dtype, sides = _dtypes.floating(x.dtype, x._device), []
    edges = x[_along(axis, None, 1)], x[_along(axis, -1, None)]
    for count, end, edge in zip(width, ends, edges, strict=True):
        steps = _creation.arange(count, device=x._device)
        ramp = _scaled((edge.astype(dtype) - end) / max(count, 1), steps, axis) + end
        sides.append(_elementwise.floor(ramp) if x.dtype.kind in "iu" else ramp)
    return _between(sides[0], x, _manipulation.flip(sides[1], axis=axis), axis, width)


def _with_statistics(
    x: Array, axis: int, width: _Pair, spans: _Pair, statistic: Callable[..., Array]
) -> Array:
    if min(spans) < 1:
        raise ValueError(f"stat_length must be positive, got {spans}")
    parts = x[_along(axis, None, spans[0])], x[_along(axis, -spans[1], None)]
    sides = [statistic(part, axis=axis, keepdims=True) for part in parts]
    if x.dtype.kind in "iu":
        sides = [_elementwise.round(side) for side in sides]
    return _between(sides[0], x, sides[1], axis, width)


def _between(before: Array, x: Array, after: Array, axis: int, width: _Pair) -> Array:
    """Join sides that broadcast along `axis` to `x`, which decides the dtype and the format."""
    widths = [width if each == axis else (0, 0) for each in range(x.ndim)]
    padded = pad(x, widths, "empty")
    padded[_along(axis, None, width[0])] = before
    padded[_along(axis, width[0] + x.shape[axis], None)] = after
    return padded
