"""Submanifold convolution where several rows share a site, as spconv does it on the CPU.

Through the taps before the centre, a site's first row alone hears every row of its neighbour.
Through those after it, every row hears the neighbour's first. The centre joins each row to itself.
So the kernels get three blocks of rows on each side, one for each of those groups of taps.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs

from ..nn.internal import KernelMap, Sites, check_nnz
from ..ops.gathering import scatter, take_rows
from ..ops.reductions import Reduction
from ..ops.rulebooks import each_tap
from ..ops.selection import positions


class _Blocks(Sites):
    """The input or the output side of such a layer."""

    spreads_copies = False

    def __init__(self, sites: Sites, rows: int, is_input: bool) -> None:
        super().__init__(sites.pattern, offsets=sites.offsets)
        self.size = 2 * sites.size + rows
        self._sites, self._firsts, self._is_input = sites, sites.firsts(), is_input

    def collect(self, rows: Array, reduction: Reduction = "sum") -> Array:
        sums, firsts = self._sites.collect(rows, reduction), take_rows(rows, self._firsts)
        return xp.concat([sums, firsts, rows] if self._is_input else [firsts, sums, rows])

    def spread(self, rows: Array) -> Array:
        count = self._sites.size
        before, after, own = rows[:count, :], rows[count : 2 * count, :], rows[2 * count :, :]
        sums, firsts = (before, after) if self._is_input else (after, before)
        placed = scatter(firsts, self._firsts, own.shape[0], rows.dtype.type(0))
        return self._sites.spread(sums) + placed + own


def in_blocks(kernel_map: KernelMap, key: tuple[int, ...]) -> KernelMap:
    """Turn a submanifold layer's pairs of sites into pairs of the blocks' rows."""
    sites, pairs, _ = kernel_map
    assert sites.order is not None
    rows = sites.order.size
    if (_Blocks, key) not in sites.derived:
        sites.derived[_Blocks, key] = _moved(pairs, sites.size, rows)
    moved = sites.derived[_Blocks, key]
    return KernelMap(_Blocks(sites, rows, True), moved, _Blocks(sites, rows, False))


def _moved(pairs: Pairs[Array], sites: int, rows: int) -> Pairs[Array]:
    check_nnz(2 * sites + rows)
    after = len(pairs.starts) // 2
    low, high = pairs.starts[after - 1 : after + 1]
    own = xp.arange(2 * sites, 2 * sites + rows, dtype=xp.int32, device=pairs.sources.device)
    sources, targets = (xp.concat([side[:low], own, side[high:] + sites]) for side in pairs[:2])
    later = (start + rows - sites for start in pairs.starts[after:])
    return Pairs(sources, targets, (*pairs.starts[:after], *later))


def row_pairs(kernel_map: KernelMap) -> Iterator[Array]:
    """Yield each tap's pairs as ``(2, n)`` numbers of the user's input and output rows."""
    inputs, pairs, outputs = kernel_map
    centre = (len(pairs.starts) - 1) // 2 if inputs is outputs else len(pairs.starts)
    for tap, (sources, targets) in enumerate(each_tap(pairs)):
        is_mirrored = tap > centre
        every, one = (targets, sources) if is_mirrored else (sources, targets)
        partner = inputs.spread(scatter(one[:, None], every, inputs.size, np.int32(-1)))[:, 0]
        rows = positions(partner >= 0)
        others = rows if tap == centre else take_rows(outputs.firsts(), take_rows(partner, rows))
        yield xp.stack([others, rows] if is_mirrored else [rows, others])
