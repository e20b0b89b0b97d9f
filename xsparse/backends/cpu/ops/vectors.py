"""Products of a few long rows.

BLAS would do the products as fast, but its threads spin between calls, and would take the cores
from the sparse product that comes next.
"""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import vectors

from .._jit import Loop, Pointer, Split, chunk_count, intrinsic, ir
from .._jit.emit import Builder, Items, Value, fold_lanes, integer, multiply_add, repeat
from .._memory import Buffer, empty

_LANES = 32  # Several registers' worth, to hide the latency of an addition.
_TERMS_PER_BYTE = 256  # Of a chunk's budget. Only a large basis makes the chunks narrower.
_BLOCK = 512  # Items of a result that stay in the first cache while the rows are added to them.


@implements(vectors.row_dots, work=lambda rows, vector: rows.size + 3 * vector.size)
def row_dots(split: Split, rows: Buffer, vector: Buffer) -> Buffer:
    count, real = len(rows) if rows.ndim == 2 else 1, vector.real.dtype
    parts, is_complex = vector.view(real), vector.dtype.kind == "c"
    step = split.step(max(8 * parts.itemsize, count // _TERMS_PER_BYTE), minimum=2)
    sums = np.empty((chunk_count(parts.size, step), count, 1 + is_complex), real)
    _dots(parts.size, step, rows.view(real), count, parts.size, parts, sums, is_complex=is_complex)
    with np.errstate(all="ignore"):
        return np.asarray(np.add.reduce(sums, 0, np.float64), real).view(vector.dtype)[:, 0]


@implements(vectors.add_rows, work=lambda rows, *_: rows.size + 3 * rows.shape[1])
def add_rows(split: Split, rows: Buffer, weights: Buffer, base: Buffer | None) -> Buffer:
    count, length = rows.shape
    out = empty((*weights.shape[:-1], length), rows.dtype)
    terms = rows, count, length, weights, weights.size // count
    step = split.step(max(8 * rows.itemsize, weights.size // _TERMS_PER_BYTE))
    _add_rows(length, step, *terms, out if base is None else base, base is not None, out)
    return out


@intrinsic
def _store_dot(
    builder: Builder,
    left: Items,
    i: Value,
    right: Items,
    j: Value,
    count: Value,
    out: Items,
    place: Value,
    is_complex: Value,
) -> None:
    """Write the inner product of `count` times `_LANES` floats, or its two parts, at `place`."""

    def shuffled(vector: Value, lanes: list[int]) -> Value:
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
        return builder.shuffle_vector(vector, vector, order)

    def add_vector(number: Value, sums: list[Value]) -> list[Value]:
        offset = builder.mul(number, integer(_LANES))
        a = left.load(builder, builder.add(i, offset), _LANES)
        b = right.load(builder, builder.add(j, offset), _LANES)
        factors = b, shuffled(b, [lane ^ 1 for lane in range(_LANES)])
        return [multiply_add(builder, a, *pair) for pair in zip(factors, sums, strict=False)]

    zeros = [ir.Constant(ir.VectorType(left.element, _LANES), None)] * (1 + is_complex.constant)
    totals = repeat(builder, integer(0), count, zeros, add_vector)
    if is_complex.constant:
        halves = (shuffled(totals[1], list(range(first, _LANES, 2))) for first in (0, 1))
        totals[1] = builder.fsub(*halves)
    for part, total in enumerate(totals):
        to = out.at(builder, builder.add(place, integer(part)))
        builder.store(fold_lanes(builder, total, builder.fadd), to)


@Loop
def _dots(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    count: int,
    length: int,
    vector: Pointer,
    sums: Pointer,
    is_complex: int,
) -> None:
    whole = (stop - start) // _LANES
    for row in range(count):
        first, place = row * length, (chunk * count + row) * (1 + is_complex)
        sums[place] = sums[place + is_complex] = 0
        if whole:
            _store_dot(rows, first + start, vector, start, whole, sums, place, is_complex)
        for i in range(start + whole * _LANES, stop):
            sums[place] += rows[first + i] * vector[i]
            if is_complex:
                sums[place + 1] += rows[first + i] * vector[i ^ 1] * (1 - 2 * (i & 1))


@Loop
def _add_rows(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    count: int,
    length: int,
    weights: Pointer,
    results: int,
    base: Pointer,
    has_base: int,
    out: Pointer,
) -> None:
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        for result in range(results):
            to, own = result * length + first, result * count
            for i in range(size if has_base else 0):
                out[to + i] = base[to + i]
            for i in range(0 if has_base else size):
                out[to + i] = 0
            for row in range(0, count - 3, 4):
                at, w = row * length + first, own + row
                a, b, c, d = weights[w], weights[w + 1], weights[w + 2], weights[w + 3]
                for i in range(size):
                    pair = a * rows[at + i] + b * rows[at + length + i]
                    other = c * rows[at + 2 * length + i] + d * rows[at + 3 * length + i]
                    out[to + i] += pair + other
            for row in range(count - count % 4, count):
                at, a = row * length + first, weights[own + row]
                for i in range(size):
                    out[to + i] += a * rows[at + i]
