"""Checking a layer's input and its kernel's geometry."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from array_api import Array
from array_api.backend import Window

from ..sparse import CooArray

PerAxis: TypeAlias = int | Sequence[int]
Offsets: TypeAlias = tuple[tuple[int, ...], ...]

RANKS = 1, 2, 3, 4

# Sites are numbered in 32 bits. The limit on taps (a 32 x 32 x 32 kernel) turns a slip such as
# kernel_size=1001 into an error instead of an hour's search.
_MAX_INT32 = 2**31 - 1
_MAX_TAPS = 2**15


class Geometry(NamedTuple):
    """All that decides a layer's pairs, apart from its sites.

    A tap joins the output at ``o`` to the input at ``o * stride + offset``. A transposed layer
    swaps the two. The offsets fill the window's box, unless they are listed.
    """

    window: Window
    kind: Literal["ordinary", "submanifold", "transposed"] = "ordinary"
    output_padding: tuple[int, ...] = ()
    offsets: Offsets = ()

    @property
    def is_pointwise(self) -> bool:
        """Whether it joins each site to itself alone, in the same grid."""
        size, stride, padding, _ = self.window
        return {*size, *stride} == {1} and not any((*padding, *self.output_padding, *self.offsets))

    def tap_offsets(self) -> Offsets:
        """Return the offset of each tap."""
        size, _, padding, dilation = self.window
        axes = zip(size, padding, dilation, strict=True)
        steps = (range(-pad, taps * gap - pad, gap) for taps, pad, gap in axes)
        return self.offsets or tuple(itertools.product(*steps))

    def __str__(self) -> str:
        size, stride, padding, dilation = self.window
        name = "kernel" if self.kind == "ordinary" else f"{self.kind} kernel"
        if self.offsets:
            return f"{name} of {len(self.offsets)} offsets with stride {stride}"
        if self.kind == "submanifold":
            return f"{name} {size} with dilation {dilation}"
        return f"{name} {size} with stride {stride}, padding {padding} and dilation {dilation}"


def check_sites(x: Array, rank: int | None = None, name: str = "x") -> CooArray:
    """Return `x`, or raise unless it is a batch of sparse grids of `rank` axes, or of 1 to 4."""
    if rank is None:
        rank = x.ndim - 2 if isinstance(x, CooArray) and x.ndim - 2 in RANKS else 3
    axes = ", ".join("TDHW"[-rank:])
    expected = f"{name} must be COO of shape (N, {axes}, C) with sparse_dim {rank + 1}"
    if not isinstance(x, CooArray):
        given = f"a {x.format} array" if isinstance(x, Array) else type(x).__name__
        raise TypeError(f"{expected}, got {given}; see xs.nn.voxelize and xs.to_coo")
    if x.ndim != rank + 2 or x.sparse_dim != rank + 1:
        raise ValueError(f"{expected}, got shape {x.shape} with sparse_dim {x.sparse_dim}")
    if x.fill_value != 0:
        raise ValueError(f"{name} must have fill value 0, got {x.fill_value}")
    check_nnz(x.nnz)
    return x


def check_nnz(sites: int) -> None:
    """Raise if a layer's sites cannot be numbered."""
    if sites > _MAX_INT32:
        raise ValueError(f"a layer takes at most {_MAX_INT32} sites, got {sites}; split the batch")


def make_window(
    rank: int, size: PerAxis, stride: PerAxis = 1, padding: PerAxis = 0, dilation: PerAxis = 1
) -> Window:
    """Check a kernel's geometry and give it a value per axis."""
    window = Window(
        per_axis("kernel size", size, rank, least=1),
        per_axis("stride", stride, rank, least=1),
        per_axis("padding", padding, rank, least=0),
        per_axis("dilation", dilation, rank, least=1),
    )
    if math.prod(window.size) > _MAX_TAPS:
        raise ValueError(f"kernel size {window.size} has more than the limit of {_MAX_TAPS} taps")
    return window


