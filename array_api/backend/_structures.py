"""What operations take and give besides arrays."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

BufferT = TypeVar("BufferT")


class InvalidCountsError(ValueError):
    """`expand` met a negative count or a total of 2**63 or more."""


class Segments(NamedTuple, Generic[BufferT]):
    """Runs of non-negative keys, each strictly increasing unless an operation says otherwise.

    Attributes
    ----------
    offsets
        ``runs + 1`` int64, from zero. Run ``i`` is ``keys[offsets[i]:offsets[i + 1]]``.
    keys
        1-D, int32 or int64.
    """

    offsets: BufferT
    keys: BufferT


class Pairs(NamedTuple, Generic[BufferT]):
    """Which input site feeds which output site through each tap of a kernel.

    Attributes
    ----------
    sources, targets
        1-D int32 numbers of input and output sites. Within a tap both increase strictly, so a range
        of sites on either side is one slice of each tap, and swapping the two gives the transposed
        layer.
    starts
        ``taps + 1`` integers on the host. Tap ``t`` owns ``starts[t]:starts[t + 1]``.
    """

    sources: BufferT
    targets: BufferT
    starts: tuple[int, ...]


class Window(NamedTuple):
    """A kernel's geometry along the three spatial axes of an (N, D, H, W) grid.

    Attributes
    ----------
    size
        The number of taps.
    stride
        The step between the windows of neighbouring outputs.
    padding
        The empty margin at each end of the input.
    dilation
        The step between taps.
    """

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
