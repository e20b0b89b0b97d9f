"""The launches that convert between coordinates and linear keys."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from array_api.extend import DType
from xsparse.ops import keys

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, divisor


@implements(keys.ravel)
def ravel(run: Launcher, coordinates: Buffer, weights: tuple[int, ...]) -> Buffer:
    keys = run.empty(coordinates.shape[1:], np.int64)
    if keys.size:
        table = run.stream.table(weights)
        run("ravel", run.tile(keys.size, cost=2), coordinates, table, len(weights), keys)
    return keys


@implements(keys.unravel)
def unravel(run: Launcher, keys: Buffer, shape: tuple[int, ...]) -> Buffer:
    return _unravel(run, keys, shape, None)


@implements(keys.regrid)
def regrid(run: Launcher, keys: Buffer, shape: tuple[int, ...], weights: tuple[int, ...]) -> Buffer:
    return _unravel(run, keys, shape, weights)


@implements(keys.join_keys)
def join_keys(run: Launcher, rows: Segments[Buffer], width: int) -> Buffer:
    offsets, columns = rows
    keys = run.empty(columns.shape, np.int64)
    run("join_keys", run.tile(keys.size), offsets, offsets.size - 1, columns, width, keys)
    return keys


@implements(keys.split_keys)
def split_keys(
    run: Launcher, keys: Buffer, count: int, width: int, dtype: DType
) -> Segments[Buffer]:
    offsets, columns = run.empty((count + 1,), np.int64), run.empty(keys.shape, dtype)
    if run.plan.lanes == 1 and keys.size:
        run("split_keys", run.tile(keys.size), keys, width, count, offsets, columns)
    else:
        run("run_starts", run.tile(count + 1, cost=8), keys, keys.size, width, offsets)
        run("key_columns", run.tile(keys.size), keys, width, columns)
    return Segments(offsets, columns)


def _unravel(
    run: Launcher, keys: Buffer, shape: tuple[int, ...], weights: tuple[int, ...] | None
) -> Buffer:
    out = run.empty((len(shape), keys.size) if weights is None else keys.shape, np.int64)
    if out.size:
        pairs = zip(shape, weights or (0,) * len(shape), strict=True)
        axes = run.stream.table([(*divisor(extent), weight) for extent, weight in pairs][::-1])
        run(
            "unravel", run.tile(keys.size, cost=4), keys, axes, len(shape), weights is not None, out
        )
    return out
