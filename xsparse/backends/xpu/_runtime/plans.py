"""How work is cut into work-groups. Every choice that depends on the device is made here."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from dpctl import SyclDevice

SUB_GROUP_WIDTH = 16
# The build option of each kind of driver. A GPU's float32 division is otherwise inexact.
EXACT_DIVISION = {
    "opencl": "-cl-fp32-correctly-rounded-divide-sqrt",
    "level_zero": "-ze-fp32-correctly-rounded-divide-sqrt",
}
_ARC_A_SERIES = 0x4F, 0x56  # The high bytes of their PCI device numbers, and of Data Center Flex.
_ARC_B_SERIES = 0xE2


class Tiling(NamedTuple):
    """``[0, size)`` cut into `tiles` tiles of `span`, once per layer. A work-group gets a tile."""

    size: int
    span: int
    tiles: int
    layers: int = 1

    @property
    def groups(self) -> int:
        return self.tiles * self.layers


@dataclass(frozen=True, kw_only=True, eq=False)
class LaunchPlan:
    """The sizes for one kind of device. All are powers of two."""

    name: str
    lanes: int  # Work-items in a work-group.
    min_tile_size: int
    max_tiles: int  # Beyond this, tiles grow, so one work-group can always scan their totals.
    groups_per_launch: int = 1 << 20  # Keeps a launch's range below 2**31.
    digit_bits: int  # The most that one pass of the sort takes.
    convolution_tile_size: int
    min_sub_groups: int = 512  # An Arc A770's engines. Fixed, so that all GPUs round alike.
    xmx_width: int = 0  # The sub-group width of the matrix units, if there are any to use.

    def tile(
        self, size: int, layers: int = 1, cost: int = 1, max_size: int = 1 << 30, grain: int = 1
    ) -> Tiling:
        """Cut up `size` items. `cost`, a power of two, is how much heavier than a copy each is.

        Kernels count within a tile in 32 bits. One whose totals are not scanned may ask for a lower
        `max_size`, and so for more than `max_tiles` tiles. Each lane has room for `grain` items.
        """
        return _tiling(self, size, layers, cost, max_size, grain)

    def per_sub_group(self, size: int, width: int) -> Tiling:
        """Give each of `size` tasks to a sub-group of `width` lanes."""
        span = self.lanes // width
        return Tiling(size, span, -(-size // span))

    def whole(self, size: int) -> Tiling:
        """Give all of `size` items, or none, to one work-group."""
        return Tiling(size, span=size, tiles=1)


@functools.lru_cache(maxsize=1024)
def _tiling(
    plan: LaunchPlan, size: int, layers: int, cost: int, max_size: int, grain: int
) -> Tiling:
    tiles = max(plan.max_tiles >> (layers.bit_length() - 1), 1)
    needed = 1 << max(-(-size // tiles) - 1, 0).bit_length()
    span = min(max(needed, plan.min_tile_size // cost, grain * plan.lanes), max_size)
    return Tiling(size, span, -(-size // span), layers)


def natural_plan(device: SyclDevice) -> LaunchPlan:
    """Choose the plan that suits a dpctl device."""
    return groups_plan(device) if device.is_gpu else _CHUNKS


def groups_plan(device: SyclDevice) -> LaunchPlan:
    """Make the plan for GPUs: many work-groups, whose lanes read adjacent items."""
    lanes = 1 << (min(256, device.max_work_group_size).bit_length() - 1)
    return replace(_GROUPS, lanes=lanes, min_tile_size=8 * lanes)


def with_xmx(plan: LaunchPlan, device: SyclDevice) -> LaunchPlan:
    """Let a plan use the device's matrix units, if it has any."""
    return replace(plan, xmx_width=_xmx_width(device))


def _xmx_width(device: SyclDevice) -> int:
    """dpctl cannot ask for XMX, so go by the generation. It is checked on first use."""
    if not device.is_gpu or os.environ.get("XSPARSE_XPU_XMX") == "0":
        return 0
    if (product := product_of(device)) is None:
        return 0
    if min(device.sub_group_sizes) == 16:  # Xe2 and later, and Data Center Max.
        return 16
    return 8 if product >> 8 in _ARC_A_SERIES else 0


def product_of(device: SyclDevice) -> int | None:
    """Return a GPU's PCI device number, if its driver tells."""
    from dpctl.utils import intel_device_info

    product: int | None = intel_device_info(device).get("device_id")
    return product


def is_arc_card(product: int) -> bool:
    """Tell whether a PCI device number is that of a discrete Arc GPU."""
    return product >> 8 in (*_ARC_A_SERIES, _ARC_B_SERIES)


_GROUPS = LaunchPlan(
    name="groups",
    lanes=256,
    min_tile_size=2048,
    max_tiles=1 << 16,
    digit_bits=8,
    convolution_tile_size=128,
)
# For CPUs: long chunks, each walked by one work-item. Where they are cut decides how a sum rounds,
# so their number does not follow the cores.
_CHUNKS = LaunchPlan(
    name="chunks",
    lanes=1,
    min_tile_size=1 << 15,
    max_tiles=128,
    digit_bits=11,
    convolution_tile_size=512,
)


# A forced mode is for tests. Its sizes are so small that 2**17 items cross every boundary: tiles
# that grow, several rounds within a tile and within the scan of tiles, and split launches.
FORCED_PLANS = {
    "chunks": replace(
        _CHUNKS, min_tile_size=256, max_tiles=64, groups_per_launch=256, convolution_tile_size=64
    ),
    "groups": replace(_GROUPS, lanes=64, min_tile_size=64, max_tiles=128, groups_per_launch=256),
}
