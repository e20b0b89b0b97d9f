"""The operations that everything irregular is built from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    import numpy as np

Buffer = TypeVar("Buffer")
Reduction = Literal["sum", "prod", "min", "max"]


class InvalidCountsError(ValueError):
    """`Primitives.expand` met a negative count or a total of 2**63 or more."""


class Segments(NamedTuple, Generic[Buffer]):
    """Runs of non-negative keys, each strictly increasing.

    Run ``i`` is ``keys[offsets[i]:offsets[i + 1]]``. `offsets` is int64; `keys` is int32 or int64.
    """

    offsets: Buffer
    keys: Buffer


class Pairs(NamedTuple, Generic[Buffer]):
    """Which input site feeds which output site through each tap of a kernel.

    Tap ``t`` owns ``starts[t]:starts[t + 1]`` of the int32 `sources` and `targets`. Within a tap
    both increase strictly, so a range of sites on either side is one slice of each tap, and
    swapping the two gives the transposed layer. `starts` is on the host.
    """

    sources: Buffer
    targets: Buffer
    starts: tuple[int, ...]


class Window(NamedTuple):
    """A kernel's geometry along the three spatial axes of an (N, D, H, W) grid."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]


class Primitives(ABC, Generic[Buffer]):
    """A device's primitives.

    Arguments are checked and contiguous, may start anywhere in their allocation, may be read-only
    or empty, and are never changed. Results are new and contiguous, and their bits do not depend
    on the thread count. "Keys" are non-negative int64; an "index" or "count" is int32 or int64.
    Those that only move data take every dtype.

    A subclass may also define a method named after a function marked ``@fusable``, with the same
    arguments as buffers. It replaces that composed function, or declines a call by returning
    ``NotImplemented``.
    """

    @abstractmethod
    def extrema(self, index: Buffer) -> tuple[int, int]:
        """Return the least and greatest of a 1-D index that is not empty."""

    @abstractmethod
    def prefix_sum(self, counts: Buffer) -> Buffer:
        """Return the ``n + 1`` int64 running totals of `n` counts, from zero. Overflow wraps."""

    @abstractmethod
    def compact(self, rows: Buffer, mask: Buffer) -> Buffer:
        """Return the rows of ``(n, width)`` where the ``(n,)`` mask has a byte that is not zero."""

    @abstractmethod
    def positions(self, mask: Buffer) -> Buffer:
        """Return the int64 places of the rows that `compact` would keep."""

    @abstractmethod
    def expand(self, blocks: Buffer, counts: Buffer | int) -> Buffer:
        """Repeat ``(outer, n, inner)`` along its middle axis, by `n` counts or by one.

        An array of counts is *not* checked beforehand, as that would read it once more: raise
        `InvalidCountsError` before allocating.
        """

    @abstractmethod
    def gather(self, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
        """Pick from ``(outer, n, inner)`` along its middle axis, by a 1-D index in ``[-n, n)``.

        A negative index counts from the end. If `fill` is given, it yields `fill` instead, and `n`
        may be zero.
        """

    @abstractmethod
    def scatter(self, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
        """Return ``(size, width)`` of `fill` with `rows` at `index`, unique in ``[0, size)``."""

    @abstractmethod
    def sort_keys(self, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
        """Sort keys that are below `bound`, stably. Return them, and the int64 place of each."""

    @abstractmethod
    def search_sorted(self, keys: Buffer, queries: Buffer) -> Buffer:
        """Count, as int64, the keys below each query. Both are any int64; `keys` is sorted."""

    @abstractmethod
    def merge(
        self, left: Segments[Buffer], right: Segments[Buffer]
    ) -> tuple[Segments[Buffer], Buffer, Buffer]:
        """Unite two sets of as many runs, with keys of one dtype, run by run.

        Return the union and, for each of its keys, the int64 place in `left.keys` and in
        `right.keys`, which is -1 where the key is absent.
        """

    @abstractmethod
    def segment_reduce(
        self, rows: Buffer, offsets: Buffer, reduction: Reduction, initial: np.generic
    ) -> Buffer:
        """Fold ``rows[offsets[i]:offsets[i + 1]]`` of ``(n, width)`` into `initial`, for each `i`.

        The int64 `offsets` run from 0 to `n`, and callers keep segments short, so one may be
        folded serially. Rows are int64, uint64, float32 or float64, or complex for sum and prod.
        Integers wrap, and min and max propagate NaN.
        """

    @abstractmethod
    def neighbour_pairs(self, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
        """Find, for each tap, every ``keys[source] == keys[target] + shifts[tap]``.

        `keys` increases strictly, and no sum overflows. `shifts` increases strictly and equals its
        own negated reverse, so the middle tap is the identity and the halves mirror each other.
        """

    @abstractmethod
    def window_pairs(
        self, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
    ) -> tuple[Pairs[Buffer], Buffer]:
        """Find the output sites whose window holds an input site, and the pairs that join them.

        `keys` increases strictly, row-major in the (N, D, H, W) `grid`; so do the returned keys in
        `out_grid`. Taps are row-major over ``window.size``, and along each axis
        ``input == output * stride - padding + tap * dilation``.
        """

    @abstractmethod
    def gather_multiply_add(
        self,
        features: Buffer,
        weights: Buffer,
        bias: Buffer | None,
        pairs: Pairs[Buffer],
        sites: int,
    ) -> Buffer:
        """Return ``(sites, C_out)``: `bias`, plus ``features[source] @ weights[tap]`` per pair.

        `features` is ``(n, C_in)`` and `weights` is ``(taps, C_in / groups, C_out)``, both float32
        or both float64, with at least one channel. Each group of outputs reads its own inputs.
        """
