"""The orders in which libraries store the axes of a convolution's weight."""

from __future__ import annotations

from typing import Literal, TypeAlias

Layout: TypeAlias = Literal["xsparse", "paddle", "spconv1", "spconv2", "torch"]

# "k" stands for all of the kernel's axes.
ORDERS: dict[Layout, tuple[str, ...]] = {
    "xsparse": ("k", "in", "out"),
    "paddle": ("k", "in", "out"),
    "spconv1": ("k", "in", "out"),
    "spconv2": ("out", "k", "in"),
    "torch": ("out", "in", "k"),
}


def check_layout(layout: Layout) -> Layout:
    """Return the name of a layout, or raise."""
    if layout not in ORDERS:
        raise ValueError(f"layout is {layout!r}; expected one of {', '.join(map(repr, ORDERS))}")
    return layout


def axis_names(layout: Layout, rank: int, spreads: bool = False) -> list[str]:
    """Name each axis of a weight whose kernel has `rank` axes.

    `spreads` is for a transposed or inverse layer, whose channels PyTorch alone swaps.
    """
    kernel = [f"k{axis}" for axis in "DHW"[-rank:]]
    parts = ("in", "out", "k") if spreads and layout == "torch" else ORDERS[layout]
    return [name for part in parts for name in (kernel if part == "k" else [part])]


def permutation(source: Layout, target: Layout, rank: int) -> tuple[int, ...]:
    """Return the axes of a `source` weight in the order that `target` has them."""
    return tuple(map(axis_names(source, rank).index, axis_names(target, rank)))


def resemblance(shape: tuple[int, ...], spreads: bool = False, /, **extents: int) -> str:
    """Say in which layouts a weight has these extents on its named axes, or return nothing."""
    if len(shape) not in (4, 5):
        return ""
    fitting: dict[str, list[str]] = {}
    for layout in ORDERS:
        names = axis_names(layout, len(shape) - 2, spreads)
        if extents.items() <= dict(zip(names, shape, strict=True)).items():
            fitting.setdefault(", ".join(names), []).append(repr(layout))
    return " or ".join(f"({axes}), the layout {' and '.join(of)}" for axes, of in fitting.items())
