"""Reading and assigning by subscript, with NumPy's meaning on every device."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from . import _conversion, _dtypes, _operands, _selection
from ._array import Array, wrap
from ._device import Device
from ._router import check_same_device, compose, delegate
from ._shapes import check_broadcasts_to, check_rank
from ._typing import Buffer, Key

KeyItem: TypeAlias = int | slice | EllipsisType | Array | None
"""An item of a key that has been checked."""

_WHOLE = slice(None)


def getitem(x: Array, key: Key) -> Array:
    """Do ``x[key]``."""
    if type(x) is Array and (shape := x._data.shape):
        if type(key) is slice:
            return wrap(x._data[_slice(key, shape[0])], x._device)
        if type(key) is int and -shape[0] <= key < shape[0]:
            part = x._data[key, ...]
            return wrap(part, x._device) if len(shape) > 1 else _element(part, x._device)
        if (small := _selection.small_subscript(x, key, "bi")) is not None:
            return small
    items, fancy = _checked(x, key)
    if x.format != "dense" or (fancy and any(map(_is_sparse, items))):
        return delegate("getitem", x, items)
    if fancy:
        return compose("getitem", x, items)
    part = x._data[items]
    if part.shape or any(item is ... for item in (key if isinstance(key, tuple) else (key,))):
        return wrap(part, x._device)
    return _element(part, x._device)


def _element(view: Buffer, device: Device) -> Array:
    """Copy one element, as NumPy does. With views, ``x[0], x[1] = x[1], x[0]`` would lose one."""
    return wrap(device._functions["astype"](view, view.dtype), device)


def setitem(x: Array, key: Key, value: object) -> None:
    """Do ``x[key] = value``."""
    items, fancy = _checked(x, key)
    value = _assignable(value, x)
    if x.format != "dense":
        delegate("setitem", x, items, value)
    elif fancy:
        dense = (delegate("to_dense", each) if _is_sparse(each) else each for each in items)
        compose("setitem", x, tuple(dense), value)
    else:
        assign(wrap(x._data[items], x._device), value)


def assign(x: Array, value: Array | complex, indices: Sequence[Array] = ()) -> None:
    """Fill dense `x` with a number or a dense array that suits its dtype.

    With `indices`, one for each leading axis, store only there a row of `value` for each.
    """
    key = tuple(index._data for index in indices) if indices else ...
    if isinstance(value, Array) and not indices:
        value = fitted(value, x.shape)
    x._device._backend.assign(x._data, key, value._data if isinstance(value, Array) else value)


def fitted(value: Array, shape: tuple[int, ...]) -> Array:
    """Check that `value` broadcasts to `shape`, first dropping surplus leading axes of one."""
    surplus = value.ndim - len(shape)
    if surplus > 0 and value.shape[:surplus] == (1,) * surplus:
        value = value[*[0] * surplus, ...]
    check_broadcasts_to(value.shape, shape)
    return value


def _assignable(value: object, x: Array) -> Array | _dtypes.Number:
    dtype = x.dtype
    if isinstance(value, _operands.SCALARS):
        number = _dtypes.python_scalar(value, dtype)
        if dtype.kind in "fc" and not abs(number.real) + abs(number.imag) < 6e4:
            with np.errstate(all="ignore"):  # Round now what might overflow, and so warn, later.
                return dtype.type(number).item()
        return number
    if not isinstance(value, Array):
        value = _conversion.asarray(value, dtype=dtype, device=x._device)
    check_same_device(x._device, value._device)
    if value.format != "dense" and x.format == "dense":
        value = delegate("to_dense", value)
    return _operands.with_dtype(value, dtype, x._device)


def _is_sparse(item: KeyItem) -> bool:
    return isinstance(item, Array) and item.format != "dense"


def axes_used(item: KeyItem) -> int:
    """Count the axes that a checked item of a key consumes."""
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, Array) and item.dtype.kind == "b" else 1


def expanded(items: tuple[KeyItem, ...], ndim: int) -> tuple[KeyItem, ...]:
    """Replace the Ellipsis of a checked key by whole slices."""
    place = next(place for place, item in enumerate(items) if item is Ellipsis)
    return (*items[:place], *[_WHOLE] * (ndim - sum(map(axes_used, items))), *items[place + 1 :])


def _checked(x: Array, key: Key) -> tuple[tuple[KeyItem, ...], bool]:
    """Return a key with one Ellipsis and all its indices in range, and whether it holds arrays.

    Integers are made non-negative, slices hold ints, and index arrays are int32 or int64. Those of
    a sparse array are non-negative int64.
    """
    shape = x.shape
    items: list[KeyItem] = []
    used, ellipses, fancy = 0, 0, False
    for item in key if isinstance(key, tuple) else (key,):
        if type(item) is int or type(item) is slice:
            used += 1
        elif item is Ellipsis:
            ellipses += 1
        elif item is not None:
            item = _converted(item, x)
            used += axes_used(item)
            fancy = fancy or type(item) is not int
        items.append(item)
    if ellipses > 1:
        raise IndexError("a key may hold only one ellipsis (...)")
    if used > len(shape):
        raise IndexError(f"the key indexes {used} axes, but the array's shape is {shape}")
    axis = 0
    for place, item in enumerate(items):
        if type(item) is int:
            if not -shape[axis] <= item < shape[axis]:
                raise IndexError(
                    f"index {item} is out of range for axis {axis} of size {shape[axis]}"
                )
            items[place] = item % shape[axis]
            axis += 1
        elif type(item) is slice:
            items[place] = _slice(item, shape[axis])
            axis += 1
        elif item is Ellipsis:
            axis += len(shape) - used
        elif item is None:
            check_rank(len(shape) + sum((each is None) - (type(each) is int) for each in items))
        elif isinstance(item, Array) and item.dtype.kind == "b":
            _check_mask(item, shape, axis)
            axis += item.ndim
        elif isinstance(item, Array):
            items[place] = _selection.checked_index(x, item, axis)
            axis += 1
    return (tuple(items) if ellipses else (*items, ...)), fancy


def _slice(item: slice, length: int) -> slice:
    """Return the same slice with its ends inside the axis, as some libraries need."""
    start, stop, step = item.indices(length)
    if step == 1 and start < stop:
        return slice(start, stop)
    if (stop - start) * step <= 0:
        return slice(0, 0, 1)
    if not -length <= step <= length:
        return slice(start, start + 1, 1)
    return slice(start, None if stop < 0 else stop, step)


def _converted(item: object, x: Array) -> int | Array:
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return operator.index(item)
    if isinstance(item, Array | np.ndarray | np.bool | bool | list | tuple | range):
        try:
            array = _operands.as_array(item, x._device, empty_dtype=np.int64)
        except (OverflowError, TypeError) as error:
            raise IndexError(f"the index is not valid: {error}") from None
        check_same_device(x._device, array._device)
        if array.dtype.kind == "b":
            return array
        if array.dtype.kind in "iu":
            return _selection.integers(array, x._device, "the index", IndexError)
        raise IndexError(f"an index array must hold integers or booleans, got {array.dtype}")
    if hasattr(item, "__index__"):
        return operator.index(item)
    raise IndexError(
        f"{item!r} is not an index; expected an integer, a slice, ..., None, or an array of "
        "integers or booleans"
    )


def _check_mask(item: Array, shape: tuple[int, ...], axis: int) -> None:
    covered = shape[axis : axis + item.ndim]
    # As in NumPy, an empty axis of a mask matches any extent.
    if any(own not in (0, extent) for own, extent in zip(item.shape, covered, strict=True)):
        raise IndexError(
            f"a mask of shape {item.shape} does not match the extents {covered} from axis {axis}"
        )
