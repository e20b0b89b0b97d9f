"""What operations take and give besides arrays."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

BufferT = TypeVar("BufferT")


class InvalidCountsError(ValueError):
    """`expand` met a negative count or a total of 2**63 or more."""


class Segments(NamedTuple, Generic[BufferT]):
    """Runs of non-negative keys, each strictly increasing.

    Run ``i`` is ``keys[offsets[i]:offsets[i + 1]]``. `offsets` is int64; `keys` is int32 or int64.
    """

    offsets: BufferT
    keys: BufferT


class Pairs(NamedTuple, Generic[BufferT]):
    """Which input site feeds which output site through each tap of a kernel.

    Tap ``t`` owns ``starts[t]:starts[t + 1]`` of the int32 `sources` and `targets`. Within a tap
    both increase strictly, so a range of sites on either side is one slice of each tap, and
    swapping the two gives the transposed layer. `starts` is on the host.
    """

    sources: BufferT
    targets: BufferT
    starts: tuple[int, ...]


class Window(NamedTuple):
    """A kernel's geometry along the three spatial axes of an (N, D, H, W) grid."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
