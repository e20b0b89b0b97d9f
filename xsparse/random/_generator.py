"""The generator: NumPy's arguments, checked and turned into draws from a stream."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

import array_api as xp
from array_api import Array, Device, extend
from array_api.extend import ArrayLike, DeviceLike, DType, DTypeLike, Shape, recorded

from ._sampling import sample
from ._stream import Stream

Seed: TypeAlias = (
    "int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator"
    " | np.random.RandomState | None"
)
Size: TypeAlias = int | Sequence[int] | None


def default_rng(seed: Seed | Generator = None, *, device: DeviceLike | None = None) -> Generator:
    """Make a generator of random numbers on a device.

    Parameters
    ----------
    seed
        As `Generator` takes it. One of our generators is returned as it is.
    device
        Where the numbers are made. By default the default device.

    Returns
    -------
    Generator
        A seed gives the same uniform numbers and integers on every device. They are not NumPy's.

    Raises
    ------
    TypeError, ValueError
        If NumPy would refuse the seed, or it is a generator of another device.

    Examples
    --------
    >>> rng = xs.random.default_rng(0)
    >>> rng.random((2, 3)).shape
    (2, 3)
    """
    if not isinstance(seed, Generator):
        return Generator(seed, device=device)
    if device is not None:
        extend.check_same_device(seed.device, extend.resolve_device(device))
    return seed


class Generator:
    """Random numbers from Philox4x32-10, a counter-based generator. Make one with `default_rng`.

    Every method returns an array on the generator's device, which without `size` may be 0-d.
    Threads may share a generator, and a copy or a pickle of one goes on from the same place.

    Parameters
    ----------
    seed
        Integers that are not negative, a `numpy.random.SeedSequence`, one of NumPy's generators to
        draw the key from, or None for a key from the operating system.
    device
        Where the numbers are made.
    """

    def __init__(self, seed: Seed = None, *, device: DeviceLike | None = None) -> None:
        if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
            seed = np.random.default_rng(seed).integers(2**32, size=4).tolist()
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed)
        self._stream = Stream(tuple(seed.generate_state(2).tolist()), extend.resolve_device(device))

    @property
    def device(self) -> Device:
        """Where the numbers are made."""
        return self._stream.device

    def __repr__(self) -> str:
        return f"Generator(Philox4x32-10, device='{self.device}')"

    @recorded
    def random(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Draw uniformly from [0, 1).

        Parameters
        ----------
        size
            The result's shape.
        dtype
            float32 or float64. By default that of `out`, or the device's float.
        out
            An array to fill.

        Returns
        -------
        Array
            The float32 numbers of a seed are its float64 numbers, rounded down.

        Raises
        ------
        TypeError, ValueError
            If `dtype` is another, or `out` does not match it or `size`.

        Examples
        --------
        >>> bool(xs.all(xs.random.default_rng(0).random(100) < 1))
        True
        """
        return _stored(self._stream.fractions(*self._layout(size, dtype, out)), out)

    @recorded
    def standard_normal(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Array | None = None
    ) -> Array:
        """Draw from the normal distribution of mean 0 and deviation 1.

        Parameters
        ----------
        size, dtype, out
            As for `random`.

        Returns
        -------
        Array
            Devices agree to the rounding of their logarithms and sines.

        Raises
        ------
        TypeError, ValueError
            As `random` does.

        Examples
        --------
        >>> round(float(xs.std(xs.random.default_rng(0).standard_normal(4000))), 1)
        1.0
        """
        return _stored(self._stream.normals(*self._layout(size, dtype, out)), out)

    @recorded
    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Draw from normal distributions.

        Parameters
        ----------
        loc, scale
            The means and the standard deviations, which broadcast.
        size
            The result's shape. By default that of `loc` and `scale`.

        Returns
        -------
        Array
            Of the device's float.

        Raises
        ------
        ValueError
            If `scale` is negative, or the shapes do not broadcast.

        Examples
        --------
        >>> xs.random.default_rng(0).normal([0, 10], 2, size=(5, 2)).shape
        (5, 2)
        """
        loc, scale = self._real(loc, "loc"), self._real(scale, "scale")
        if xp.any(scale < 0):
            raise ValueError("scale must not be negative")
        return loc + scale * self._stream.normals(_shape(size, loc, scale), loc.dtype)

    @recorded
    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Array:
        """Draw uniformly from ``[low, high)``. As in NumPy, rounding may give `high` itself.

        Parameters
        ----------
        low, high
            The bounds, which broadcast.
        size
            The result's shape. By default that of the bounds.

        Returns
        -------
        Array
            Of the device's float.

        Raises
        ------
        ValueError
            If `high` is below `low`, or the shapes do not broadcast.
        OverflowError
            If the range is not finite.

        Examples
        --------
        >>> bool(xs.all(xs.random.default_rng(0).uniform(2, 3, size=100) >= 2))
        True
        """
        low = self._real(low, "low")
        width = self._real(high, "high") - low
        if not xp.all(xp.isfinite(width)):
            raise OverflowError(f"high - low must be finite in {low.dtype}")
        if xp.any(width < 0):
            raise ValueError("high must not be below low")
        return low + width * self._stream.fractions(_shape(size, width), low.dtype)

    @recorded
    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = xp.int64,
        endpoint: bool = False,
    ) -> Array:
        """Draw integers from ``[low, high)``, each equally likely.

        Parameters
        ----------
        low, high
            The bounds, which broadcast. Without `high` they are 0 and `low`.
        size
            The result's shape. By default that of the bounds.
        dtype
            Any integer type, or bool.
        endpoint
            Whether `high` is included.

        Returns
        -------
        Array
            Of `dtype`.

        Raises
        ------
        TypeError
            If `dtype` or a bound is not an integer.
        ValueError
            If a range is empty or does not fit `dtype`, or the shapes do not broadcast.

        Examples
        --------
        >>> xs.unique_values(xs.random.default_rng(0).integers(1, 4, size=100))
        Array([1, 2, 3], dtype=int64)
        """
        if (dtype := np.dtype(dtype)).kind not in "biu":
            raise TypeError(f"dtype must be an integer type or bool, got {dtype}")
        low, high = (0, low) if high is None else (low, high)
        least, most = (
            self._bound(low, "low", 0, dtype),
            self._bound(high, "high", 1 - endpoint, dtype),
        )
        shape = _shape(size, least, most)
        if math.prod(shape) and xp.any(most < least):
            raise ValueError(f"high must be {'at least' if endpoint else 'above'} low")
        # Unsigned arithmetic wraps to the right values, whatever the signs.
        least, most = xp.astype(least, xp.uint64), xp.astype(most, xp.uint64)
        return xp.astype(least + self._stream.up_to(most - least, shape), dtype)

    @recorded
    def permutation(self, x: ArrayLike, axis: int = 0) -> Array:
        """Put the slices of an array, or the numbers below an integer, in a random order.

        Parameters
        ----------
        x
            An integer, or an array, dense or sparse.
        axis
            The axis to shuffle.

        Returns
        -------
        Array
            A new array, or int64 numbers.

        Raises
        ------
        ValueError
            If `x` is negative, or lacks `axis`.

        Examples
        --------
        >>> xs.sort(xs.random.default_rng(0).permutation(4))
        Array([0, 1, 2, 3], dtype=int64)
        """
        items, count, axis = self._population(x, "x", axis)
        order = self._stream.order(count)
        return order if items is None else xp.take(items, order, axis=axis)

    @recorded
    def choice(
        self,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        """Draw slices of an array, or numbers below an integer.

        Parameters
        ----------
        a
            An integer, or an array, dense or sparse.
        size
            The shape of the sample. By default one is drawn.
        replace
            Whether an item may be drawn again.
        p
            The probability of each item. By default they are equal.
        axis
            The axis that the items lie along.
        shuffle
            Has no effect: a sample is always in a random order.

        Returns
        -------
        Array
            `a` with `size` in place of `axis`, or int64 numbers.

        Raises
        ------
        ValueError
            If there are too few items, or `p` is not a probability for each.

        Examples
        --------
        >>> xs.random.default_rng(0).choice([5, 7, 9], size=2, p=[0, 1, 0])
        Array([7, 7], dtype=int64)
        """
        items, count, axis = self._population(a, "a", axis)
        shape, weights = _shape(size), None if p is None else self._dense(p)
        places = sample(self._stream, count, math.prod(shape), replace, weights)
        if items is None:
            return xp.reshape(places, shape)
        chosen = xp.take(items, places, axis=axis)
        return xp.reshape(chosen, (*items.shape[:axis], *shape, *items.shape[axis + 1 :]))

    def _layout(
        self, size: Size, dtype: DTypeLike | None, out: Array | None
    ) -> tuple[Shape, DType]:
        """Settle the shape and dtype of a draw of floats."""
        if out is not None and not (isinstance(out, Array) and out.format == "dense"):
            raise TypeError(f"out must be a dense xsparse array, got {type(out).__name__}")
        dtype = out.dtype if dtype is None and out is not None else dtype
        dtype = xp.empty(0, dtype=dtype, device=self.device).dtype
        if dtype not in (xp.float32, xp.float64):
            raise TypeError(f"dtype must be float32 or float64, got {dtype}")
        if out is None:
            return _shape(size), dtype
        extend.check_same_device(self.device, out.device)
        if out.dtype != dtype:
            raise TypeError(f"out is {out.dtype}, but dtype is {dtype}")
        if size is not None and _shape(size) != out.shape:
            raise ValueError(f"out has shape {out.shape}, but size is {size}")
        return out.shape, dtype

    def _array(self, value: object) -> Array:
        array = extend.as_array(value, self.device)
        extend.check_same_device(self.device, array.device)
        return array

    def _dense(self, value: object) -> Array:
        if (array := self._array(value)).format != "dense":
            raise TypeError("a distribution's parameters must be dense; call xs.to_dense on them")
        return array

    def _real(self, value: object, name: str) -> Array:
        if (array := self._dense(value)).dtype.kind == "c":
            raise TypeError(f"{name} must be real, got {array.dtype}")
        return xp.astype(array, extend.narrowed(xp.float64, self.device.has_float64))

    def _bound(self, value: object, name: str, excess: int, dtype: DType) -> Array:
        """Return ``value - excess`` in `dtype`, which `value` itself may be just beyond."""
        limits = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if isinstance(value, float) and value.is_integer():  # As in integers(1e6).
            value = int(value)
        given = int(value) if isinstance(value, numbers.Integral) else self._dense(value)
        if isinstance(given, int):
            extremes = [given]
        elif given.dtype.kind in "biu":
            extremes = [int(xp.min(given)), int(xp.max(given))] if given.size else []
        else:
            raise TypeError(f"{name} must be integers, got {given.dtype}")
        wide = xp.int64 if dtype.kind == "i" else xp.uint64
        for each in extremes:
            if not limits[0] <= each - excess <= limits[1]:
                raise ValueError(f"{name} is {each}, which is out of bounds for {dtype}")
        if isinstance(given, int):
            return xp.full((), given - excess, dtype=wide, device=self.device)
        return xp.astype(given, wide) - excess

    def _population(self, value: object, name: str, axis: int) -> tuple[Array | None, int, int]:
        """Return the items, or None for the numbers below their count; that count; and the axis."""
        if isinstance(value, numbers.Integral) or not (items := self._array(value)).ndim:
            if not 0 <= (count := extend.as_integer(value, name)) < 2**63:
                raise ValueError(f"{name} must be an array or a count below 2**63, got {count}")
            return None, count, 0
        axis = np.lib.array_utils.normalize_axis_index(axis, items.ndim)
        return items, items.shape[axis], axis


def _shape(size: Size, *parameters: Array) -> Shape:
    """Return the shape of a draw, which the distribution's parameters must broadcast to."""
    shapes = [each.shape for each in parameters]
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = extend.as_shape(size)
    if np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"parameters of shapes {shapes} do not broadcast to size {shape}")
    return shape


def _stored(values: Array, out: Array | None) -> Array:
    if out is None:
        return values
    out[...] = values
    return out
