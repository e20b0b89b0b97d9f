"""The frequencies of a transform's terms, and their order."""

from __future__ import annotations

from .. import _creation, _dtypes, _manipulation, _operands
from .._array import Array
from .._device import DeviceLike, resolve_device
from .._dtypes import DTypeLike
from .._profile import recorded
from .._shapes import Axes, as_axes, as_integer


@recorded
def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Return the frequency of each term of the `fft` of `n` samples that are `d` apart.

    Examples
    --------
    >>> xs.fft.fftfreq(4)
    Array([ 0.  ,  0.25, -0.5 , -0.25], dtype=float64)
    """
    n = _samples(n, d)
    return ifftshift(_frequencies(-(n // 2), (n + 1) // 2, n * d, dtype, device))


@recorded
def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Return the frequency of each term of the `rfft` of `n` samples that are `d` apart.

    Examples
    --------
    >>> xs.fft.rfftfreq(4)
    Array([0.  , 0.25, 0.5 ], dtype=float64)
    """
    n = _samples(n, d)
    return _frequencies(0, n // 2 + 1, n * d, dtype, device)


def _samples(n: int, d: float) -> int:
    if as_integer(n, "n") < 1 or d == 0:
        raise ValueError(f"n must be positive and d must not be zero, got n={n} and d={d}")
    return int(n)


def _frequencies(
    start: int, stop: int, period: float, dtype: DTypeLike | None, device: DeviceLike | None
) -> Array:
    device = resolve_device(device)
    widest = _dtypes.default_float(device)
    dtype = widest if dtype is None else _dtypes.as_dtype(dtype, device)
    _operands.check_kind("a frequency", dtype, "f", "a real floating dtype")
    cycles = _creation.arange(start, stop, dtype=widest, device=device)
    return _operands.with_dtype(cycles / float(period), dtype, device)


@recorded
def fftshift(x: Array, /, *, axes: Axes | None = None) -> Array:
    """Roll a spectrum so that frequency zero is in the middle of `axes`, by default all.

    Examples
    --------
    >>> xs.fft.fftshift(xs.asarray([0, 1, 2, -2, -1]))
    Array([-2, -1,  0,  1,  2], dtype=int64)
    """
    return _shifted(x, axes, 1)


@recorded
def ifftshift(x: Array, /, *, axes: Axes | None = None) -> Array:
    """Undo `fftshift`.

    Examples
    --------
    >>> xs.fft.ifftshift(xs.asarray([-2, -1, 0, 1, 2]))
    Array([ 0,  1,  2, -2, -1], dtype=int64)
    """
    return _shifted(x, axes, -1)


def _shifted(x: Array, axes: Axes | None, direction: int) -> Array:
    x = _operands.as_array(x)
    axes = as_axes(axes, x.ndim)
    return _manipulation.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axis=axes)
