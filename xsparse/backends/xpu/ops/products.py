"""The launches that multiply compressed rows by dense matrices, and chosen rows by each other."""

from __future__ import annotations

from array_api.backend import Segments, implements
from xsparse.ops import products

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, build_of
from .reductions import power_of_two, sum_rows


@implements(products.rows_times_dense, dtypes=FLOATS)
def rows_times_dense(
    run: Launcher, rows: Segments[Buffer], values: Buffer, dense: Buffer
) -> Buffer:
    return sum_rows(run, rows.offsets, dense, rows.keys, values)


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
