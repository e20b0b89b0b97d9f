"""The launches that multiply compressed rows by dense matrices, and chosen rows by each other."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import products

from .._runtime.buffers import Buffer, view
from .._runtime.launch import FLOATS, Launcher, bits, build_of
from .._runtime.plans import Tiling
from .reductions import power_of_two, sum_rows, tally

_MOST_COUNTS = 256
_NAN = {build: bits(np.nan, np.dtype(build)) for build in ("f4", "f8")}


@implements(products.rows_times_dense, dtypes=FLOATS)
def rows_times_dense(
    run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer
) -> Buffer:
    return sum_rows(run, rows.offsets, dense, rows.keys, values)


@implements(products.rows_times_dense, dtypes=(np.int64, np.uint64, np.complex64, np.complex128))
def serial_rows_times_dense(
    run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer
) -> Buffer:
    if run.plan.lanes > 1 or not run.stream.has_float64:
        return NotImplemented  # type: ignore[no-any-return]
    runs, width = rows.offsets.size - 1, dense.shape[1]
    out, is_complex = run.empty((runs, width), dense.dtype), dense.dtype.kind == "c"
    part = np.finfo(dense.dtype).dtype if is_complex else np.dtype(np.int64)
    values, dense, sums = (
        view(x, (x.nbytes // part.itemsize,), part) for x in (values, dense, out)
    )
    kernel = ("complex_products", build_of(sums), "f8") if is_complex else "integer_products"
    tiling = run.tile(rows.keys.size + 1, cost=power_of_two(width))
    run(kernel, tiling, *rows, runs, values, dense, width, sums)
    return out


@implements(products.matrix_times_vector, dtypes=FLOATS)
def matrix_times_vector(
    run: Launcher, rows: Segments[Buffer], values: Buffer, vector: Buffer
) -> Buffer:
    out, build = sum_rows(run, rows.offsets, vector, rows.keys, values), build_of(vector)
    counting, length, counts, parts = run.tile(vector.size), vector.size, None, 0
    if counting.tiles > 1:
        # Every tile of rows adds the counts up, so there are few.
        span = max(counting.span, power_of_two(length // _MOST_COUNTS))
        length, parts = 0, -(-length // span)
        counts = run.empty((parts,), np.int64)
        run(("count_special", build), Tiling(vector.size, span, parts), vector, counts)
    given = *rows, vector, length, counts, parts, _NAN[build], out
    run(("spoil_rows", build), run.tile(out.size), *given)
    return out


@implements(products.columns_times_dense, dtypes=(np.int64, *FLOATS), when=lambda *given: given[-1])
def columns_times_dense(
    run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer, width: int
) -> Buffer:
    if run.plan.lanes > 1 or not run.stream.has_float64:
        return NotImplemented  # type: ignore[no-any-return]
    (runs, count), is_float = dense.shape, dense.dtype.kind == "f"
    kernel = ("tally_products", build_of(dense), "f8") if is_float else "tally_integer_products"
    out = run.empty((width, count), dense.dtype)
    return tally(run, kernel, values.size + 1, out, *rows, runs, values, dense, count)


@implements(products.paired_dots, dtypes=FLOATS)
def paired_dots(
    run: Launcher, left: Buffer, right: Buffer, left_rows: Buffer, right_rows: Buffer
) -> Buffer:
    width = left.shape[1]
    out, cost = run.empty(left_rows.shape, left.dtype), power_of_two(width)
    # With about four terms each, the lanes of a pair spend more on reading than on halving.
    columns = min(max(cost // 4, min(cost, 16)), run.plan.lanes)
    tiling = run.tile(out.size, cost=cost)
    run(
        ("paired_dots", build_of(left)),
        tiling,
        left,
        right,
        width,
        left_rows,
        right_rows,
        columns,
        out,
    )
    return out
