"""Functions that rearrange an array's axes, or join arrays. Only a dense array has views."""

from __future__ import annotations

import math
from collections.abc import Sequence

from . import _operands, _shapes, _transfer
from ._array import Array, read_only, wrap
from ._profile import recorded
from ._router import all_dense, delegate, handler, route, route_alike
from ._shapes import LARGE, Axes, Shape, as_axes, as_axis, as_integers, as_shape, check_fits
from ._typing import Buffer


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    """Return the shape that `shapes` broadcast to.

    Examples
    --------
    >>> xs.broadcast_shapes((2, 1), (3,))
    (2, 3)
    """
    return _shapes.broadcast(*map(as_shape, shapes))


@recorded
def broadcast_to(x: Array, /, shape: Sequence[int]) -> Array:
    """Return a read-only view of `x` stretched to `shape`.

    Examples
    --------
    >>> xs.broadcast_to(xs.asarray([1, 2]), (2, 2))
    Array([[1, 2],
           [1, 2]], dtype=int64)
    """
    x, shape = _operands.as_array(x), as_shape(shape)
    _shapes.check_broadcasts_to(x.shape, shape)
    if x.format != "dense":
        return delegate("broadcast_to", x, shape=shape)
    if math.prod(shape) * x.dtype.itemsize >= 2**63:
        raise _shapes.allocation_error(shape, x.dtype, "even a view's size must fit in 64 bits")
    device = x._device
    return read_only(wrap(device._functions["broadcast_to"](x._data, shape), device))


