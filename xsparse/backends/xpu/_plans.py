"""How work is cut into work-groups. Every choice that depends on the device is made here."""

from __future__ import annotations

from typing import Any, NamedTuple


class Tiling(NamedTuple):
    """``[0, size)`` cut into `tiles` tiles of `span`, once per layer. A work-group gets a tile."""

    size: int
    span: int
    tiles: int
    layers: int = 1

    @property
    def groups(self) -> int:
        return self.tiles * self.layers


class LaunchPlan(NamedTuple):
    """The sizes for one kind of device. All are powers of two."""

    name: str
    lanes: int  # Work-items in a work-group.
    least_span: int
    most_tiles: int  # Beyond this, tiles grow, so one work-group can always scan their totals.
    groups_per_launch: int  # Keeps a launch's range below 2**31.
    digit_bits: int  # The most that one pass of the sort takes.
    convolution_span: int

    def tile(self, size: int, layers: int = 1, cost: int = 1) -> Tiling:
        """Cut up `size` items. `cost`, a power of two, is how much heavier than a copy each is."""
        tiles = max(self.most_tiles >> (layers.bit_length() - 1), 1)
        needed = 1 << max(-(-size // tiles) - 1, 0).bit_length()
        # Kernels count within a tile in 32 bits.
        span = min(max(needed, self.least_span // cost, self.lanes), 1 << 30)
        return Tiling(size, span, -(-size // span), layers)

    def whole(self, size: int) -> Tiling:
        """Give all of `size` items, or none, to one work-group."""
        return Tiling(size, size, 1)


def natural_plan(device: Any) -> LaunchPlan:
    """Choose the plan that suits a dpctl device."""
    return groups_plan(device) if device.is_gpu else _CHUNKS


def groups_plan(device: Any) -> LaunchPlan:
    """Make the plan for GPUs: many work-groups, whose lanes read adjacent items."""
    lanes = 1 << (min(256, device.max_work_group_size).bit_length() - 1)
    return LaunchPlan("groups", lanes, 8 * lanes, 1 << 16, 1 << 20, 4, 128)


# For CPUs: long chunks, each walked by one work-item. Where they are cut decides how a sum rounds,
# so their number does not follow the cores.
_CHUNKS = LaunchPlan("chunks", 1, 1 << 15, 1 << 7, 1 << 20, 11, 512)


# A forced mode is for tests. Its sizes are so small that 2**17 items cross every boundary: tiles
# that grow, several rounds within a tile and within the scan of tiles, and split launches.
FORCED_PLANS = {
    "chunks": LaunchPlan("chunks", 1, 1 << 8, 1 << 6, 1 << 8, 11, 64),
    "groups": LaunchPlan("groups", 64, 1 << 6, 1 << 7, 1 << 8, 4, 128),
}
