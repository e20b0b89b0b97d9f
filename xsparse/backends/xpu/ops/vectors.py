"""The launches of products of a few long rows. None of them waits for the device."""

from __future__ import annotations

from array_api.backend import implements
from xsparse.ops import vectors

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, build_of
from .reductions import power_of_two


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
