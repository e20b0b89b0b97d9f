"""Choosing coordinates along each sparse axis, at a cost that follows what is chosen.

The entries that agree along the leading axes are consecutive. So the choices along those axes are
listed and found by search, for as long as that is cheaper than reading the entries under them.
What is left is copied out, and filtered along the other axes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import Shape, copied, reshaped

from ..ops.gathering import as_rows, repeat_rows, scatter, take_rows
from ..ops.keys import join_keys, regrid, row_major
from ..ops.lookups import marks_before, take_ranges
from ..ops.ordering import search_sorted, sort_keys
from ..ops.scans import is_increasing, prefix_sum
from ..ops.segments import count_up
from ..ops.selection import keep_rows, positions
from ._arrays import SparseArray, assemble, view_of
from ._broadcast import join
from ._convert import convert
from ._layout import affordable, as_csr, kind_like, rebuilt, reordered, resized, unit
from ._pattern import CooPattern, CsrPattern, check_grid, column_dtype

Choice: TypeAlias = range | Array
"""Coordinates in range: an array is 1-D int64, in any order and perhaps with repeats."""

# COO is given row pointers if it has more rows than this, and one in so many is read.
_MIN_ROWS_FOR_POINTERS = 64
_MAX_ROWS_PER_READ = 16
_MAX_TABLE_CELLS = 64  # Of a lookup table, for each entry or choice.
_CHEAP_SEARCHES = 2**11  # They cost less than the steps that count, copy and filter entries.
_ENTRIES_PER_SEARCH = 4  # A search costs as much as reading so many.


def pick(x: SparseArray, grid: Shape, choices: Sequence[Choice]) -> SparseArray:
    """Take every combination of `choices`, one for each axis of `grid`.

    `grid` is the sparse axes of `x`, adjacent ones perhaps merged. A result that is one range of
    entries, and most of them, is a `view_of` `x`.
    """
    shape = check_grid(tuple(map(_length, choices)))
    if 0 in shape or not x.nnz:
        return rebuilt(x, count_up(0, x), shape, xp.asarray(x._values[:0, ...], copy=True))
    if x.format == "coo" and _pays_for_pointers(x, shape) and (rows := as_csr(x)) is not None:
        cut = pick(rows, grid, choices)
        return view_of(cut, CooPattern(cut._pattern.keys(), shape), cut._values)
    prefixes, depth = _search_prefixes(x, grid, choices)
    if depth == len(grid) and isinstance(prefixes, Array):
        places = x._pattern.find(prefixes)
        keys = positions(places >= 0)
        return rebuilt(x, keys, shape, take_rows(x._values, take_rows(places, keys)))

    rest, choices = grid[depth:] or (1,), choices[depth:] or [range(1)]
    bounds = _window(choices[0], rest[0])
    result = under = _entries_under(x, prefixes, rest, bounds)
    for axis, choice in enumerate([_shifted(choices[0], bounds.start), *choices[1:]], 1):
        if not _is_whole(choice, result.shape[axis]):
            result = _filtered(result, axis, choice)
    pattern, values = result._pattern, result._values
    stays = len(shape) == x.ndim == 2 or kind_like(x, shape) is CsrPattern
    if isinstance(pattern, CsrPattern) and stays:
        pattern = CsrPattern(pattern.segments(), shape)
    else:
        pattern = kind_like(x, shape).from_keys(pattern.keys(), shape)
    if result is not under or _interval(prefixes, rest, bounds) is None:
        return assemble(pattern, values, x._fill)
    # A small view would keep the whole buffer alive, and have a write to `x` copy all of it.
    if 2 * values.size < x._values.size:
        return assemble(pattern, copied(values), x._fill)
    return view_of(x, pattern, values)


def take_runs(x: SparseArray, starts: Array, stops: Array) -> tuple[Segments[Array], Array]:
    """Copy ranges of entries. Return their columns, or for COO their keys, and their values."""
    offsets = prefix_sum(stops - starts)
    keys = take_ranges(x._pattern.segments().keys, starts, offsets)
    return Segments(offsets, keys), take_ranges(x._values, starts, offsets)


def placed(keys: Array, old: Shape, grid: Shape, axis: int, slots: Array) -> Array:
    """Move keys from `old` to `grid`, with `slots` as their coordinates along `axis`."""
    weights = row_major(grid)
    others = tuple(weight * (each != axis) for each, weight in enumerate(weights))
    return regrid(keys, old, others) + xp.astype(slots, xp.int64, copy=False) * weights[axis]


def _pays_for_pointers(x: SparseArray, shape: Shape) -> bool:
    """Tell whether COO has row pointers, or has so many rows read that making them costs little."""
    if x.ndim != 2 or not shape:
        return False
    return (
        CsrPattern in x._pattern.derived
        or shape[0] * _MAX_ROWS_PER_READ >= x.shape[0] > _MIN_ROWS_FOR_POINTERS
    )


def _search_prefixes(x: SparseArray, grid: Shape, choices: Sequence[Choice]) -> tuple[Choice, int]:
    """List the chosen positions along some leading axes. Return their keys there, and how many."""
    prefixes: Choice = range(1)
    by_rows = _has_rows(x, grid)
    for depth, (extent, choice) in enumerate(zip(grid, choices, strict=True)):
        count, is_row = _length(prefixes), by_rows and depth < len(grid) - 1
        rest_is_whole = all(map(_is_whole, choices[depth + 1 :], grid[depth + 1 :]))
        if _is_run(choice) and rest_is_whole and not is_row:
            return prefixes, depth
        searches = count * _length(choice)
        is_cheap = is_row or searches <= max(count, _CHEAP_SEARCHES)
        is_cheap = is_cheap or (count == 1 and type(choice) is Array)
        is_cheap = is_cheap or (x.format == "csr" and not by_rows and affordable(searches, x))
        bounds = _window(choice, extent)
        if not is_cheap and searches * _ENTRIES_PER_SEARCH > _count(
            x, prefixes, grid[depth:], bounds
        ):
            return prefixes, depth
        prefixes = _combined(prefixes, extent, choice, x)
    return prefixes, len(grid)


def _combined(prefixes: Choice, extent: int, choice: Choice, like: Array) -> Choice:
    if isinstance(prefixes, range):
        count, base = len(prefixes), prefixes.start * extent
        if isinstance(choice, range) and _is_run(choice) and (count == 1 or len(choice) == extent):
            return range(base + choice.start, base + choice.start + count * len(choice))
        if count == 1:
            return _listed(choice, like) + base if base else _listed(choice, like)
    keys = (_listed(prefixes, like) * extent)[:, None] + _listed(choice, like)
    return reshaped(keys, keys.size)


def _entry_ranges(
    x: SparseArray, prefixes: Choice, rest: Shape, bounds: range
) -> tuple[Array, Array]:
    """Find the entries under each prefix that are within `bounds` along the next axis."""
    size, span = math.prod(rest), math.prod(rest[1:])
    if _has_rows(x, (1, *rest)) and len(rest) == 1 and len(bounds) == size:
        offsets, rows = x._pattern.segments().offsets, _listed(prefixes, x)
        return take_rows(offsets, rows), take_rows(offsets[1:], rows)
    firsts = _listed(prefixes, x) * size + bounds.start * span
    return x._pattern.rank(firsts), x._pattern.rank(firsts + len(bounds) * span)


def _count(x: SparseArray, prefixes: Choice, rest: Shape, bounds: range) -> int:
    """Count the entries of `_entry_ranges`."""
    if (interval := _interval(prefixes, rest, bounds)) is not None:
        return len(range(*x._pattern.between(*interval)))
    starts, stops = _entry_ranges(x, prefixes, rest, bounds)
    return int(xp.sum(stops - starts))


def _interval(prefixes: Choice, rest: Shape, bounds: range) -> tuple[int, int] | None:
    """Return the range of keys that is meant, if it is a single one."""
    if not isinstance(prefixes, range) or (len(prefixes) > 1 and len(bounds) < rest[0]):
        return None
    span = math.prod(rest[1:])
    first = (prefixes.start * rest[0] + bounds.start) * span
    return first, first + len(prefixes) * len(bounds) * span


def _entries_under(x: SparseArray, prefixes: Choice, rest: Shape, bounds: range) -> SparseArray:
    """Return the entries of `_entry_ranges`, with an axis for the prefixes before `rest`."""
    grid = (_length(prefixes), len(bounds), *rest[1:])
    by_rows, interval = (
        _has_rows(x, (1, *rest)) and len(rest) == 1,
        _interval(prefixes, rest, bounds),
    )
    if not by_rows:
        x = convert(x, CooPattern, len(x._pattern.grid))
    offsets, keys = x._pattern.segments()
    if interval is None:
        (offsets, keys), values = take_runs(x, *_entry_ranges(x, prefixes, rest, bounds))
    else:
        first, last = x._pattern.between(*interval)
        keys, values = keys[first:last], x._values[first:last, ...]
        if not by_rows:
            return assemble(CooPattern(keys - interval[0], grid), values, x._fill)
        assert isinstance(prefixes, range)
        offsets = offsets[prefixes.start : prefixes.stop + 1] - first
        if len(bounds) < rest[0]:
            offsets = xp.asarray([0, last - first], dtype=xp.int64, device=x.device)
    if by_rows:
        columns = keys - bounds.start if bounds.start else keys
        columns = xp.astype(columns, column_dtype(grid[1]), copy=False)
        return assemble(CsrPattern(Segments(offsets, columns), grid), values, x._fill)
    span = math.prod(rest[1:])
    shifts = count_up(grid[0], x) * len(bounds) - (_listed(prefixes, x) * rest[0] + bounds.start)
    keys += repeat_rows(shifts * span, offsets[1:] - offsets[:-1])
    return assemble(CooPattern(keys, grid), values, x._fill)


def _filtered(x: SparseArray, axis: int, choice: Choice) -> SparseArray:
    """Choose along one axis by reading every entry."""
    old = x._pattern.grid
    grid, along = resized(old, axis, _length(choice)), x._pattern.weighted(unit(old, axis))
    kept, repeats, slots = _matches(along, choice, old[axis])
    values = x._values if kept is None else keep_rows(x._values, kept)
    values = values if repeats is None else take_rows(values, repeats)
    if x.format != "csr":
        keys = x._pattern.keys() if kept is None else keep_rows(x._pattern.keys(), kept)
        keys = keys if repeats is None else take_rows(keys, repeats)
        return reordered(x, placed(keys, old, grid, axis, slots), grid, values)
    offsets = x._pattern.segments().offsets
    offsets = offsets if kept is None else marks_before(kept, offsets)
    offsets = offsets if repeats is None else search_sorted(repeats, offsets)
    rows = Segments(offsets, xp.astype(slots, column_dtype(grid[1]), copy=False))
    if choice.step > 0 if isinstance(choice, range) else is_increasing(choice):
        return assemble(CsrPattern(rows, grid), values, x._fill)
    return reordered(x, join_keys(rows, grid[1]), grid, values)


def _matches(along: Array, choice: Choice, extent: int) -> tuple[Array | None, Array | None, Array]:
    """Find each ``(i, j)`` with ``along[i] == choice[j]``, in order.

    Return a mask of the `i`, then their places among the marked, and the `j`. None stands for all.
    """
    most = (
        along.size if isinstance(choice, range) else _MAX_TABLE_CELLS * (along.size + choice.size)
    )
    is_tabled = extent <= most
    if isinstance(choice, range) and (abs(choice.step) == 1 or not is_tabled):
        bounds = _bounds(choice, extent)
        kept = along == bounds.start if len(bounds) == 1 else along >= bounds.start
        kept = kept & (along < bounds.stop) if len(bounds) > 1 and bounds.stop < extent else kept
        kept = kept & ((along - choice.start) % choice.step == 0) if abs(choice.step) > 1 else kept
        slots = keep_rows(along, kept) - choice.start
        return kept, None, slots if choice.step == 1 else slots // choice.step
    choice = _listed(choice, along)
    if not is_tabled:
        return None, *join(along, choice, extent)
    if is_increasing(choice) or is_increasing(sort_keys(choice, extent)[0]):
        return _looked_up(along, choice, extent)
    wanted = xp.zeros(extent, dtype=xp.bool, device=along.device)
    wanted[choice] = True
    kept = take_rows(wanted, along)
    return kept, *join(keep_rows(along, kept), choice, extent)


def _looked_up(along: Array, choice: Array, extent: int) -> tuple[Array, None, Array]:
    """Do `_matches` for a choice without repeats."""
    numbers = xp.astype(count_up(choice.size, choice), column_dtype(choice.size), copy=False)
    table = reshaped(scatter(as_rows(numbers), choice, extent, numbers.dtype.type(-1)), extent)
    kept = take_rows(table >= 0, along)
    return kept, None, take_rows(table, keep_rows(along, kept))


def _has_rows(x: SparseArray, grid: Shape) -> bool:
    return x.format == "csr" and len(grid) > 1 and grid[-1] == x._pattern.grid[-1]


def _length(choice: Choice) -> int:
    return len(choice) if isinstance(choice, range) else choice.size


def _is_run(choice: Choice) -> bool:
    return isinstance(choice, range) and (choice.step == 1 or len(choice) == 1)


def _is_whole(choice: Choice, extent: int) -> bool:
    return _is_run(choice) and _length(choice) == extent


def _bounds(choice: Choice, extent: int) -> range:
    if not isinstance(choice, range):
        return range(extent)
    return range(min(choice[0], choice[-1]), max(choice[0], choice[-1]) + 1)


def _window(choice: Choice, extent: int) -> range:
    """Return the coordinates to read. Ends as narrow as a stride are not worth a search."""
    bounds = _bounds(choice, extent)
    if not isinstance(choice, range) or len(choice) == 1 or abs(choice.step) == 1:
        return bounds
    return range(extent) if extent - len(bounds) < 2 * abs(choice.step) else bounds


def _shifted(choice: Choice, by: int) -> Choice:
    if not isinstance(choice, range):
        return choice
    return range(choice.start - by, choice.stop - by, choice.step)


def _listed(choice: Choice, like: Array) -> Array:
    if not isinstance(choice, range):
        return choice
    numbers = count_up(len(choice), like)
    numbers = numbers if _is_run(choice) else numbers * choice.step
    return numbers + choice.start if choice.start else numbers
