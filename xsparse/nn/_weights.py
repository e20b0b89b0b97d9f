"""The layouts in which libraries store a convolution's weight."""

from __future__ import annotations

import logging
from typing import Literal, TypeAlias

import array_api as xp
from array_api import Array
from array_api.extend import as_array, recorded

from ._geometry import Geometry, PerAxis, make_window

WeightLayout: TypeAlias = Literal["xsparse", "paddle", "spconv1", "spconv2", "torch"]

# "k" stands for all of the kernel's axes.
ORDERS: dict[WeightLayout, tuple[str, ...]] = {
    "xsparse": ("k", "in", "out"),
    "paddle": ("k", "in", "out"),
    "spconv1": ("k", "in", "out"),
    "spconv2": ("out", "k", "in"),
    "torch": ("out", "in", "k"),
}
_TWO_ORDERS = (
    "spconv 2 keeps a kernel of 1 as (in, out) in a layer with no stride, padding or groups, and "
    "as (out, in) in any other, under the same shape"
)
_SAY_WHICH = (
    "Pass the layer's stride=, padding= or groups= (stride=1 for a plain or submanifold one), or "
    "use xsparse.torch.convert_state_dict, which knows the layers"
)


@recorded
def convert_weight(
    weight: Array,
    source: WeightLayout,
    target: WeightLayout = "xsparse",
    *,
    stride: PerAxis | None = None,
    padding: PerAxis | None = None,
    groups: int | None = None,
) -> Array:
    """Give a 2-D or 3-D convolution's weight the layout of another library.

    Parameters
    ----------
    weight
        In the `source` layout.
    source, target
        ``"xsparse"``, ``"paddle"`` and ``"spconv1"`` are (k, k, k, in, out). ``"spconv2"`` is
        (out, k, k, k, in). ``"torch"``, that of ``torch.nn.Conv3d``, is (out, in, k, k, k).
    stride, padding, groups
        The layer's. They matter only for a kernel of 1 in ``"spconv2"``: with 1, 0 and 1, such a
        weight holds an (in, out) matrix under that shape, and otherwise it is as its shape says.
        Reading one needs at least one of them, as in ``stride=1``. Writing one with none gives the
        weight of a layer with 1, 0 and 1, such as a submanifold one, and logs a warning.

    Returns
    -------
    Array
        The weight of the same layer. It is a view of `weight`, unless that matrix has to be copied.

    Raises
    ------
    ValueError
        If `weight` does not have 4 or 5 axes, a layout is unknown, a setting is out of range, or a
        kernel of 1 comes from ``"spconv2"`` with no setting.

    Examples
    --------
    >>> xs.nn.convert_weight(xs.ones((16, 3, 3, 3, 4)), "spconv2").shape
    (3, 3, 3, 4, 16)
    """
    weight = as_array(weight)
    if weight.ndim not in (4, 5):
        raise ValueError(f"weight has shape {weight.shape}; expected 4 or 5 axes")
    rank = weight.ndim - 2
    own = xp.permute_dims(weight, permutation(check_layout(source), "xsparse", rank))
    *size, inputs, outputs = own.shape
    steps, margins = 1 if stride is None else stride, 0 if padding is None else padding
    window = make_window(rank, [max(extent, 1) for extent in size], steps, margins)
    is_matrix = Geometry(window).is_pointwise and groups in (None, 1)
    is_unsaid = stride is None and padding is None and groups is None
    if is_matrix and is_unsaid and min(inputs, outputs) > 1 and source != target:
        if source == "spconv2":
            raise ValueError(f"{_TWO_ORDERS}. {_SAY_WHICH}")
        if target == "spconv2":
            logging.getLogger("xsparse").warning(
                "convert_weight: %s. This result is for the first kind. %s", _TWO_ORDERS, _SAY_WHICH
            )
    if is_matrix and source == "spconv2":
        own = xp.reshape(weight, own.shape)
    if is_matrix and target == "spconv2":
        return xp.reshape(own, (outputs, *size, inputs))
    return xp.permute_dims(own, permutation("xsparse", check_layout(target), rank))


def check_layout(layout: WeightLayout) -> WeightLayout:
    """Return the name of a layout, or raise."""
    if layout not in ORDERS:
        raise ValueError(f"layout is {layout!r}; expected one of {', '.join(map(repr, ORDERS))}")
    return layout


def axis_names(layout: WeightLayout, rank: int, spreads: bool = False) -> list[str]:
    """Name each axis of a weight whose kernel has `rank` axes.

    `spreads` is for a transposed or inverse layer, whose channels PyTorch alone swaps.
    """
    kernel = [f"k{axis}" for axis in "TDHW"[-rank:]]
    parts = ("in", "out", "k") if spreads and layout == "torch" else ORDERS[layout]
    return [name for part in parts for name in (kernel if part == "k" else [part])]


def permutation(source: WeightLayout, target: WeightLayout, rank: int) -> tuple[int, ...]:
    """Return the axes of a `source` weight in the order that `target` has them."""
    return tuple(map(axis_names(source, rank).index, axis_names(target, rank)))


def matching_layouts(shape: tuple[int, ...], spreads: bool = False, /, **extents: int) -> str:
    """Say in which layouts a weight has these extents on its named axes, or return nothing."""
    if len(shape) not in (4, 5):
        return ""
    fitting: dict[str, list[str]] = {}
    for layout in ORDERS:
        names = axis_names(layout, len(shape) - 2, spreads)
        if extents.items() <= dict(zip(names, shape, strict=True)).items():
            fitting.setdefault(", ".join(names), []).append(repr(layout))
    return " or ".join(f"({axes}), the layout {' and '.join(of)}" for axes, of in fitting.items())
