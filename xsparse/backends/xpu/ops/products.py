"""The launches of SpMV, SpMM and SDDMM."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import products

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, build_of
from .reductions import as_summed, power_of_two, sum_runs, tally

MULTIPLIED = np.int64, np.uint64, *FLOATS, np.complex64, np.complex128


@implements(products.spmm, dtypes=MULTIPLIED)
def spmm(run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Buffer:
    kernel = "complex_spmm" if dense.dtype.kind == "c" else "spmm"
    return sum_runs(run, kernel, rows.offsets, values.size, dense, rows.keys, as_summed(values))


@implements(
    products.spmm_transposed,
    dtypes=FLOATS,
    when=lambda _, __, order, ___: order.dtype == np.int32,
    modes=["groups"],
)
def spmm_transposed(
    run: Launcher, columns: Segments[Buffer], values: Buffer, order: Buffer, dense: Buffer
) -> Buffer:
    given = dense, columns.keys, values, order
    return sum_runs(run, "spmm_transposed", columns.offsets, order.size, *given)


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
    is_float, count = dense.dtype.kind == "f", math.prod(dense.shape[1:])
    kernel = ("spmm_scatter", build_of(dense), "f8") if is_float else "spmm_scatter_integers"
    out = run.empty((width, *dense.shape[1:]), dense.dtype)
    return tally(run, kernel, values.size + 1, out, *rows, dense.shape[0], values, dense, count)


@implements(products.sddmm, dtypes=FLOATS)
def sddmm(
    run: Launcher, left: Buffer, right: Buffer, left_rows: Buffer, right_rows: Buffer
) -> Buffer:
    heads, width = math.prod(left.shape[1:-1]), left.shape[-1]
    out, cost = run.empty((left_rows.size, *left.shape[1:-1]), left.dtype), power_of_two(width)
    # With about four terms each, the lanes of a pair spend more on reading than on halving.
    columns = min(max(cost // 4, min(cost, 16)), run.plan.lanes)
    given = left, right, heads, width, left_rows, right_rows, columns, out
    run(("sddmm", build_of(left)), run.tile(out.size, cost=cost), *given)
    return out
