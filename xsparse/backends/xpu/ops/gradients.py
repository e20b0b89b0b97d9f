"""The launches that sum the gradient of a convolution's weights."""

from __future__ import annotations

import itertools

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import gradients

from .._runtime.buffers import Buffer, view
from .._runtime.launch import Launcher, build_of
from ._panels import Panel, Trial, choose_panel, has_panels
from .channels import widen_halves
from .convolution import transposed
from .reductions import add_up

_MAX_PARTIAL_SUMS = 2**22  # Blocks of pairs grow once their sums would be more numbers than this.
_MAX_BLOCK_PAIRS = 2**14  # Its batches are added one after another, so it must not have too many.
_BATCH_PAIRS = 64
_XMX_COLUMNS = 16
_TILE_CHANNELS = 16  # The input channels of a sub-group's tile.


@implements(gradients.weight_gradient)
def weight_gradient(
    run: Launcher,
    features: Buffer,
    upstream: Buffer,
    outputs_first: bool,
    pairs: Pairs[Buffer],
    groups: int,
) -> Buffer:
    width, panel = upstream.shape[1] // groups, None
    if has_panels(run, groups, width, features.size, upstream.size):
        panel = choose_panel(run, "weight_gradient", features, width, _XMX_COLUMNS, _is_right)
    elif features.itemsize == 2:
        features, upstream = widen_halves(run, features), widen_halves(run, upstream)
    by_tap = _sum_blocks(run, panel, features, upstream, pairs, groups)
    return transposed(run, by_tap, axis=2) if outputs_first else by_tap


def _is_right(run: Launcher, panel: Panel, trial: Trial) -> bool:
    sums = _sum_blocks(run, panel, trial.features, trial.upstream, trial.pairs, 1)
    return np.array_equal(run.stream.download(sums), trial.weight_gradient)


def _sum_blocks(
    run: Launcher,
    panel: Panel | None,
    features: Buffer,
    upstream: Buffer,
    pairs: Pairs[Buffer],
    groups: int,
) -> Buffer:
    inputs, outputs = features.shape[1], upstream.shape[1]
    depth, total = inputs // groups, pairs.starts[-1]
    length = max(4 * run.plan.convolution_tile_size, total * depth * outputs // _MAX_PARTIAL_SUMS)
    length = min(length, _MAX_BLOCK_PAIRS)
    if panel:
        length -= length % _BATCH_PAIRS
    by_tap = [range(*bounds, length) for bounds in itertools.pairwise(pairs.starts)]
    edges = [*itertools.chain(*by_tap), total]
    blocks = len(edges) - 1
    sums = run.empty((blocks, depth * outputs), np.promote_types(features.dtype, np.float32))
    sides = features, inputs, upstream, outputs, depth, outputs // groups
    if blocks and panel:
        slabs, group_panels = -(-depth // _TILE_CHANNELS), -(-outputs // groups // panel.columns)
        tasks = run.plan.per_sub_group(blocks * groups * group_panels * slabs, panel.width)
        cuts = slabs, group_panels, groups
        run(panel.kernel, tasks, *sides, *cuts, *pairs[:2], run.stream.table(edges), sums)
    elif blocks:
        is_narrow = run.plan.name == "groups"
        kernel = "weight_gradient_narrow" if is_narrow else "weight_gradient", build_of(sums)
        slots = -(-depth // 4) * outputs if is_narrow else 1
        tiling = run.tile(slots, blocks, cost=run.plan.min_tile_size)
        run(kernel, tiling, *sides, *pairs[:2], run.stream.table(edges), sums)
    offsets = list(itertools.accumulate(map(len, by_tap), initial=0))
    return view(add_up(run, sums, offsets), (len(by_tap), depth, outputs), sums.dtype)
