"""Conversions between coordinates and linear keys."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from array_api.backend import Segments, implements
from array_api.extend import DType
from xsparse.ops import keys

from .._instructions import LINE, STREAM_AHEAD, address, prefetch
from .._jit import Loop, Pointer, Scratch, Split, helper, intrinsic, ir
from .._jit.emit import Builder, Items, Value, hidden, lane_bits, splat
from .._memory import Buffer, check_fits, empty
from .ordering import merge_path

_LANES = 16


def divisors(values: Iterable[int]) -> Buffer:
    """Return each divisor with the multiplier and shift that `divide` uses in its place."""
    table = []
    for value in values:
        divisor = max(value, 1)
        shift = (divisor - 1).bit_length()
        table.append((divisor, 2 ** (63 + shift) // divisor + 1, shift))
    return np.array(table, np.uint64).view(np.int64)


@implements(keys.ravel)
def plain_ravel(_: Split, coordinates: Buffer, weights: tuple[int, ...]) -> Buffer:
    total: Buffer = np.array(weights, np.int64) @ coordinates
    return total


@implements(keys.unravel)
def plain_unravel(_: Split, keys: Buffer, shape: tuple[int, ...]) -> Buffer:
    out = empty((len(shape), keys.size), np.int64)
    for axis in reversed(range(len(shape))):
        quotient = keys // max(shape[axis], 1)
        np.subtract(keys, quotient * shape[axis], out=out[axis])
        keys = quotient
    return out


@implements(keys.join_keys)
def plain_join_keys(_: Split, rows: Segments[Buffer], width: int) -> Buffer:
    offsets, columns = rows
    bases = np.arange(offsets.size - 1, dtype=np.int64) * width
    joined: Buffer = bases.repeat(offsets[1:] - offsets[:-1]) + columns
    return joined


@implements(keys.split_keys)
def plain_split_keys(
    _: Split, keys: Buffer, count: int, width: int, dtype: DType
) -> Segments[Buffer]:
    check_fits((count + 1,), np.int64)
    offsets = keys.searchsorted(np.arange(count + 1, dtype=np.int64) * width)
    return Segments(offsets, (keys - keys // max(width, 1) * width).astype(dtype, copy=False))


@implements(keys.ravel, work=lambda coordinates, _: coordinates.size)
def ravel(split: Split, coordinates: Buffer, weights: tuple[int, ...]) -> Buffer:
    length = coordinates.shape[1]
    out = empty((length,), np.int64)
    scales = np.array(weights, np.int64)
    _ravel(length, split.step(32), coordinates, length, scales, len(weights), out)
    return out


@implements(keys.unravel, work=lambda flat, shape: 2 * flat.size * len(shape))
def unravel(split: Split, keys: Buffer, shape: tuple[int, ...]) -> Buffer:
    out = empty((len(shape), keys.size), np.int64)
    if shape:
        _unravel(keys.size, split.step(32), keys, keys.size, divisors(shape), len(shape), out)
    return out


@implements(keys.regrid, work=lambda flat, shape, _: 2 * flat.size * len(shape))
def regrid(split: Split, keys: Buffer, shape: tuple[int, ...], weights: tuple[int, ...]) -> Buffer:
    out, step = empty((keys.size,), np.int64), split.step(64)
    grid = divisors(shape or (1,)), np.array(weights or (0,), np.int64), len(shape)
    _regrid(keys.size, step, keys, *grid, Scratch(step), out)
    return out


@implements(keys.join_keys, work=lambda rows, _: 2 * rows.keys.size)
def join_keys(split: Split, rows: Segments[Buffer], width: int) -> Buffer:
    out = empty(rows.keys.shape, np.int64)
    runs = len(rows.offsets) - 1
    _join(len(out) + runs, split.step(8), rows.offsets, runs, rows.keys, width, out)
    return out


@implements(keys.split_keys, work=lambda flat, *_: 4 * flat.size)
def split_keys(
    split: Split, keys: Buffer, count: int, width: int, dtype: DType
) -> Segments[Buffer]:
    offsets, columns = empty((count + 1,), np.int64), empty(keys.shape, dtype)
    offsets[0] = 0
    _split(keys.size + count, split.step(8), keys, keys.size, divisors([width]), offsets, columns)
    return Segments(offsets, columns)


@helper
def divisor_at(table: Pointer, place: int) -> tuple[int, int, int]:
    """Read one row of `divisors`."""
    return table[place], table[place + 1], table[place + 2]


@intrinsic
def divide(builder: Builder, value: Value, multiplier: Value, shift: Value) -> Value:
    """Divide a non-negative int64 exactly, several times faster than the instruction does."""
    wide = ir.IntType(128)
    doubled = builder.zext(builder.add(value, value), wide)
    product = builder.mul(doubled, builder.zext(multiplier, wide))
    high = builder.trunc(builder.lshr(product, ir.Constant(wide, 64)), ir.IntType(64))
    # No vector unit has this product, and LLVM's imitation of one is slower than a plain loop.
    return builder.lshr(hidden(builder, high), shift)


@Loop
def _ravel(
    chunk: int,
    start: int,
    stop: int,
    coordinates: Pointer,
    length: int,
    weights: Pointer,
    axes: int,
    out: Pointer,
) -> None:
    for i in range(start, stop):
        out[i] = 0
    for axis in range(axes):
        weight = weights[axis]
        for i in range(start, stop):
            out[i] += coordinates[axis * length + i] * weight


@Loop
def _unravel(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    length: int,
    extents: Pointer,
    axes: int,
    out: Pointer,
) -> None:
    # The first axis holds what is left of each key, and ends as its coordinate.
    for i in range(start, stop):
        out[i] = keys[i]
    for axis in range(axes - 1, 0, -1):
        extent, multiplier, shift = divisor_at(extents, 3 * axis)
        for i in range(start, stop):
            key = out[i]
            quotient = divide(key, multiplier, shift)
            out[i], out[axis * length + i] = quotient, key - quotient * extent


@Loop
def _regrid(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    extents: Pointer,
    weights: Pointer,
    axes: int,
    rest: Pointer,
    out: Pointer,
) -> None:
    for i in range(start, stop):
        rest[i - start], out[i] = keys[i], 0
    for axis in range(axes - 1, 0, -1):
        extent, multiplier, shift = divisor_at(extents, 3 * axis)
        weight = weights[axis]
        for i in range(start, stop):
            key = rest[i - start]
            quotient = divide(key, multiplier, shift)
            rest[i - start] = quotient
            out[i] += (key - quotient * extent) * weight
    weight = weights[0]
    if weight:
        for i in range(start, stop):
            out[i] += rest[i - start] * weight


@Loop
def _join(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    runs: int,
    keys: Pointer,
    width: int,
    out: Pointer,
) -> None:
    first, start = merge_path(offsets, runs, start)
    last, stop = merge_path(offsets, runs, stop)
    for run in range(first, min(last + 1, runs)):
        end = min(offsets[run + 1], stop)
        for i in range(start, end):
            out[i] = run * width + keys[i]
        start = end


@intrinsic
def _take_columns(
    builder: Builder, keys: Items, place: Value, base: Value, width: Value, columns: Items
) -> Value:
    """Write a vector of keys less `base`, and count those that are then below `width`."""
    found = builder.sub(keys.load(builder, place, _LANES), splat(builder, base, _LANES))
    narrow = ir.VectorType(columns.element, _LANES)
    columns.store(builder, place, found if narrow == found.type else builder.trunc(found, narrow))
    is_inside = builder.icmp_signed("<", found, splat(builder, width, _LANES))
    return builder.ctpop(lane_bits(builder, is_inside))


@helper
def _key_path(keys: Pointer, count: int, extent: Pointer, steps: int) -> tuple[int, int]:
    """Do `merge_path` for the runs that linear keys fall in."""
    _, multiplier, shift = divisor_at(extent, 0)
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        if middle + divide(keys[middle], multiplier, shift) < steps:
            low = middle + 1
        else:
            high = middle
    return steps - low, low


@Loop
def _split(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    count: int,
    extent: Pointer,
    offsets: Pointer,
    columns: Pointer,
) -> None:
    width, multiplier, shift = divisor_at(extent, 0)
    first, start = _key_path(keys, count, extent, start)
    last, stop = _key_path(keys, count, extent, stop)
    for run in range(first, last):
        offsets[run + 1] = start
    # Every step claims to end its run, so no branch depends on the runs' lengths.
    i, run, base = start, first, last * width
    if stop - start > _LANES // 2 * (last - first):
        while run < last and i + _LANES <= stop:
            prefetch(address(keys, i) + STREAM_AHEAD)
            prefetch(address(keys, i) + STREAM_AHEAD + LINE)
            taken = _take_columns(keys, i, run * width, width, columns)
            offsets[run + 1] = i = i + taken
            run += taken < _LANES
    while i < stop and keys[i] < base:
        key = keys[i]
        run = divide(key, multiplier, shift)
        columns[i], offsets[run + 1] = key - run * width, i + 1
        i += 1
    for rest in range(i, stop):
        columns[rest] = keys[rest] - base
    for run in range(first, last):
        start = offsets[run + 1] = max(start, offsets[run + 1])
