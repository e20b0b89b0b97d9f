"""The launches that convolve over the pairs of a rulebook."""

from __future__ import annotations

import numpy as np

from array_api.backend import Pairs, implements
from xsparse.ops import convolution

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, bits, build_of
from .._runtime.plans import Tiling
from ._panels import Panel, Trial, half_panel, has_panels, plain_panel
from .channels import widen_halves
from .reductions import power_of_two

PAIRS_PER_BATCH = 8  # What a sub-group multiplies at once, however few are left.
_RUN, _XMX_RUN = 4, 16  # Adjacent input channels whose weights a lane reads together.
_XMX_COLUMNS = 32
_LEAST_SPAN, _MOST_SPAN = 16, 512


@implements(convolution.gather_multiply_add)
def gather_multiply_add(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
) -> Buffer:
    return convolve_activated(run, features, weights, bias, pairs, sites, 1.0)


@implements(convolution.convolve_activated)
def convolve_activated(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    (taps, depth, outputs), inputs = weights.shape, features.shape[1]
    groups = inputs // depth
    if has_panels(run, groups, outputs // groups, features.size, sites * outputs):
        panel = plain_panel("convolve", features, outputs // groups)
        return _convolve_panels(run, panel, features, weights, bias, pairs, sites, slope)
    out = run.empty((sites, outputs), features.dtype)
    if not sites:
        return out
    is_narrow = run.plan.name == "groups"
    tiling, slices = slice_taps(run, pairs, sites, _LEAST_SPAN if is_narrow else None)
    filters = weights, taps, depth, outputs, outputs // groups
    finish = bias, bias is not None, bits(slope, out.dtype), slope != 1
    given = features, inputs, *filters, *finish, pairs.sources, pairs.targets, slices
    if is_narrow:
        tasks = run.tile(tiling.tiles * outputs, cost=run.plan.min_tile_size)
        run(("convolve_narrow", build_of(out)), tasks, *given, tiling.span, sites, outputs, out)
    else:
        run(("convolve", build_of(out)), tiling, *given, out)
    return out


@implements(convolution.convolve_halves)
def convolve_halves(
    run: Launcher,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    groups = features.shape[1] // weights.shape[1]
    group_outputs = weights.shape[2] // groups
    if not has_panels(run, groups, group_outputs, features.size, sites * weights.shape[2]):
        widened = widen_halves(run, features), widen_halves(run, weights)
        return convolve_activated(run, *widened, bias, pairs, sites, slope)
    panel = half_panel(run, "convolve", features, group_outputs, _XMX_COLUMNS, _is_right)
    return _convolve_panels(run, panel, features, weights, bias, pairs, sites, slope)


def _is_right(run: Launcher, panel: Panel, trial: Trial) -> bool:
    layer = trial.features, trial.weights, None, trial.pairs, len(trial.output), 1.0
    return np.array_equal(run.stream.download(_convolve_panels(run, panel, *layer)), trial.output)


def _convolve_panels(
    run: Launcher,
    panel: Panel,
    features: Buffer,
    weights: Buffer,
    bias: Buffer | None,
    pairs: Pairs[Buffer],
    sites: int,
    slope: float,
) -> Buffer:
    (taps, depth, outputs), inputs = weights.shape, features.shape[1]
    out = run.empty((sites, outputs), np.promote_types(features.dtype, np.float32))
    if not sites:
        return out
    groups = inputs // depth
    group_outputs = outputs // groups
    run_length = _XMX_RUN if "xmx" in panel.kernel[0] else _RUN
    runs, group_panels = -(-depth // run_length), -(-group_outputs // panel.columns)
    packed = run.empty((taps, groups, group_panels, runs, panel.columns, run_length), weights.dtype)
    packer, layout = ("pack_weights", f"u{weights.itemsize}"), packed.shape[:0:-1]
    run(
        packer,
        run.tile(packed.size, cost=8),
        weights,
        depth,
        outputs,
        group_outputs,
        *layout,
        packed,
    )

    tiling, slices = slice_taps(run, pairs, sites, panel_span(pairs.starts, sites))
    panels = groups * group_panels
    filters = packed, taps, depth, runs * run_length, outputs, group_outputs, panels, group_panels
    finish = bias, bias is not None, bits(slope, out.dtype), slope != 1
    rulebook = pairs.sources, pairs.targets, slices, tiling.span, sites
    tasks = run.plan.per_sub_group(tiling.tiles * panels, panel.width)
    run(panel.kernel, tasks, features, inputs, *filters, *finish, *rulebook, out)
    return out


def panel_span(starts: tuple[int, ...], sites: int) -> int:
    """Choose the fewest targets per sub-group that give an average tap a whole batch of pairs."""
    needed = PAIRS_PER_BATCH * sites * (len(starts) - 1) // max(starts[-1], 1)
    return min(max(power_of_two(needed), _LEAST_SPAN), _MOST_SPAN)


def slice_taps(
    run: Launcher, pairs: Pairs[Buffer], sites: int, span: int | None = None
) -> tuple[Tiling, Buffer]:
    """Cut the targets into tiles, and find where each tap's pairs cross the tiles' edges."""
    span, taps = span or run.plan.convolution_tile_size, len(pairs.starts) - 1
    tiling = Tiling(sites, span, -(-sites // span))
    slices = run.empty(((tiling.tiles + 1) * taps,), np.int64)
    edges, starts = run.tile(slices.size, cost=32), run.stream.table(pairs.starts)
    run("slice_taps", edges, pairs.targets, starts, taps, span, slices)
    return tiling, slices
