"""The launches that count up, and measure and number segments."""

from __future__ import annotations

import numpy as np

from array_api import Device
from array_api.backend import implements
from xsparse.ops import segments

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher


@implements(segments.numbers_below)
def numbers_below(run: Launcher, device: Device, size: int) -> Buffer:
    out = run.empty((size,), np.int64)
    run("count_up", run.tile(size), out)
    return out


@implements(segments.lengths)
def lengths(run: Launcher, offsets: Buffer) -> Buffer:
    out = run.empty((offsets.size - 1,), offsets.dtype)
    run("lengths", run.tile(out.size), offsets, out)
    return out


@implements(segments.segment_numbers)
def segment_numbers(run: Launcher, offsets: Buffer) -> Buffer:
    out = run.empty((run.last(offsets),), np.int64)
    run(("expand", "u8"), run.tile(out.size), None, 1, offsets, offsets.size - 1, out)
    return out


@implements(segments.ranges)
def ranges(run: Launcher, starts: Buffer, counts: Buffer, step: int = 1) -> tuple[Buffer, Buffer]:
    offsets = run.running_totals(counts, run.empty((counts.size + 1,), np.int64))
    out = run.empty((run.last(offsets),), np.int64)
    run("ranges", run.tile(out.size), offsets, counts.size, starts, step, out)
    return out, offsets