@recorded
def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Stretch the arrays to their common shape. Dense ones that have it are returned as they are.

    Examples
    --------
    >>> [x.shape for x in xs.broadcast_arrays(xs.ones((2, 1)), xs.ones(3))]
    [(2, 3), (2, 3)]
    """
    operands, device = _operands.gathered(arrays)
    given = [_operands.as_array(each, device) for each in operands]
    shape = _shapes.broadcast(*(x.shape for x in given))
    return tuple((stretched if x.format == "dense" else broadcast_to)(x, shape) for x in given)


def stretched(x: Array, shape: Shape) -> Array:
    """Return `x` if it has `shape`, else `broadcast_to` it."""
    return x if x.shape == shape else broadcast_to(x, shape)


@recorded
def reshape(x: Array, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    """Give the elements of `x`, in row-major order, another shape. One extent may be -1.

    The result is a view if it can be. `copy` forces a copy, or if False makes one a `ValueError`.

    A sparse result is a copy, unless `copy` is False: then it shares the values of `x`.

    Examples
    --------
    >>> xs.reshape(xs.arange(4), (2, -1))
    Array([[0, 1],
           [2, 3]], dtype=int64)
    """
    x, given = _operands.as_array(x), as_integers(shape, "shape")
    size, extents = math.prod(x.shape), given
    if given.count(-1) == 1 and (known := -math.prod(given)) > 0:
        extents = tuple([size // known if extent == -1 else extent for extent in given])
    if math.prod(extents) != size or (extents and min(extents) < 0):
        raise ValueError(f"cannot reshape the {size} elements of shape {x.shape} into {given}")
    _shapes.check_rank(len(extents))
    if x.format != "dense":
        return delegate("reshape", x, shape=extents, copy=copy)
    buffer = (_transfer.copied(x) if copy else x)._data
    function = x._device._functions["reshape"]
    return wrap(function(buffer, extents, copy=False if copy is False else None), x._device)


@recorded
def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    """Return a view of `x` whose axis ``i`` is its axis ``axes[i]``.

    Examples
    --------
    >>> xs.permute_dims(xs.ones((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    x = _operands.as_array(x)
    order, ndim = as_integers(axes, "axes"), len(x.shape)
    if sorted(order) != [*range(ndim)]:
        order = as_axes(order, ndim)
    if len(order) != ndim:
        raise ValueError(f"axes must name each axis of shape {x.shape} once, got {axes}")
    return route("permute_dims", x, axes=order)


@recorded
def moveaxis(x: Array, source: Axes, destination: Axes, /) -> Array:
    """Return a view of `x` with the axes `source` at `destination`, and the rest in order.

    Examples
    --------
    >>> xs.moveaxis(xs.ones((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    x = _operands.as_array(x)
    sources, destinations = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError(f"source {source} and destination {destination} differ in length")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, order)


@recorded
def expand_dims(x: Array, /, axis: Axes = 0) -> Array:
    """Return a view of `x` with an axis of extent one at each place `axis` of the result.

    Examples
    --------
    >>> xs.expand_dims(xs.ones(3), axis=(0, -1)).shape
    (1, 3, 1)
    """
    x, given = _operands.as_array(x), as_integers(axis, "axis")
    ndim = x.ndim + len(given)
    axes, extents = as_axes(given, ndim), iter(x.shape)
    return reshape(x, [1 if place in axes else next(extents) for place in range(ndim)])


@recorded
def squeeze(x: Array, /, axis: Axes) -> Array:
    """Return a view of `x` without the axes `axis`, which have extent one.

    Examples
    --------
    >>> xs.squeeze(xs.ones((1, 3, 1)), axis=0).shape
    (3, 1)
    """
    x = _operands.as_array(x)
    axes = as_axes(as_integers(axis, "axis"), x.ndim)
    if any(x.shape[place] != 1 for place in axes):
        raise ValueError(f"cannot squeeze axis {axis} of shape {x.shape}: its extent is not 1")
    return reshape(x, [extent for place, extent in enumerate(x.shape) if place not in axes])


@recorded
def flip(x: Array, /, *, axis: Axes | None = None) -> Array:
    """Return a view of `x` reversed along `axis`, or along every axis.

    Examples
    --------
    >>> xs.flip(xs.arange(3))
    Array([2, 1, 0], dtype=int64)
    """
    x = _operands.as_array(x)
    axes = tuple(sorted(as_axes(axis, x.ndim)))
    if x.format != "dense":
        return delegate("flip", x, axis=axes)
    key = [slice(None, None, -1 if place in axes else 1) for place in range(x.ndim)]
    return wrap(x._data[(*key, ...)], x._device)


@recorded
def roll(x: Array, /, shift: Axes, *, axis: Axes | None = None) -> Array:
    """Move elements `shift` places along `axis`, wrapping round. No axis rolls the flat array.

    Examples
    --------
    >>> xs.roll(xs.arange(4), 1)
    Array([3, 0, 1, 2], dtype=int64)
    """
    x, shifts = _operands.as_array(x), as_integers(shift, "shift")
    if axis is None:
        return reshape(roll(reshape(x, -1), sum(shifts), axis=0), x.shape)
    axes = [as_axis(each, x.ndim) for each in as_integers(axis, "axis")]
    if len(shifts) not in (1, len(axes)):
        raise ValueError(f"shift {shift} must be one number or one for each axis in {axis}")
    totals = dict.fromkeys(sorted(axes), 0)
    for place, step in zip(axes, shifts * len(axes), strict=False):
        totals[place] = (totals[place] + step) % max(x.shape[place], 1)
    if not totals or x.size == 0:
        return _transfer.copied(x)
    return route_alike("roll", x, x.dtype, shift=tuple(totals.values()), axis=tuple(totals))


@recorded
def tile(x: Array, repetitions: Sequence[int], /) -> Array:
    """Repeat the whole of `x` along each axis, matching `repetitions` to the last axes.

    Examples
    --------
    >>> xs.tile(xs.asarray([1, 2]), (2,))
    Array([1, 2, 1, 2], dtype=int64)
    """
    x, counts = _operands.as_array(x), as_shape(repetitions)
    counts = (1,) * (x.ndim - len(counts)) + counts
    x = reshape(x, (1,) * (len(counts) - x.ndim) + x.shape)
    if x.format != "dense":
        return delegate("tile", x, repetitions=counts)
    shape = tuple(count * extent for count, extent in zip(counts, x.shape, strict=True))
    check_fits(shape, x.dtype, x._device, "tile")
    return wrap(x._device._functions["tile"](x._data, counts), x._device)


@recorded
def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """Join arrays along an axis that they have. None flattens them first.

    Examples
    --------
    >>> xs.concat([xs.asarray([1, 2]), xs.asarray([3])])
    Array([1, 2, 3], dtype=int64)
    """
    given = _to_join(arrays, "concat")
    if type(axis) is int and axis == 0 and (buffers := _small_rows(given)):
        return wrap(given[0]._device._functions["concat"](buffers, axis=0), given[0]._device)
    if axis is None:
        given, axis = [reshape(x, -1) for x in given], 0
    first = given[0].shape
    axis = as_axis(axis, len(first))
    before, after, total = first[:axis], first[axis + 1 :], 0
    for x in given:
        shape = x.shape
        if len(shape) != len(first) or shape[:axis] != before or shape[axis + 1 :] != after:
            raise ValueError(f"the shapes {first} and {shape} may differ only along axis {axis}")
        total += shape[axis]
    return _join("concat", given, axis, (*before, total, *after))


@recorded
def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis.

    Examples
    --------
    >>> xs.stack([xs.asarray([1, 2]), xs.asarray([3, 4])], axis=1)
    Array([[1, 3],
           [2, 4]], dtype=int64)
    """
    given = _to_join(arrays, "stack")
    shape = given[0].shape
    axis = as_axis(axis, len(shape) + 1)
    for x in given:
        if x.shape != shape:
            raise ValueError(f"stack needs arrays of one shape, got {shape} and {x.shape}")
    return _join("stack", given, axis, (*shape[:axis], len(given), *shape[axis:]))


def _small_rows(arrays: list[Array]) -> list[Buffer]:
    """Return the buffers of small dense arrays that join along their first axis, or else none."""
    buffers, row, size = [], None, 0
    for x in arrays:
        if type(x) is not Array or not (shape := x._data.shape) or row not in (None, shape[1:]):
            return []
        row, size = shape[1:], size + x._data.size
        buffers.append(x._data)
    return buffers if size < LARGE else []


def _to_join(arrays: Sequence[Array], name: str) -> list[Array]:
    if len(arrays) == 0:
        raise ValueError(f"{name} needs at least one array")
    return _operands.promoted(*arrays)


def _join(name: str, arrays: list[Array], axis: int, shape: Shape) -> Array:
    if not all_dense(*arrays):
        return delegate(name, arrays, axis=axis)
    device = arrays[0]._device
    check_fits(shape, arrays[0].dtype, device)
    return wrap(device._functions[name]([x._data for x in arrays], axis=axis), device)


@recorded
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Split `x` into views, one for each place along `axis`.

    Examples
    --------
    >>> xs.unstack(xs.asarray([[1, 2], [3, 4]]))
    (Array([1, 2], dtype=int64), Array([3, 4], dtype=int64))
    """
    x = _operands.as_array(x)
    axis = as_axis(axis, x.ndim)
    if x.format != "dense":
        return tuple(handler("unstack")(x, axis))
    return tuple(x[(*[slice(None)] * axis, place, ...)] for place in range(x.shape[axis]))
