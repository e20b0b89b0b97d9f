"""Selection by mask, by index and by count: count, allocate, fill."""

from __future__ import annotations

import operator
from collections.abc import Iterable

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import _conversion, _manipulation, _operands, _transfer, _type_functions
from ._array import Array, reshaped, wrap
from ._device import Device, resolve_device
from ._profile import note_step, recorded
from ._router import all_dense, check_same_device, common_device, compose, delegate, handler
from .backend import InvalidCountsError

_INT64_MAX = 2**63 - 1


@recorded
def masked_select(x: Array, mask: Array) -> Array:
    """Return the elements of `x` where `mask` is true, in row-major order.

    Parameters
    ----------
    x
        An array of any dtype and shape.
    mask
        A boolean array that broadcasts against `x`.

    Returns
    -------
    Array
        A 1-D copy, which is sparse if `x` is.

    Raises
    ------
    TypeError
        If `mask` is not boolean.
    ValueError
        If the shapes do not broadcast, or the devices differ.

    Notes
    -----
    If `x` is sparse, time and memory follow its entries and the mask's, which are all its elements
    if the mask is dense. Broadcasting a sparse array stores each copy.

    Examples
    --------
    >>> x = xs.asarray([[1, 2], [3, 4]])
    >>> xs.to_numpy(xs.masked_select(x, x > 1))
    array([2, 3, 4])
    """
    small = small_subscript(x, mask, "b")
    if small is not None and x.shape == mask.shape:
        return small
    x = _operands.as_array(x, mask._device if isinstance(mask, Array) else None)
    mask = _operands.as_array(mask, x._device, empty_dtype=np.bool)
    check_same_device(x._device, mask._device)
    if mask.dtype != np.bool:
        raise TypeError(f"mask must be boolean, got {mask.dtype}; compare it, as in mask != 0")
    if x.shape != mask.shape:
        try:
            shape = _manipulation.broadcast_shapes(x.shape, mask.shape)
        except ValueError:
            raise ValueError(
                f"a mask of shape {mask.shape} does not broadcast against shape {x.shape}"
            ) from None
        x, mask = (_manipulation.broadcast_to(array, shape) for array in (x, mask))
    return select_leading(x, mask)


def small_subscript(x: Array, key: object, kinds: str) -> Array | None:
    """Do ``x[key]`` by the buffer's own subscript, if both are small and the key is of `kinds`.

    Return None for anything else, a bad key included: the general path words the error.
    """
    if type(x) is not Array or type(key) is not Array or key._device is not x._device:
        return None
    buffer, index, backend = x._data, key._data, x._device._backend
    is_small = 0 < buffer.size < backend.small_subscript > index.size and backend.mode is None
    if not (is_small and index.ndim and index.dtype.kind in kinds):
        return None
    note_step(backend.library, "subscript")
    try:
        return wrap(buffer[index], x._device)
    except IndexError:
        return None


def select_leading(x: Array, mask: Array) -> Array:
    """Do ``x[mask]`` for a boolean mask on `x`'s device that has the shape of its leading axes."""
    return (compose if all_dense(mask) else delegate)("select_leading", x, mask)


@recorded
def nonzero(x: Array, /) -> tuple[Array, ...]:
    """Return the int64 coordinates of the non-zero elements, an array per axis, row-major.

    Examples
    --------
    >>> [xs.to_numpy(axis) for axis in xs.nonzero(xs.asarray([[0, 7], [8, 0]]))]
    [array([0, 1]), array([1, 0])]
    """
    x = _operands.as_array(x)
    if x.ndim == 0:
        raise ValueError("nonzero needs at least one axis, got shape (); reshape it to (1,)")
    return tuple(handler("nonzero", all_dense(x))(x))


@recorded
def index_select(x: Array, index: Array, axis: int = 0) -> Array:
    """Return the slices of `x` along `axis` that `index` names.

    Parameters
    ----------
    x
        An array of any dtype.
    index
        A 1-D integer array. Negative entries count from the end.
    axis
        The axis to select along.

    Returns
    -------
    Array
        A copy, sparse if `x` is, with ``index.size`` slices along `axis`.

    Raises
    ------
    IndexError
        If an index or the axis is out of range.
    TypeError
        If `index` is sparse or does not hold integers.
    ValueError
        If `index` is not 1-D, or the devices differ.

    Notes
    -----
    Rows of a CSR matrix cost the index and the entries returned. Any other sparse axis takes a
    sort, and time and memory in proportion to all the entries of `x` too.

    Examples
    --------
    >>> x = xs.asarray([[1, 2], [3, 4], [5, 6]])
    >>> xs.to_numpy(xs.index_select(x, xs.asarray([-1, 0])))
    array([[5, 6],
           [1, 2]])
    """
    small = small_subscript(x, index, "i") if axis == 0 and type(axis) is int else None
    if small is not None and index.ndim == 1:
        return small
    x = _operands.as_array(x, index._device if isinstance(index, Array) else None)
    axis = normalize_axis_index(axis, x.ndim)
    index = integers(index, x._device, "index", IndexError)
    if index.ndim != 1:
        raise ValueError(f"index must be 1-D, got shape {index.shape}")
    return compose("index_select", x, checked_index(x, index, axis), axis)


@recorded
def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """Do `index_select` under the standard's name. Only a 1-D `x` may leave out `axis`.

    Examples
    --------
    >>> xs.to_numpy(xs.take(xs.asarray([10, 20, 30]), xs.asarray([2, 2, 0])))
    array([30, 30, 10])
    """
    x = _operands.as_array(x, indices._device if isinstance(indices, Array) else None)
    if axis is None and x.ndim != 1:
        raise ValueError(f"take needs an axis for an array of shape {x.shape}")
    return index_select(x, indices, 0 if axis is None else axis)


