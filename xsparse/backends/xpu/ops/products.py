"""The launches of SpMV, SpMM and SDDMM."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import products

from .._runtime.buffers import Buffer, view
from .._runtime.launch import FLOATS, Launcher, build_of
from .reductions import power_of_two, sum_rows, tally


@implements(products.spmm, dtypes=FLOATS)
def spmm(run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Buffer:
    return sum_rows(run, rows.offsets, dense, rows.keys, values)


@implements(
    products.spmm,
    dtypes=(np.int64, np.uint64, np.complex64, np.complex128),
    modes=["chunks"],
    needs_float64=True,
)
def serial_spmm(run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Buffer:
    runs, width = rows.offsets.size - 1, math.prod(dense.shape[1:])
    out, is_complex = run.empty((runs, *dense.shape[1:]), dense.dtype), dense.dtype.kind == "c"
    part = np.finfo(dense.dtype).dtype if is_complex else np.dtype(np.int64)
    values, dense, sums = (
        view(x, (x.nbytes // part.itemsize,), part) for x in (values, dense, out)
    )
    kernel = ("complex_products", build_of(sums), "f8") if is_complex else "integer_products"
    tiling = run.tile(rows.keys.size + 1, cost=power_of_two(width))
    run(kernel, tiling, *rows, runs, values, dense, width, sums)
    return out


@implements(
    products.spmm_scatter,
    dtypes=(np.int64, *FLOATS),
    when=lambda *given: given[-1] and products.is_scatter_quick(*given),
    modes=["chunks"],
    needs_float64=True,
)
def spmm_scatter(
    run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer, width: int
) -> Buffer:
    runs, count, is_float = dense.shape[0], math.prod(dense.shape[1:]), dense.dtype.kind == "f"
    kernel = ("tally_products", build_of(dense), "f8") if is_float else "tally_integer_products"
    out = run.empty((width, *dense.shape[1:]), dense.dtype)
    return tally(run, kernel, values.size + 1, out, *rows, runs, values, dense, count)


@implements(products.sddmm, dtypes=FLOATS)
def sddmm(
    run: Launcher, left: Buffer, right: Buffer, left_rows: Buffer, right_rows: Buffer
) -> Buffer:
    width = left.shape[1]
    out, cost = run.empty(left_rows.shape, left.dtype), power_of_two(width)
    # With about four terms each, the lanes of a pair spend more on reading than on halving.
    columns = min(max(cost // 4, min(cost, 16)), run.plan.lanes)
    tiling = run.tile(out.size, cost=cost)
    run(
        ("sddmm", build_of(left)),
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
