"""The launches that activate, normalise and convert, treating every site alike."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import channels

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, bits, build_of
from .reductions import add_up

_RUN = 128  # The rows that one work-item adds up.


@implements(channels.activate)
def activate(run: Launcher, rows: Buffer, gate: Buffer, slope: float) -> Buffer:
    out, kernel = run.empty(rows.shape, rows.dtype), ("activate", build_of(rows))
    run(kernel, run.tile(out.size), rows, gate, bits(slope, out.dtype), out)
    return out


@implements(channels.channel_sums)
def channel_sums(run: Launcher, left: Buffer, right: Buffer, centres: Buffer) -> Buffer:
    sites, width = left.shape
    sums = run.empty((max(-(-sites // _RUN), 1), 2 * width), left.dtype)
    kernel, tiling = ("channel_sums", build_of(left)), run.tile(sums.size // 2, cost=_RUN)
    run(kernel, tiling, left, right, centres, width, sites, _RUN, sums)
    return (add_up(run, sums, [0, sums.shape[0]]) if sites > _RUN else sums).reshape(centres.shape)


@implements(channels.scale_channels)
def scale_channels(
    run: Launcher, rows: Buffer, other: Buffer | None, factors: Buffer, slope: float
) -> Buffer:
    out, kernel = run.empty(rows.shape, rows.dtype), ("scale_channels", build_of(rows))
    terms = rows, other, other is not None, factors, rows.shape[1]
    run(kernel, run.tile(out.size, cost=2), *terms, bits(slope, out.dtype), out)
    return out


@implements(channels.convert_halves)
def convert_halves(run: Launcher, values: Buffer) -> Buffer:
    widens = values.dtype == np.float16
    out = run.empty(values.shape, np.float32 if widens else np.float16)
    run("widen_halves" if widens else "round_to_halves", run.tile(out.size, cost=2), values, out)
    return out


@implements(channels.widen_bfloats)
def widen_bfloats(run: Launcher, bits: Buffer) -> Buffer:
    out = run.empty(bits.shape, np.float32)
    run("widen_bfloats", run.tile(out.size), bits, out)
    return out


def widen_halves(run: Launcher, values: Buffer) -> Buffer:
    return (widen_bfloats if values.dtype == np.uint16 else convert_halves)(run, values)
