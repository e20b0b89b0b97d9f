"""Conversion between halves and float32, a value at a time.

It is done on the bits, with integers, so it needs no float16 support and flushes no subnormal.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import steps
from ._declare import Bytes, NdItem, Plan, kernel
from ._pointers import retype
from ._team import join

_REBIAS = (127 - 15) << 23
_INFINITY, _HALF_INFINITY = 0x7F800000, 0x7C00
_LEAST_NORMAL, _OVERFLOW = 0x38800000, 0x477FF000  # 2**-14 and 65520, as float32.


@kernel()
def widen_halves(item: NdItem, plan: Plan, halves: Bytes, out: Bytes) -> None:
    """Write each float16 as float32."""
    team = join(item, plan)
    source, singles = retype(halves, np.uint16), retype(out, np.uint32)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        half = source[place] & 0xFFFF
        magnitude, bias = half & 0x7FFF, _REBIAS if half & 0x7FFF else 0
        if magnitude >= _HALF_INFINITY:
            bias = 2 * _REBIAS
        while 0 < magnitude < 0x400:
            magnitude, bias = magnitude << 1, bias - (1 << 23)
        singles[place] = (half & 0x8000) << 16 | ((magnitude << 13) + bias)


@kernel()
def widen_bfloats(item: NdItem, plan: Plan, halves: Bytes, out: Bytes) -> None:
    """Write each bfloat16 as the float32 whose high half it is."""
    team = join(item, plan)
    source, singles = retype(halves, np.uint16), retype(out, np.uint32)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        singles[place] = source[place] << 16


@kernel()
def round_to_halves(item: NdItem, plan: Plan, singles: Bytes, out: Bytes) -> None:
    """Write each float32 as the nearest float16, or the even one of two."""
    team = join(item, plan)
    source, halves = retype(singles, np.uint32), retype(out, np.uint16)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        single = source[place] & 0xFFFFFFFF
        magnitude = single & 0x7FFFFFFF
        digits, shift = magnitude - _REBIAS, 13
        if magnitude < _LEAST_NORMAL:
            digits = magnitude & 0x7FFFFF | 0x800000
            shift = min(126 - (magnitude >> 23), 25)
        half = (digits + (1 << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift
        if magnitude >= _OVERFLOW:
            half = _HALF_INFINITY | (0x200 if magnitude > _INFINITY else 0)
        halves[place] = single >> 16 & 0x8000 | half
