"""The launches that count up, and measure and number segments."""

from __future__ import annotations

import numpy as np

from ._layers import LayerPrimitives
from ._selection import running_totals
from ._stream import Buffer


class SegmentPrimitives(LayerPrimitives):
    """The fused functions on offsets. Each is documented where it is composed."""

    def numbers_below(self, device: object, size: int) -> Buffer:
        run = self._launcher()
        out = run.empty((size,), np.int64)
        run("count_up", run.tile(size), out)
        return out

    def lengths(self, offsets: Buffer) -> Buffer:
        run = self._launcher()
        out = run.empty((offsets.size - 1,), offsets.dtype)
        run("lengths", run.tile(out.size), offsets, out)
        return out

    def segment_numbers(self, offsets: Buffer) -> Buffer:
        run = self._launcher()
        out = run.empty((run.last(offsets),), np.int64)
        run(("expand", "u8"), run.tile(out.size), None, 1, offsets, offsets.size - 1, out)
        return out

    def ranges(self, starts: Buffer, counts: Buffer, step: int = 1) -> tuple[Buffer, Buffer]:
        run = self._launcher()
        offsets = running_totals(run, counts, run.empty((counts.size + 1,), np.int64))
        out = run.empty((run.last(offsets),), np.int64)
        run("ranges", run.tile(out.size), offsets, counts.size, starts, step, out)
        return out, offsets
