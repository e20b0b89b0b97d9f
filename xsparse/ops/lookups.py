"""Finding and copying parts of compressed rows, without reading the rest."""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation

from .gathering import take_rows
from .ordering import search_sorted
from .scans import extrema
from .segments import lengths, ranges
from .selection import keep_rows, positions


@operation
def search_rows(rows: Segments[Array], width: int, queries: Array, exact: bool) -> Array:
    """Count the entries before each row-major position, by a search within its row.

    Parameters
    ----------
    rows
        At least one entry, with int32 or int64 columns below `width`.
    width
        The number of columns.
    queries
        1-D int64, in any order and perhaps empty, each from 0 to ``runs * width``. That last is
        allowed unless `exact`.
    exact
        Whether to answer -1 for a position that is not stored.

    Returns
    -------
    Array
        An int64 place per query.
    """
    offsets, columns = rows
    run = queries // width
    wanted = queries - run * width
    low, end = take_rows(offsets, run), take_rows(offsets, xp.minimum(run + 1, offsets.size - 1))
    high, final = end, columns.size - 1
    for _ in range(extrema(high - low)[1].bit_length() if queries.size else 0):
        middle = (low + high) >> 1
        is_below = (take_rows(columns, xp.minimum(middle, final)) < wanted) & (low < high)
        low, high = xp.where(is_below, middle + 1, low), xp.where(is_below, high, middle)
    if not exact:
        return low
    return xp.where((low < end) & (take_rows(columns, xp.minimum(low, final)) == wanted), low, -1)


@operation
def is_canonical(rows: Segments[Array], width: int) -> bool:
    """Tell whether every key is a column, and those of each run increase.

    Parameters
    ----------
    rows
        Valid offsets, and int32 or int64 keys of any value. There may be none.
    width
        The number of columns.

    Returns
    -------
    bool
        True if there are no keys.
    """
    offsets, keys = rows
    least, greatest = extrema(keys) if keys.size else (0, -1)
    if least < 0 or greatest >= width:
        return False
    # They may fail to rise only where one run ends and another starts.
    falls, ends = keys[1:] <= keys[:-1], keep_rows(offsets[1:], lengths(offsets) > 0)[:-1]
    return bool(xp.count_nonzero(falls) == xp.count_nonzero(take_rows(falls, ends - 1)))


@operation
def marks_before(mask: Array, places: Array) -> Array:
    """Count the true elements of a mask before each of some places.

    Parameters
    ----------
    mask
        ``(n,)`` booleans, where any byte but zero is true. `n` may be zero.
    places
        1-D int64 that start at zero, never decrease, and end at `n`.

    Returns
    -------
    Array
        An int64 count per place.
    """
    return search_sorted(positions(mask), places)


def keep_marked(runs: Segments[Array], mask: Array) -> Segments[Array]:
    """Return the runs with only the keys that a mask marks."""
    return Segments(marks_before(mask, runs.offsets), keep_rows(runs.keys, mask))


@operation
def take_ranges(rows: Array, starts: Array, offsets: Array) -> Array:
    """Copy ranges of rows, one after another.

    Parameters
    ----------
    rows
        At least one axis, of any dtype.
    starts
        ``(n,)`` int64: the first row of each range. Ranges may overlap, and `n` may be zero.
    offsets
        ``(n + 1,)`` int64, rising from zero: where each range goes, and then their total length.

    Returns
    -------
    Array
        ``offsets[-1]`` rows.
    """
    return take_rows(rows, ranges(starts, lengths(offsets))[0])
