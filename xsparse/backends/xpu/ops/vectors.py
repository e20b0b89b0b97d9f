"""The launches of an iterative solver's vector arithmetic. None of them waits for the device."""

from __future__ import annotations

from array_api.backend import implements
from xsparse.ops import vectors

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, bits, build_of
from .reductions import power_of_two


@implements(vectors.combine, dtypes=FLOATS)
def combine(
    run: Launcher, x: Buffer, a: Buffer | float, y: Buffer | None, b: Buffer | float
) -> Buffer:
    def coefficient(value: Buffer | float) -> tuple[Buffer | None, int, int]:
        if isinstance(value, int | float):
            return None, False, bits(value, x.dtype)
        return value, True, 0

    out, terms = run.empty(x.shape, x.dtype), (*coefficient(a), *coefficient(b))
    run(("combine", build_of(x)), run.tile(x.size), x, y, y is not None, *terms, out)
    return out


@implements(vectors.quotient, dtypes=FLOATS)
def quotient(run: Launcher, top: Buffer, bottom: Buffer, factor: float) -> Buffer:
    out = run.empty(top.shape, top.dtype)
    run(("quotient", build_of(top)), run.tile(1), top, bottom, bits(factor, top.dtype), out)
    return out


@implements(vectors.row_dots, dtypes=FLOATS, when=lambda rows, _: rows.size)
def row_dots(run: Launcher, rows: Buffer, vector: Buffer) -> Buffer:
    count, kernel = rows.size // vector.size, ("row_dots", build_of(rows))
    tiling = run.tile(vector.size, count)
    sums = run.empty((count * tiling.tiles,), rows.dtype)
    run(kernel, tiling, rows, vector, True, sums)
    if tiling.tiles == 1:
        return sums
    out = run.empty((count,), rows.dtype)
    run(kernel, run.plan.whole(tiling.tiles)._replace(layers=count), sums, None, False, out)
    return out


@implements(vectors.add_rows, dtypes=FLOATS, when=lambda _, weights, __: weights.size)
def add_rows(run: Launcher, rows: Buffer, weights: Buffer, base: Buffer | None) -> Buffer:
    count, length = rows.shape
    out = run.empty((*weights.shape[:-1], length), rows.dtype)
    tiling = run.tile(length, weights.size // count, cost=min(power_of_two(count), 4))
    run(("add_rows", build_of(rows)), tiling, rows, count, weights, base, base is not None, out)
    return out
