"""Discrete Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from .. import _creation, _dtypes, _operands
from .._array import Array
from .._profile import recorded
from .._router import route
from .._shapes import Axes, as_axes, as_axis, as_integer, as_integers, check_choice, check_fits

Norm: TypeAlias = Literal["backward", "ortho", "forward"]

_FROM_REAL = {"rfft", "rfftn", "ihfft"}
_TO_REAL = {"irfft", "irfftn", "hfft"}


@recorded
def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the discrete Fourier transform along `axis`, of `x` cut or padded to `n` points.

    `norm` says which direction divides by the number of points: ``"backward"``, ``"forward"``, or
    with ``"ortho"`` each by its square root.

    Examples
    --------
    >>> xs.fft.fft(xs.asarray([1.0, 0.0, 0.0, 0.0]))
    Array([1.+0.j, 1.+0.j, 1.+0.j, 1.+0.j], dtype=complex128)
    """
    return _along_one("fft", x, n, axis, norm)


@recorded
def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Undo `fft`.

    Examples
    --------
    >>> xs.fft.ifft(xs.asarray([4.0, 0.0, 0.0, 0.0]))
    Array([1.+0.j, 1.+0.j, 1.+0.j, 1.+0.j], dtype=complex128)
    """
    return _along_one("ifft", x, n, axis, norm)


@recorded
def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Do `fft` of real numbers, keeping the ``n // 2 + 1`` frequencies that are not negative.

    Examples
    --------
    >>> xs.fft.rfft(xs.asarray([1.0, 1.0, 1.0, 1.0]))
    Array([4.+0.j, 0.+0.j, 0.+0.j], dtype=complex128)
    """
    return _along_one("rfft", x, n, axis, norm)


@recorded
def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Undo `rfft`, giving `n` real points. By default `n` is taken to be even.

    Examples
    --------
    >>> xs.fft.irfft(xs.asarray([4.0, 0.0, 0.0]))
    Array([1., 1., 1., 1.], dtype=float64)
    """
    return _along_one("irfft", x, n, axis, norm)


@recorded
def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Return the `n` real frequencies of a Hermitian signal, given its first half.

    Examples
    --------
    >>> xs.fft.hfft(xs.asarray([1.0, 0.0, 0.0]))
    Array([1., 1., 1., 1.], dtype=float64)
    """
    return _along_one("hfft", x, n, axis, norm)


@recorded
def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """Undo `hfft`.

    Examples
    --------
    >>> xs.real(xs.fft.ihfft(xs.asarray([4.0, 0.0, 0.0, 0.0])))
    Array([1., 1., 1.], dtype=float64)
    """
    return _along_one("ihfft", x, n, axis, norm)


@recorded
def fftn(
    x: Array, /, *, s: Axes | None = None, axes: Axes | None = None, norm: Norm = "backward"
) -> Array:
    """Do `fft` along each of `axes`, by default all, with the numbers of points `s`.

    Examples
    --------
    >>> xs.fft.fftn(xs.ones((2, 4))).shape
    (2, 4)
    """
    return _along_many("fftn", x, s, axes, norm)


@recorded
def ifftn(
    x: Array, /, *, s: Axes | None = None, axes: Axes | None = None, norm: Norm = "backward"
) -> Array:
    """Undo `fftn`.

    Examples
    --------
    >>> xs.fft.ifftn(xs.ones((2, 4))).shape
    (2, 4)
    """
    return _along_many("ifftn", x, s, axes, norm)


@recorded
def rfftn(
    x: Array, /, *, s: Axes | None = None, axes: Axes | None = None, norm: Norm = "backward"
) -> Array:
    """Do `fftn` of real numbers, with `rfft` along the last of `axes`.

    Examples
    --------
    >>> xs.fft.rfftn(xs.ones((2, 4))).shape
    (2, 3)
    """
    return _along_many("rfftn", x, s, axes, norm)


@recorded
def irfftn(
    x: Array, /, *, s: Axes | None = None, axes: Axes | None = None, norm: Norm = "backward"
) -> Array:
    """Undo `rfftn`, giving real points.

    Examples
    --------
    >>> xs.fft.irfftn(xs.ones((2, 4))).shape
    (2, 6)
    """
    return _along_many("irfftn", x, s, axes, norm)


def _along_one(name: str, x: Array, n: int | None, axis: int, norm: Norm) -> Array:
    x = _operand(name, x, norm)
    axes = (as_axis(axis, x.ndim),)
    points = _points(name, x, None if n is None else (as_integer(n, "n"),), axes)
    return _transform(name, x, points, axes, n=points[0], axis=axes[0], norm=norm)


def _along_many(name: str, x: Array, s: Axes | None, axes: Axes | None, norm: Norm) -> Array:
    x = _operand(name, x, norm)
    if s is not None and axes is None:
        raise ValueError(f"s={s} needs the axes that it is for; pass axes too")
    axes = as_axes(axes, x.ndim)
    if not axes:
        raise ValueError(f"{name} needs at least one axis to transform, got shape {x.shape}")
    if s is not None:
        s = as_integers(s, "s")
        if len(s) != len(axes):
            raise ValueError(f"s={s} must have one number for each of the axes {axes}")
        s = [x.shape[axis] if size == -1 else size for size, axis in zip(s, axes, strict=True)]
    points = _points(name, x, s, axes)
    return _transform(name, x, points, axes, s=points, axes=axes, norm=norm)


def _operand(name: str, x: Array, norm: Norm) -> Array:
    """Return `x` in the real or complex dtype that the transform takes."""
    check_choice(norm, "norm", "backward", "ortho", "forward")
    x = _operands.as_array(x)
    if name in _FROM_REAL:
        _operands.check_kind(name, x.dtype, "biuf", "real numbers")
    least = _dtypes.float32 if name in _FROM_REAL else _dtypes.complex64
    dtype = _dtypes.promote(True, _dtypes.floating(x.dtype, x._device), least)
    return _operands.with_dtype(x, dtype, x._device)


def _points(
    name: str, x: Array, given: Sequence[int] | None, axes: tuple[int, ...]
) -> tuple[int, ...]:
    points = [x.shape[axis] for axis in axes] if given is None else list(given)
    if given is None and name in _TO_REAL:
        points[-1] = 2 * (points[-1] - 1)
    if min(points) < 1:
        raise ValueError(f"{name} needs at least one point along each axis, got {tuple(points)}")
    return tuple(points)


def _transform(
    name: str, x: Array, points: tuple[int, ...], along: tuple[int, ...], **options: object
) -> Array:
    extents = dict(enumerate(x.shape)) | dict(zip(along, points, strict=True))
    if name in _FROM_REAL:
        extents[along[-1]] = points[-1] // 2 + 1
    shape, dtype = tuple(extents.values()), _dtypes.promote(True, x.dtype, complex)
    dtype = _dtypes.real_dtype(dtype) if name in _TO_REAL else dtype
    if x.format == "dense":
        check_fits(shape, dtype, x._device, f"fft.{name}")
        if x.size == 0:
            return _creation.zeros(shape, dtype=dtype, device=x._device)
    return route(f"fft.{name}", x, **options)
