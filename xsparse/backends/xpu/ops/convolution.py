"""The launches that convolve over the pairs of a rulebook."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import convolution

from ....codegen.strided import View
from .._runtime.buffers import Buffer, address_of, derived_from, restrided, view
from .._runtime.launch import Launcher, bits, build_of
from .._runtime.plans import LaunchPlan, Tiling
from .._runtime.words import contiguous
from ._panels import Panel, Trial, choose_panel, has_panels
from .channels import widen_halves
from .reductions import power_of_two

PAIRS_PER_BATCH = 8  # What a sub-group multiplies at once, however few are left.
_RUN, _XMX_RUN = 4, 16  # Adjacent input channels whose weights a lane reads together.
_XMX_COLUMNS = 32
_MIN_TILE_SIZE, _MAX_TILE_SIZE = 16, 512
_MIN_TERMS_PER_SPLIT = 512  # In each of its columns.


@implements(convolution.gather_multiply_add)
def gather_multiply_add(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
) -> Buffer:
    return convolve(run, features, weights, False, bias, pairs, sites, 1.0)


@implements(convolution.convolve)
def convolve(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    outputs_first: bool,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    (taps, depth, outputs), inputs = _extents(weights, outputs_first), features.shape[1]
    groups = inputs // depth
    if has_panels(run, groups, outputs // groups, features.size, sites * outputs):
        # The XMX kernel reads whole runs, in words, and has up to four adjacent outputs in a lane.
        is_whole = not (depth % _XMX_RUN or outputs // groups % 4 or address_of(features) % 4)
        xmx_columns = _XMX_COLUMNS if is_whole else None
        panel = choose_panel(run, "convolve", features, outputs // groups, xmx_columns, _is_right)
        layer = features, weights, outputs_first, bias, pairs, sites, slope
        return _convolve_panels(run, panel, *layer)
    if outputs_first:
        weights = transposed(run, weights, axis=1)
    if features.itemsize == 2:
        features, weights = widen_halves(run, features), widen_halves(run, weights)
    out = run.empty((sites, outputs), features.dtype)
    if not sites:
        return out
    is_narrow = run.plan.name == "groups"
    tiling, slices = slice_taps(run, pairs, sites, _MIN_TILE_SIZE if is_narrow else None)
    filters = weights, taps, depth, outputs, outputs // groups
    finish = bias, bias is not None, bits(slope, out.dtype), slope != 1
    given = features, inputs, *filters, *finish, pairs.sources, pairs.targets, slices
    if is_narrow:
        tasks = run.tile(tiling.tiles * outputs, cost=run.plan.min_tile_size)
        run(("convolve_narrow", build_of(out)), tasks, *given, tiling.span, sites, outputs, out)
    else:
        run(("convolve", build_of(out)), tiling, *given, out)
    return out


def transposed(run: Launcher, weights: Buffer, axis: int) -> Buffer:
    """Copy contiguous weights so that the axes from `axis` on come before the others."""
    before, after = weights.shape[:axis], weights.shape[axis:]
    rows, columns = math.prod(before), math.prod(after)
    swapped = contiguous(run, restrided(weights, View((columns, rows), (1, columns))))
    return view(swapped, (*after, *before), weights.dtype)


def _extents(weights: Buffer, outputs_first: bool) -> tuple[int, ...]:
    """Return the taps, the inputs of a group and the outputs."""
    return (*weights.shape[1:], weights.shape[0]) if outputs_first else weights.shape


def _is_right(run: Launcher, panel: Panel, trial: Trial) -> bool:
    layer = trial.features, trial.weights, False, None, trial.pairs, len(trial.output), 1.0
    return np.array_equal(run.stream.download(_convolve_panels(run, panel, *layer)), trial.output)


def _convolve_panels(
    run: Launcher,
    panel: Panel,
    features: Buffer,
    weights: Buffer,
    outputs_first: bool,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    (taps, depth, outputs), inputs = _extents(weights, outputs_first), features.shape[1]
    out = run.empty((sites, outputs), np.promote_types(features.dtype, np.float32))
    if not sites:
        return out
    groups = inputs // depth
    group_outputs = outputs // groups
    run_length = _XMX_RUN if "xmx" in panel.kernel[0] else _RUN
    runs, group_panels = -(-depth // run_length), -(-group_outputs // panel.columns)
    packed = run.empty((taps, groups, group_panels, runs, panel.columns, run_length), weights.dtype)
    packer, layout = ("pack_weights", f"u{weights.itemsize}"), packed.shape[:0:-1]
    strides = (depth, 1, taps * depth) if outputs_first else (depth * outputs, outputs, 1)
    given = weights, *strides, depth, group_outputs
    run(packer, run.tile(packed.size, cost=8), *given, *layout, packed)

    tiling, slices = slice_taps(run, pairs, sites, panel_span(pairs.starts, sites))
    panels = groups * group_panels
    filters = packed, taps, depth, runs * run_length, outputs, group_outputs, panels, group_panels
    finish = bias, bias is not None, bits(slope, out.dtype), slope != 1
    rulebook = pairs.sources, pairs.targets, slices, tiling.span, sites
    splits = count_splits(run.plan, panel, tiling.tiles, panels, pairs.starts, depth)
    partial = run.empty((splits, *out.shape), out.dtype) if splits > 1 else out
    tasks = run.plan.per_sub_group(tiling.tiles * panels * splits, panel.width)
    run(panel.kernel, tasks, features, inputs, *filters, *finish, *rulebook, splits, partial, out)
    return out


def count_splits(
    plan: LaunchPlan, panel: Panel, tiles: int, panels: int, starts: tuple[int, ...], depth: int
) -> int:
    """Choose how many sub-groups share the taps of a panel, so that few sites still fill a GPU."""
    wanted = power_of_two(-(-plan.min_sub_groups // (tiles * panels)))
    worthwhile = starts[-1] * depth // (tiles * _MIN_TERMS_PER_SPLIT)
    most = max(min(plan.lanes // panel.width, len(starts) - 1, worthwhile), 1)
    return min(wanted, 1 << most.bit_length() - 1)


def panel_span(starts: tuple[int, ...], sites: int) -> int:
    """Choose the fewest targets per sub-group that give an average tap a whole batch of pairs."""
    needed = PAIRS_PER_BATCH * sites * (len(starts) - 1) // max(starts[-1], 1)
    return min(max(power_of_two(needed), _MIN_TILE_SIZE), _MAX_TILE_SIZE)


def slice_taps(
    run: Launcher, pairs: Pairs[Buffer], sites: int, span: int | None = None
) -> tuple[Tiling, Buffer]:
    """Cut the targets into tiles, and find where each tap's pairs cross the tiles' edges.

    Pairs never change, so the layers that share a rulebook share the answer.
    """
    span, taps = span or run.plan.convolution_tile_size, len(pairs.starts) - 1
    tiling = Tiling(sites, span, -(-sites // span))
    known, key = derived_from(pairs.targets), (pairs.starts, tiling)
    if (slices := known.get(key)) is None:
        slices = run.empty(((tiling.tiles + 1) * taps,), np.int64)
        edges, starts = run.tile(slices.size, cost=32), run.stream.table(pairs.starts)
        run("slice_taps", edges, pairs.targets, starts, taps, span, slices)
        known[key] = slices
    return tiling, slices
