"""Activation, normalisation and float16 conversion: loops that treat every site alike.

Rows are too narrow to vectorise one at a time. So the numbers for each channel are repeated into a
period of several rows, and the loops walk the rows flat, a period at a time.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from array_api.backend import implements
from xsparse.ops import channels

from .._jit import Loop, Pointer, Split, chunk_count, helper, intrinsic, ir, target
from .._jit.emit import Builder, Items, Value
from .._memory import Buffer, empty

_PERIOD = 256


@implements(channels.activate)
def plain_activate(_: Split, rows: Buffer, gate: Buffer, slope: float) -> Buffer:
    with np.errstate(all="ignore"):
        return np.where(gate <= 0, rows * slope if slope else 0, rows)


@implements(channels.widen_bfloats)
def plain_widen_bfloats(_: Split, bits: Buffer) -> Buffer:
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


@implements(channels.activate, work=lambda rows, *_: 2 * rows.size)
def activate(split: Split, rows: Buffer, gate: Buffer, slope: float) -> Buffer:
    out = empty(rows.shape, rows.dtype)
    _activate(rows.size, split.step(2 * rows.itemsize), rows, gate, boxed(slope, rows), out)
    return out


@implements(channels.channel_sums, work=lambda rows, *_: 4 * rows.size)
def channel_sums(
    split: Split,
    left: Buffer,
    right: Buffer,
    left_centre: Buffer | None,
    right_centre: Buffer | None,
) -> tuple[Buffer, Buffer]:
    repeated, period, step = _periodic(split, left, (left_centre, 0), (right_centre, 0))
    sums = empty((chunk_count(left.size, step), 2, period), left.dtype)
    _sum(left.size, step, left, right, repeated, period, sums)
    with np.errstate(all="ignore"):
        totals = sums.sum(axis=0, dtype=np.float64).reshape(2, -1, left.shape[1]).sum(axis=1)
        return totals[0].astype(left.dtype), totals[1].astype(left.dtype)


@implements(channels.scale_channels, work=lambda rows, *_: 4 * rows.size)
def scale_channels(
    split: Split,
    rows: Buffer,
    centre: Buffer | None,
    gain: Buffer | None,
    shift: Buffer | None,
    slope: float,
    other: Buffer | None = None,
    other_gain: Buffer | None = None,
) -> Buffer:
    factors = (centre, 0), (gain, 1), (shift, 0), (other_gain, 0)
    repeated, period, step = _periodic(split, rows, *factors)
    out, second = empty(rows.shape, rows.dtype), rows if other is None else other
    arguments = rows, second, other is not None, repeated, period, boxed(slope, rows), out
    _scale(rows.size, step, *arguments)
    return out


@implements(
    channels.convert_halves,
    # Without the instruction, LLVM calls a library that we do not link.
    when=lambda _: target.has("f16c") or target.TRIPLE.startswith(("aarch64", "arm64")),
    work=lambda values: 2 * values.size,
)
def convert_halves(split: Split, values: Buffer) -> Buffer:
    widens = values.dtype == np.float16
    out = empty(values.shape, np.float32 if widens else np.float16)
    halves, singles = (values, out) if widens else (out, values)
    _convert(values.size, split.step(8), halves.view(np.uint16), singles, widens)
    return out


@implements(channels.widen_bfloats, work=lambda bits: 2 * bits.size)
def widen_bfloats(split: Split, bits: Buffer) -> Buffer:
    out = empty(bits.shape, np.float32)
    _shift(bits.size, split.step(8), bits, out.view(np.uint32))
    return out


def boxed(number: float, like: Buffer) -> Buffer:
    """Hold a float in an array, which is how a loop can take one."""
    with np.errstate(all="ignore"):
        return np.array([number], like.dtype)


def _periodic(
    split: Split, rows: Buffer, *factors: tuple[Buffer | None, int]
) -> tuple[Buffer, int, int]:
    """Repeat each factor, or else its default. Also return the period, and a chunk of periods."""
    width = rows.shape[1]
    repeated = np.empty((len(factors), chunk_count(_PERIOD, width), width), rows.dtype)
    for place, (given, default) in enumerate(factors):
        repeated[place] = default if given is None else given
    period = repeated[0].size
    return repeated, period, period * split.step(period * repeated.itemsize)


@helper
def activated(value: Any, gate: Any, slope: Any) -> Any:
    """Multiply `value` by `slope` unless `gate` is positive or NaN. Zero clears even NaN."""
    scaled = value * slope if slope != 0 else slope
    return scaled if gate <= 0 else value


@Loop
def _activate(
    chunk: int, start: int, stop: int, rows: Pointer, gate: Pointer, slopes: Pointer, out: Pointer
) -> None:
    slope = slopes[0]
    for i in range(start, stop):
        out[i] = activated(rows[i], gate[i], slope)


@Loop
def _sum(
    chunk: int,
    start: int,
    stop: int,
    left: Pointer,
    right: Pointer,
    centres: Pointer,
    period: int,
    sums: Pointer,
) -> None:
    own = 2 * chunk * period
    for i in range(2 * period):
        sums[own + i] = 0
    for first in range(start, stop, period):
        for i in range(min(period, stop - first)):
            term = left[first + i] - centres[i]
            sums[own + i] += term
            sums[own + period + i] += term * (right[first + i] - centres[period + i])


@Loop
def _scale(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    other: Pointer,
    has_other: int,
    factors: Pointer,
    period: int,
    slopes: Pointer,
    out: Pointer,
) -> None:
    slope = slopes[0]
    for first in range(start, stop, period):
        count = min(period, stop - first)
        for i in range(count):
            centred = rows[first + i] - factors[i]
            out[first + i] = centred * factors[period + i] + factors[2 * period + i]
        for i in range(count if has_other else 0):
            out[first + i] += other[first + i] * factors[3 * period + i]
        for i in range(first, first + count if slope != 1 else first):
            out[i] = activated(out[i], out[i], slope)


@intrinsic
def _widen(builder: Builder, halves: Items, singles: Items, place: Value) -> None:
    half = builder.load(halves.at(builder, place, ir.HalfType()))
    builder.store(builder.fpext(half, singles.element), singles.at(builder, place))


@intrinsic
def _round(builder: Builder, halves: Items, singles: Items, place: Value) -> None:
    half = builder.fptrunc(builder.load(singles.at(builder, place)), ir.HalfType())
    builder.store(half, halves.at(builder, place, ir.HalfType()))


@Loop
def _convert(
    chunk: int, start: int, stop: int, halves: Pointer, singles: Pointer, widens: int
) -> None:
    if widens:
        for i in range(start, stop):
            _widen(halves, singles, i)
    else:
        for i in range(start, stop):
            _round(halves, singles, i)


@Loop
def _shift(chunk: int, start: int, stop: int, bits: Pointer, out: Pointer) -> None:
    for i in range(start, stop):
        out[i] = bits[i] << 16
