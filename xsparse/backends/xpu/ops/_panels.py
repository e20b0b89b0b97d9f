"""Which of the GPU's convolution kernels suits a layer. They differ in the panel of a sub-group."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from array_api.backend import Pairs

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, build_of
from .._runtime.plans import SUB_GROUP_WIDTH

_MIN_GROUP_OUTPUTS = 8  # Groups with fewer outputs than this would leave most of a sub-group idle.
_xmx_verdicts = WeakKeyDictionary[Launcher, dict["Panel", bool]]()


class Panel(NamedTuple):
    """A kernel, the output columns of one of its sub-groups, and the lanes that hold them."""

    kernel: tuple[str, ...]
    columns: int
    width: int = SUB_GROUP_WIDTH


def has_panels(run: Launcher, groups: int, group_outputs: int, *sizes: int) -> bool:
    """Tell whether a layer runs on sub-groups, which index arrays of these `sizes` in 32 bits."""
    is_wide = groups == 1 or group_outputs >= _MIN_GROUP_OUTPUTS
    return run.plan.name == "groups" and is_wide and max(sizes) < 2**31


class Trial(NamedTuple):
    """A small layer whose sums are exact, and whose sites and outputs fill no tile evenly."""

    features: Buffer
    weights: Buffer
    upstream: Buffer
    pairs: Pairs[Buffer]
    output: np.ndarray
    weight_gradient: np.ndarray


def choose_panel(
    run: Launcher,
    name: str,
    rows: Buffer,
    group_outputs: int,
    xmx_columns: int | None,
    is_right: Callable[[Launcher, Panel, Trial], bool],
) -> Panel:
    """For halves, choose the XMX kernel if the device has one that `is_right`, asked once.

    `xmx_columns` is None if that kernel cannot take the layer.
    """
    if xmx_columns and rows.itemsize == 2 and (width := run.plan.xmx_width):
        panel = Panel((f"{name}_xmx{width}", build_of(rows)), xmx_columns, width)
        verdicts = _xmx_verdicts.setdefault(run, {})
        if panel not in verdicts:
            try:
                fault = "" if is_right(run, panel, _trial(run, rows)) else "it gave a wrong answer"
            except RuntimeError as error:
                fault = str(error.__cause__ or error)
            verdicts[panel] = not fault
            if fault:
                warnings.warn(
                    f"{run.stream.device.name} will run {name} without its XMX units: {fault}. "
                    "Update the driver, or set XSPARSE_XPU_XMX=0 to skip this check",
                    RuntimeWarning,
                    stacklevel=2,
                )
        if verdicts[panel]:
            return panel
    # The wide panel, unless it would add padding or its sums would not fit in registers.
    is_wide = -(-group_outputs // SUB_GROUP_WIDTH) % 2 == 0 and rows.itemsize < 8
    columns = SUB_GROUP_WIDTH << is_wide
    return Panel((name, str(columns), build_of(rows)), columns)


def _trial(run: Launcher, like: Buffer) -> Trial:
    sites, inputs, outputs = 21, 48, 44
    rng = np.random.default_rng(0)
    x, w, y = (
        rng.integers(-8, 9, shape) / 4
        for shape in ((sites, inputs), (1, inputs, outputs), (sites, outputs))
    )
    features, weights, upstream = (run.stream.upload(_halves(each, like)) for each in (x, w, y))
    each_site = run.stream.table(range(sites), np.int32)
    pairs = Pairs(each_site, each_site, (0, sites))
    return Trial(features, weights, upstream, pairs, x @ w[0], (x.T @ y)[None])


def _halves(values: np.ndarray, like: Buffer) -> np.ndarray:
    if like.dtype == np.float16:
        return values.astype(np.float16)
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