def centred(window: Window) -> Geometry:
    """Return the geometry of a submanifold layer: odd, of stride one, and padded to its reach."""
    if any(size % 2 == 0 for size in window.size):
        raise ValueError(f"a submanifold kernel must be odd along each axis, got {window.size}")
    if set(window.stride) != {1}:
        raise ValueError(f"a submanifold layer has stride 1, got {window.stride}; use conv3d")
    reach = tuple(size // 2 * gap for size, gap in zip(window.size, window.dilation, strict=True))
    if any(window.padding) and window.padding != reach:
        raise ValueError(
            f"a submanifold kernel is centred, which is padding {reach}; got {window.padding}. "
            "Leave padding out"
        )
    return Geometry(window._replace(padding=reach), "submanifold")


def transposed(window: Window, output_padding: PerAxis) -> Geometry:
    """Return the geometry of a transposed layer."""
    extra = per_axis("output_padding", output_padding, len(window.size), least=0)
    limits = map(max, window.stride, window.dilation)
    if any(map(operator.ge, extra, limits)):
        raise ValueError(
            f"output_padding {extra} must be below the stride {window.stride} or the dilation "
            f"{window.dilation} along each axis"
        )
    return Geometry(window, "transposed", extra)


def listed(rank: int, offsets: Iterable[PerAxis], stride: PerAxis, is_transposed: bool) -> Geometry:
    """Return the geometry of a list of offsets. Its stride divides the grid, or multiplies it."""
    window = make_window(rank, 1, stride)
    checked = tuple(per_axis("an offset", each, rank, least=-_MAX_INT32) for each in offsets)
    if not 0 < len(checked) <= _MAX_TAPS:
        raise ValueError(f"a kernel has 1 to {_MAX_TAPS} offsets, got {len(checked)}")
    if is_transposed:
        return Geometry(window, "transposed", tuple(step - 1 for step in window.stride), checked)
    return Geometry(window, offsets=checked)


def output_grid(grid: tuple[int, ...], window: Window, is_empty: bool = False) -> tuple[int, ...]:
    """Return the (N, D, H, W) that a convolution makes of `grid`.

    An empty scan has no extent of its own, so any kernel fits it and leaves at least one voxel.
    """
    extents = []
    axes = zip("TDHW"[1 - len(grid) :], grid[1:], *window, strict=True)
    for name, extent, size, stride, padding, dilation in axes:
        padded, span = extent + 2 * padding, dilation * (size - 1) + 1
        padded = max(padded, span) if is_empty else padded
        if not span <= padded < 2**63:
            raise ValueError(
                f"along {name} the kernel spans {span}, which does not fit the padded extent "
                f"{padded}; change the padding, kernel size or dilation"
            )
        extents.append((padded - span) // stride + 1)
    return (grid[0], *extents)


def transposed_grid(grid: tuple[int, ...], geometry: Geometry, is_empty: bool) -> tuple[int, ...]:
    """Return the (N, D, H, W) that a transposed convolution makes of `grid`."""
    axes = zip(grid[1:], *geometry.window, geometry.output_padding, strict=True)
    extents = tuple(
        (extent - 1) * stride - 2 * padding + dilation * (size - 1) + 1 + extra
        for extent, size, stride, padding, dilation, extra in axes
    )
    if min(extents) < 1 and not is_empty:
        raise ValueError(f"a {geometry} turns the grid {grid[1:]} into {extents}; use less padding")
    return (grid[0], *(max(extent, 1) for extent in extents))


def reached_grid(grid: tuple[int, ...], geometry: Geometry, is_empty: bool) -> tuple[int, ...]:
    """Return the grid that an ordinary or a transposed layer makes of `grid`."""
    if geometry.kind == "transposed":
        return transposed_grid(grid, geometry, is_empty)
    return output_grid(grid, geometry.window, is_empty)


def per_axis(name: str, value: PerAxis, rank: int, least: int) -> tuple[int, ...]:
    """Check one integer or `rank` of them, and return `rank`."""
    try:
        values = tuple(map(operator.index, value if np.iterable(value) else (value,) * rank))
    except TypeError:
        raise TypeError(f"{name} must be an integer or {rank} integers, got {value!r}") from None
    if len(values) != rank or not all(least <= each <= _MAX_INT32 for each in values):
        raise ValueError(
            f"{name} must be one integer or {rank}, each from {least} to {_MAX_INT32}, "
            f"got {value!r}"
        )
    return values
