"""Converting contiguous arrays between booleans, integers and floats, and counting for `arange`.

A work-item widens a pack to int64 or to the build's float, which loses nothing, and narrows that to
the target, so a value is rounded once. Only a conversion from or to float64 needs the "f8" build.
"""

from __future__ import annotations

import numpy as np

from . import _codes as codes
from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, Array, Bytes, NdItem, Plan, Words, inline, kernel
from ._packs import Pack, cast, length, load, places, signed, single, store, unsigned, zero_pack
from ._pointers import retype
from ._team import join


@inline
def _load_integers(like: Pack, x: Array, dtype: int, place: int) -> Pack:
    if dtype == codes.INT64 or dtype == codes.UINT64:
        return load(like, retype(x, np.int64), place)
    if dtype == codes.INT32:
        return cast(load(like, retype(x, np.int32), place), np.int64)
    if dtype == codes.UINT32:
        return cast(load(like, retype(x, np.uint32), place), np.int64)
    if dtype == codes.INT16:
        return cast(load(like, retype(x, np.int16), place), np.int64)
    if dtype == codes.UINT16:
        return cast(load(like, retype(x, np.uint16), place), np.int64)
    if dtype == codes.INT8:
        return cast(load(like, retype(x, np.int8), place), np.int64)
    if dtype == codes.BOOL:
        return cast(load(like, x, place) != 0, np.int64)
    return cast(load(like, x, place), np.int64)


@inline
def _store_integers(out: Array, dtype: int, place: int, whole: Pack) -> None:
    if dtype >= codes.INT64:
        store(retype(out, np.int64), place, whole)
    elif dtype >= codes.INT32:
        store(retype(out, np.int32), place, whole)
    elif dtype >= codes.INT16:
        store(retype(out, np.int16), place, whole)
    elif dtype == codes.BOOL:
        store(out, place, whole != 0)
    else:
        store(out, place, whole)


@inline
def _convert(
    like: Pack, x: Array, source: int, start: int, step: int, out: Array, target: int, place: int
) -> None:
    """Convert one pack. `like` has the build's float."""
    if source < codes.FLOAT32:
        if source == codes.RANGE:
            whole = places(like) * step + (start + place * step)
        else:
            whole = _load_integers(like, x, source, place)
        if target < codes.FLOAT32:
            _store_integers(out, target, place, whole)
        elif target == codes.FLOAT32 and source == codes.UINT64:
            store(retype(out, np.float32), place, unsigned(whole))
        elif target == codes.FLOAT32:
            store(retype(out, np.float32), place, whole)
        elif source == codes.UINT64:
            store(retype(out, like), place, unsigned(whole))
        else:
            store(retype(out, like), place, whole)
        return
    if source == codes.FLOAT32:
        real = cast(load(like, retype(x, np.float32), place), like)
    else:
        real = load(like, retype(x, like), place)
    if target == codes.FLOAT64:
        store(retype(out, like), place, real)
    elif target == codes.FLOAT32:
        store(retype(out, np.float32), place, real)
    elif target == codes.BOOL:
        store(out, place, real != 0)
    elif target == codes.INT32:
        store(retype(out, np.int32), place, real)
    else:
        whole = signed(cast(real, np.uint64)) if target == codes.UINT64 else cast(real, np.int64)
        _store_integers(out, target, place, whole)


@kernel(plans=BOTH_PLANS, Words=FLOATS)
def convert(
    item: NdItem,
    plan: Plan,
    x: Bytes,
    source: int,
    start: int,
    step: int,
    out: Bytes,
    target: int,
    floats: Words,
) -> None:
    """Convert `x`, or the range from `start` in steps of `step`. `floats` only has a dtype."""
    team = join(item, plan)
    like = cast(zero_pack(plan[4], np.int64), floats)
    rest = team.start
    if team.solo:
        rest += (team.stop - team.start) & -length(like)
        for place in steps(team.start, rest, length(like)):
            _convert(like, x, source, start, step, out, target, place)
    for place in steps(rest + team.lane, team.stop, team.lanes):
        _convert(single(like), x, source, start, step, out, target, place)