def check_index(index: Array, length: int, axis: int) -> bool:
    """Raise unless an int32 or int64 index is in ``[-length, length)``. Tell if any is below 0."""
    ends = _extrema(index) if index.size else ()
    for value in ends:
        if not -length <= value < length:
            raise IndexError(f"index {value} is out of range for axis {axis} of size {length}")
    return bool(ends) and ends[0] < 0


def checked_index(x: Array, index: Array, axis: int) -> Array:
    """Do `check_index` for an axis. A sparse array's index becomes int64 that is not negative."""
    length = x.shape[axis]
    if x.format == "dense":
        check_index(index, length, axis)
        return index
    # An axis that only repeats stays a view, which is how an outer index is recognised.
    if index.size and not all(steps := index._device._backend.strides(index._data)):
        once = index[tuple(slice(None if step else 1) for step in steps)]
        if once.size < index.size:
            return _manipulation.broadcast_to(checked_index(x, once, axis), index.shape)
    has_negatives = check_index(index, length, axis)
    index = index if index.dtype == np.int64 else _type_functions.astype(index, np.int64)
    return index + (index >> 63 & length) if has_negatives else index


@recorded
def repeat_interleave(x: Array, repeats: int | Array, axis: int | None = None) -> Array:
    """Repeat each slice of `x` along `axis`.

    Parameters
    ----------
    x
        An array of any dtype.
    repeats
        One count, or a 1-D integer array of length one or of the axis's length. Zero is allowed.
    axis
        The axis to repeat along. None flattens `x` first.

    Returns
    -------
    Array
        A copy, sparse if `x` is, whose extent along `axis` is the total of the counts.

    Raises
    ------
    ValueError
        If a count is negative, their total overflows 64 bits, `repeats` has another shape or
        device, or `axis` is out of range.
    TypeError
        If `repeats` is sparse or does not hold integers.
    MemoryError
        If the result cannot be allocated.

    Notes
    -----
    If `x` is sparse, time and memory follow its entries, the result's and the counts, with at most
    one sort.

    Examples
    --------
    >>> xs.to_numpy(xs.repeat_interleave(xs.asarray([7, 8, 9]), xs.asarray([2, 0, 1])))
    array([7, 7, 9])
    """
    x = _operands.as_array(x, repeats._device if isinstance(repeats, Array) else None)
    if axis is None:
        x, axis = reshaped(x, x.size) if all_dense(x) else _manipulation.reshape(x, -1), 0
    axis = normalize_axis_index(axis, x.ndim)
    counts = _counts(repeats, x.shape[axis], x._device)
    try:
        return compose("repeat_interleave", x, counts, axis)
    except InvalidCountsError:
        assert isinstance(counts, Array)
        least, greatest = _extrema(counts)
        raise (_negative(least) if least < 0 else _overflow(greatest, counts.size)) from None


@recorded
def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Do `repeat_interleave` under the standard's name.

    Examples
    --------
    >>> xs.to_numpy(xs.repeat(xs.asarray([[1, 2]]), 2, axis=1))
    array([[1, 1, 2, 2]])
    """
    return repeat_interleave(x, repeats, axis)


def _counts(repeats: object, length: int, device: Device) -> Array | int:
    if isinstance(repeats, bool) or not isinstance(repeats, int | np.integer):
        counts = integers(repeats, device, "repeats", ValueError)
        if counts.ndim > 1 or counts.size not in (1, length):
            raise ValueError(
                f"repeats has shape {counts.shape}; expected (1,) or the axis's ({length},)"
            )
        if counts.size != 1:
            return counts
        repeats = int(_transfer.to_numpy(counts).item())
    count = operator.index(repeats)
    if count < 0:
        raise _negative(count)
    if count * max(length, 1) > _INT64_MAX:
        raise _overflow(count, length)
    return count


def _negative(count: int) -> ValueError:
    return ValueError(f"repeats must not be negative, got {count}")


def _overflow(count: int, length: int) -> ValueError:
    return ValueError(f"the total of {length} repeats of up to {count} overflows a 64-bit size")


def infer_device(objects: Iterable[object]) -> Device:
    """Return the one device that arrays among `objects`, or in lists among them, are on already.

    Another library's array counts unless it is on the host. Without any, it is the default device.
    """
    arrays = []
    for obj in objects:
        first = obj[0] if isinstance(obj, list | tuple) and obj else obj
        if isinstance(first, Array):
            arrays.append(first)
        elif _conversion.is_on_accelerator(first):
            arrays.append(_conversion.asarray(first))
    return common_device(arrays) if arrays else resolve_device(None)


def integers(obj: object, device: Device, name: str, too_large: type[Exception]) -> Array:
    """Return integers of any width as a dense int32 or int64 array on `device`."""
    try:
        array = _operands.as_array(obj, device, empty_dtype=np.int64)
    except OverflowError as error:
        raise too_large(f"{name} holds a value that does not fit in 64 bits: {error}") from None
    check_same_device(device, array._device)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    if not all_dense(array):
        raise TypeError(f"{name} must be dense, got {array.format}; call xs.to_dense on it")
    if array.dtype in (np.int32, np.int64):
        return array
    wide = _type_functions.astype(array, np.int64)
    if array.dtype == np.uint64 and array.size:
        least, _ = _extrema(wide)
        if least < 0:
            raise too_large(f"{name} holds {least + 2**64}, which is out of range for int64")
    return wide


def _extrema(index: Array) -> tuple[int, ...]:
    return tuple(handler("extrema", dense=True)(reshaped(index, index.size)))
