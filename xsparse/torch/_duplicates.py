"""Submanifold convolution where several rows share a site, as spconv does it on the CPU.

Through the taps before the centre, a site's first row alone hears every row of its neighbour.
Through those after it, every row hears the neighbour's first. The centre joins each row to itself.
So the kernels get three blocks of rows on each side, one for each of those groups of taps.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs

from ..nn.internal import check_nnz
from ..ops.gathering import scatter, take_rows
from ..ops.rulebooks import each_tap
from ..ops.selection import positions
from ._routes import Step
from ._sites import Sites


class Blocks(NamedTuple):
    """A side of such a layer. Like `Sites`, it maps the user's rows to the kernels' and back."""

    sites: Sites
    firsts: Array
    rows: int
    is_input: bool

    @property
    def size(self) -> int:
        """The number of rows that the kernels see."""
        return 2 * self.sites.size + self.rows

    def collect(self, rows: Array) -> Array:
        """Return the three blocks, one after another."""
        sums, firsts = self.sites.collect(rows), take_rows(rows, self.firsts)
        return xp.concat([sums, firsts, rows] if self.is_input else [firsts, sums, rows])

    def spread(self, blocks: Array) -> Array:
        """Apply the transpose of `collect`."""
        count = self.sites.size
        before, after = blocks[:count, :], blocks[count : 2 * count, :]
        sums, firsts = (before, after) if self.is_input else (after, before)
        placed = scatter(firsts, self.firsts, self.rows, blocks.dtype.type(0))
        return self.sites.spread(sums) + placed + blocks[2 * count :, :]


def in_blocks(
    sites: Sites, pairs: Pairs[Array], key: Hashable
) -> tuple[Blocks, Pairs[Array], Blocks]:
    """Turn a submanifold layer's pairs of sites into pairs of the blocks' rows."""
    assert sites.order is not None
    firsts, rows = sites.firsts(), sites.order.size
    if (Blocks, key) not in sites.derived:
        sites.derived[Blocks, key] = _moved(pairs, sites.size, rows)
    moved = sites.derived[Blocks, key]
    return Blocks(sites, firsts, rows, True), moved, Blocks(sites, firsts, rows, False)


def _moved(pairs: Pairs[Array], sites: int, rows: int) -> Pairs[Array]:
    check_nnz(2 * sites + rows)
    after = len(pairs.starts) // 2
    low, high = pairs.starts[after - 1 : after + 1]
    own = xp.arange(2 * sites, 2 * sites + rows, dtype=xp.int32, device=pairs.sources.device)
    sources, targets = (xp.concat([side[:low], own, side[high:] + sites]) for side in pairs[:2])
    later = (start + rows - sites for start in pairs.starts[after:])
    return Pairs(sources, targets, (*pairs.starts[:after], *later))


def row_pairs(step: Step) -> Iterator[Array]:
    """Yield each tap's pairs as ``(2, n)`` numbers of the user's input and output rows."""
    inputs, pairs, outputs = step
    centre = (len(pairs.starts) - 1) // 2 if inputs is outputs else len(pairs.starts)
    for tap, (sources, targets) in enumerate(each_tap(pairs)):
        is_mirrored = tap > centre
        every, one = (targets, sources) if is_mirrored else (sources, targets)
        partner = inputs.spread(scatter(one[:, None], every, inputs.size, np.int32(-1)))[:, 0]
        rows = positions(partner >= 0)
        others = rows if tap == centre else take_rows(outputs.firsts(), take_rows(partner, rows))
        yield xp.stack([others, rows] if is_mirrored else [rows, others])
