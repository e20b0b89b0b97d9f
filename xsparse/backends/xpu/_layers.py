"""The launches for a network's other layers, and for gradients."""

from __future__ import annotations

import itertools

import numpy as np

from array_api.backend import Pairs

from ._convolution import ConvolutionPrimitives, slice_taps
from ._launch import bits, build_of
from ._stream import Buffer

_RUN = 128  # The rows that one work-item adds up.
_PARTIAL_SUMS = 2**22  # Blocks of pairs grow once their sums would be more numbers than this.


class LayerPrimitives(ConvolutionPrimitives):
    """The fused functions of `xs.nn`. Each is documented where it is composed."""

    def activate(self, rows: Buffer, gate: Buffer, slope: float) -> Buffer:
        run = self._launcher()
        out, kernel = run.empty(rows.shape, rows.dtype), ("activate", build_of(rows))
        run(kernel, run.tile(out.size), rows, gate, bits(slope, out.dtype), out)
        return out

    def scale_channels(
        self, rows: Buffer, other: Buffer | None, factors: Buffer, slope: float
    ) -> Buffer:
        run = self._launcher()
        out, kernel = run.empty(rows.shape, rows.dtype), ("scale_channels", build_of(rows))
        terms = rows, other, other is not None, factors, rows.shape[1]
        run(kernel, run.tile(out.size, cost=2), *terms, bits(slope, out.dtype), out)
        return out

    def channel_sums(self, left: Buffer, right: Buffer, centres: Buffer) -> Buffer:
        run, (sites, width) = self._launcher(), left.shape
        sums = run.empty((max(-(-sites // _RUN), 1), 2 * width), left.dtype)
        kernel, tiling = ("channel_sums", build_of(left)), run.tile(sums.size // 2, cost=_RUN)
        run(kernel, tiling, left, right, centres, width, sites, _RUN, sums)
        while (runs := sums.shape[0]) > 1:
            sums = self._add_up(sums, [*range(0, runs, _RUN), runs])
        return sums.reshape(centres.shape)

    def convert_halves(self, values: Buffer) -> Buffer:
        run, widens = self._launcher(), values.dtype == np.float16
        out = run.empty(values.shape, np.float32 if widens else np.float16)
        run(
            "widen_halves" if widens else "round_to_halves", run.tile(out.size, cost=2), values, out
        )
        return out

    def weight_gradient(
        self, features: Buffer, upstream: Buffer, pairs: Pairs[Buffer], groups: int
    ) -> Buffer:
        run, inputs, outputs = self._launcher(), features.shape[1], upstream.shape[1]
        depth, total = inputs // groups, pairs.starts[-1]
        length = max(4 * run.plan.convolution_span, total * depth * outputs // _PARTIAL_SUMS)
        by_tap = [range(*bounds, length) for bounds in itertools.pairwise(pairs.starts)]
        edges = [*itertools.chain(*by_tap), total]
        sums = run.empty((len(edges) - 1, depth * outputs), features.dtype)
        if sums.size:
            slots = -(-depth // 4) * outputs if run.plan.name == "groups" else 1
            tiling = run.tile(slots, sums.shape[0], cost=run.plan.least_span)
            sides = features, inputs, upstream, outputs, depth, outputs // groups, *pairs[:2]
            run(("weight_gradient", build_of(sums)), tiling, *sides, run.stream.table(edges), sums)
        offsets = list(itertools.accumulate(map(len, by_tap), initial=0))
        return self._add_up(sums, offsets).reshape((len(by_tap), depth, outputs))

    def pool_pairs(
        self, features: Buffer, pairs: Pairs[Buffer], sites: int, is_max: bool
    ) -> tuple[Buffer, Buffer]:
        tally = self._launcher().empty((sites, features.shape[1]), np.int32)
        return self._pool(features, tally, pairs, sites, is_max, is_gradient=False), tally

    def unpool_pairs(
        self, upstream: Buffer, tally: Buffer, pairs: Pairs[Buffer], sites: int, is_max: bool
    ) -> Buffer:
        return self._pool(upstream, tally, pairs, sites, is_max, is_gradient=True)

    def _pool(
        self,
        rows: Buffer,
        tally: Buffer,
        pairs: Pairs[Buffer],
        sites: int,
        is_max: bool,
        is_gradient: bool,
    ) -> Buffer:
        run, width = self._launcher(), rows.shape[1]
        out = run.empty((sites, width), rows.dtype)
        if sites:
            tiling, slices = slice_taps(run, pairs, sites)
            rulebook = pairs.sources, pairs.targets, slices, len(pairs.starts) - 1
            kernel = "pool_pairs", build_of(rows)
            run(kernel, tiling, rows, width, *rulebook, is_max, is_gradient, tally, out)
        return out

    def _add_up(self, rows: Buffer, offsets: list[int]) -> Buffer:
        table = self._launcher().stream.table(offsets)
        return self.segment_reduce(rows, table, "sum", rows.dtype.type(0))
