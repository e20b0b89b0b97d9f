"""The union of two sets of runs, with or without arithmetic on their values.

Chunks are equal lengths of the merge path, on which each key and each end of a run is a step, so
neither long nor empty runs upset the balance. A chunk merges into its thread's scratch, learns
from the chunk before where its output starts, and copies it there: memory is crossed only once.

On a busy machine the chunk before may have lost its core, and waiting would make every thread take
turns. So the chain breaks instead: from there on each chunk parks its output where it would start
if all before it were as long as can be, and the gaps are closed at the end.
"""

from __future__ import annotations

from typing import get_args

import numpy as np

from array_api.backend import Segments, implements
from array_api.extend import ALL
from xsparse.ops import merging

from .._instructions import LINE, address, choose, copy_items, lowest_bit, opaque, prefetch
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, helper, intrinsic, ir
from .._jit.emit import Builder, Items, Value, integer, lane_bits, spin_wait, splat
from .._memory import Buffer, empty
from .._rows import signed

_OPERATIONS = *get_args(merging.Arithmetic), *get_args(merging.Ordering)
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MAXIMUM, _MINIMUM, _LESS, _LESS_EQUAL, _EQUAL = range(9)
_BLOCK = 8
_CHAIN_BROKEN = 2**62
_SENTINEL = -1  # As an unsigned key, greater than any other.
# Numba has no float16, and rounds complex products and quotients unlike NumPy.
_REAL = [dtype for dtype in ALL if dtype.kind in "iuf" and dtype != np.float16]
_ORDERED = np.int32, np.int64, np.float32, np.float64


@implements(merging.merge)
def plain_merge(
    _: Split, left: Segments[Buffer], right: Segments[Buffer]
) -> tuple[Segments[Buffer], Buffer, Buffer]:
    keys, split = np.concat([left.keys, right.keys]), len(left.keys)
    runs, linear = len(left.offsets) - 1, keys
    if runs > 1:
        # Ranks stand for keys so large that a run's number would not fit beside them.
        is_wide = (int(keys.max(initial=0)) + 1) * runs >= 2**63
        linear = np.unique_inverse(keys)[1] if is_wide else keys
        bases = np.arange(runs) * (int(linear.max(initial=0)) + 1)
        counts = [side.offsets[1:] - side.offsets[:-1] for side in (left, right)]
        linear = linear + np.concat([bases.repeat(each) for each in counts])
    order = linear.argsort(kind="stable")  # Which finds the two sorted halves, and merges them.
    ordered, is_new = linear.take(order), np.ones(len(keys) + 1, bool)
    is_new[1:-1] = ordered[1:] != ordered[:-1]
    (starts,) = is_new.nonzero()
    first, last = order.take(starts[:-1]), order.take(starts[1:] - 1)
    union = Segments(starts.searchsorted(left.offsets + right.offsets), keys.take(first))
    # Masks of sign bits, where `where` would mispredict every other entry.
    return union, first | ~((first - split) >> 63), (last - split) | ((last - split) >> 63)


def _steps(left: Segments[Buffer], right: Segments[Buffer], *_: object) -> int:
    return 32 * (left.keys.size + right.keys.size) + left.offsets.size


@implements(merging.merge, work=_steps)
def merge(
    split: Split, left: Segments[Buffer], right: Segments[Buffer]
) -> tuple[Segments[Buffer], Buffer, Buffer]:
    absent = np.full(3, -1, np.int64)
    union, places, _ = _run(split, left, right, (absent, absent, absent), operation=None)
    return union, places[0], places[1]


@implements(merging.merge_values, dtypes=_REAL, work=_steps)
def merge_values(
    split: Split,
    left: Segments[Buffer],
    right: Segments[Buffer],
    left_values: Buffer,
    right_values: Buffer,
    operation: merging.Arithmetic,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Buffer], Buffer]:
    dtype = left_values.dtype
    values = signed(left_values), signed(right_values), signed(np.array(fills, dtype))
    arguments = split, left, right, values, _OPERATIONS.index(operation)
    # Zero times a finite number is dropped, so then only the keys on both sides matter.
    union, (result,), is_whole = _run(
        *arguments, intersect=operation == "multiply" and not any(fills)
    )
    if not is_whole:
        union, (result,), _ = _run(*arguments)
    return union, result.view(dtype)


@implements(merging.merge_compared, dtypes=_ORDERED, work=_steps)
def merge_compared(
    split: Split,
    left: Segments[Buffer],
    right: Segments[Buffer],
    left_values: Buffer,
    right_values: Buffer,
    operation: merging.Ordering,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Buffer], Buffer]:
    values = left_values, right_values, np.array(fills, left_values.dtype)
    union, (result,), _ = _run(split, left, right, values, _OPERATIONS.index(operation))
    return union, result


def _run(
    split: Split,
    left: Segments[Buffer],
    right: Segments[Buffer],
    values: tuple[Buffer, Buffer, Buffer],
    operation: int | None,
    intersect: bool = False,
) -> tuple[Segments[Buffer], list[Buffer], bool]:
    """Merge, and tell whether that is whole: an intersection is not, given a NaN or infinity."""
    runs, sizes = len(left.offsets) - 1, (len(left.keys), len(right.keys))
    steps, capacity = sum(sizes) + runs, min(sizes) if intersect else sum(sizes)
    step, dtype = split.step(32), values[0].dtype
    offsets, keys = empty((runs + 1,), np.int64), empty((capacity,), left.keys.dtype)
    outputs = [empty((capacity,), dtype) for _ in range(2 if operation is None else 1)]
    totals = np.full(chunk_count(steps, step) + 1, -1, np.int64)
    failed = np.zeros(1, np.int64)
    parked = empty((len(totals) - 1, 4), np.int64)
    offsets[0] = totals[0] = 0
    # A chunk can be one step longer, so as not to part two equal keys.
    # Unsigned keys are compared through the carry flag, which can be added to a place directly.
    unsigned = f"u{keys.itemsize}"
    scratch = [Scratch(step + 1, kind) for kind in (unsigned, unsigned, dtype, dtype)]
    _merge(
        steps,
        step,
        *(left.offsets, left.keys.view(unsigned), right.offsets, right.keys.view(unsigned)),
        *(runs, *values, operation or 0, intersect, failed),
        *scratch,
        *(totals, parked, offsets, keys, outputs[0], outputs[-1]),
        places=operation is None,
    )
    total = _close_gaps(totals, parked, offsets, [keys, *outputs])
    keys, *outputs = (_trimmed(each, total) for each in (keys, *outputs))
    return Segments(offsets, keys), outputs, not failed[0]


def _close_gaps(totals: Buffer, parked: Buffer, offsets: Buffer, outputs: list[Buffer]) -> int:
    """Move parked chunks to where they belong, and return the length of the output."""
    chained = int(totals.searchsorted(_CHAIN_BROKEN)) - 1
    total = int(totals[chained])
    for place, count, first_run, last_run in parked[chained:].tolist():
        offsets[first_run + 1 : last_run + 1] += total
        for output in outputs:
            output[total : total + count] = output[place : place + count]
        total += count
    return total


def _trimmed(buffer: Buffer, length: int) -> Buffer:
    """Cut to `length`, copying if a view would keep more memory idle than it uses."""
    if 2 * length >= len(buffer):
        return buffer[:length]
    copy = empty((length,), buffer.dtype)
    copy[:] = buffer[:length]
    return copy


@intrinsic
def _chain_total(builder: Builder, totals: Items, chunk: Value, count: Value) -> Value:
    """Return the total before this chunk, and pass it on with `count` added, or `_CHAIN_BROKEN`."""
    before = spin_wait(builder, totals.at(builder, chunk), integer(0))
    is_known = builder.icmp_unsigned("<", before, integer(_CHAIN_BROKEN))
    after = builder.select(is_known, builder.add(before, count), integer(_CHAIN_BROKEN))
    builder.store_atomic(after, totals.at(builder, builder.add(chunk, integer(1))), "release", 8)
    return builder.select(is_known, before, integer(_CHAIN_BROKEN))


@intrinsic
def _common(builder: Builder, left: Items, i: Value, right: Items, j: Value) -> Value:
    """Return a bit for each key in a block of `left` that is also in a block of `right`."""
    block, found = left.load(builder, i, _BLOCK), None
    for lane in range(_BLOCK):
        key = builder.load(right.at(builder, builder.add(j, integer(lane))))
        equal = builder.icmp_signed("==", block, splat(builder, key, _BLOCK))
        found = equal if found is None else builder.or_(found, equal)
    return lane_bits(builder, found)


@intrinsic
def _lanes_equal(builder: Builder, keys: Items, place: Value, key: Value) -> Value:
    """Return a bit for each key in a block that equals `key`."""
    wanted = splat(
        builder, key if keys.element == ir.IntType(64) else builder.trunc(key, keys.element), _BLOCK
    )
    return lane_bits(builder, builder.icmp_signed("==", keys.load(builder, place, _BLOCK), wanted))


@helper
def _locate(
    left_offsets: Pointer, left: Pointer, right_offsets: Pointer, right: Pointer, runs: int, at: int
) -> tuple[int, int, int]:
    """Return the run, and the place on each side, that the path has reached after `at` steps."""
    run, high = 0, runs
    while run < high:
        middle = (run + high + 1) >> 1
        if left_offsets[middle] + right_offsets[middle] + middle <= at:
            run = middle
        else:
            high = middle - 1
    if run == runs:
        return run, left_offsets[run], right_offsets[run]
    both = at - run
    i = max(left_offsets[run], both - right_offsets[run + 1])
    high = min(left_offsets[run + 1], both - right_offsets[run])
    while i < high:
        middle = (i + high) >> 1
        if left[middle] <= right[both - middle - 1]:
            i = middle + 1
        else:
            high = middle
    j = both - i
    if i > left_offsets[run] and j < right_offsets[run + 1] and left[i - 1] == right[j]:
        j += 1
    return run, i, j


@helper
def _load_ahead(first: int, last: int) -> None:
    """Fetch keys in one burst: inside the merge, every miss would stall it."""
    for line in range(first, last, LINE):
        prefetch(line)


@helper
def _all_finite(values: Pointer, start: int, stop: int) -> bool:
    others = 0
    for i in range(start, stop):
        difference = values[i] - values[i]
        others |= difference != difference
    return others == 0


@helper
def _settle(
    keys: Pointer, rivals: Pointer, a: Pointer, b: Pointer, count: int, a_fill: float, b_fill: float
) -> None:
    """Keep the lesser key of each step, and give the side that did not move its fill."""
    for k in range(count):
        x, y, left_value, right_value = keys[k], rivals[k], a[k], b[k]
        keys[k] = x if x < y else y
        a[k], b[k] = left_value if x <= y else a_fill, right_value if y <= x else b_fill


@helper
def _is_kept(value: float, fill: float) -> bool:
    return (value != fill) & ((value == value) | (fill == fill))


@helper
def _combine(operation: int, a: Pointer, b: Pointer, count: int, fill: float) -> int:
    """Put the results in `a`, and count those that are not `fill`."""
    if operation == _ADD:
        for k in range(count):
            a[k] += b[k]
    elif operation == _SUBTRACT:
        for k in range(count):
            a[k] -= b[k]
    elif operation == _MULTIPLY:
        for k in range(count):
            a[k] *= b[k]
    elif operation == _DIVIDE:
        for k in range(count):
            a[k] /= b[k]
    elif operation <= _MINIMUM:
        for k in range(count):
            x, y = a[k], b[k]
            a[k] = x if ((x > y) if operation == _MAXIMUM else (x < y)) | (x != x) else y
    else:
        is_order, is_negated = operation <= _LESS_EQUAL, operation > _EQUAL
        for k in range(count):
            holds = ((a[k] < b[k]) & is_order) | ((a[k] == b[k]) & (operation != _LESS))
            a[k] = holds != is_negated
    kept = 0
    for k in range(count):
        kept += _is_kept(a[k], fill)
    return kept


@Loop
def _merge(
    chunk: int,
    start: int,
    stop: int,
    left_offsets: Pointer,
    left: Pointer,
    right_offsets: Pointer,
    right: Pointer,
    runs: int,
    left_values: Pointer,
    right_values: Pointer,
    fills: Pointer,
    operation: int,
    intersect: int,
    failed: Pointer,
    keys: Pointer,
    rivals: Pointer,
    a: Pointer,
    b: Pointer,
    totals: Pointer,
    parked: Pointer,
    offsets: Pointer,
    out_keys: Pointer,
    out_a: Pointer,
    out_b: Pointer,
    places: int,
) -> None:
    # Each step records the next key and value (or place) of both sides, and leaves it to a later,
    # vectorised pass to see which side moved. So a step waits only for one load and a comparison.
    first_run, i, j = _locate(left_offsets, left, right_offsets, right, runs, start)
    last_run, i_stop, j_stop = _locate(left_offsets, left, right_offsets, right, runs, stop)
    _load_ahead(address(left, i), address(left, i_stop))
    _load_ahead(address(right, j), address(right, j_stop))
    if intersect and not (
        _all_finite(left_values, i, i_stop) and _all_finite(right_values, j, j_stop)
    ):
        failed[0] = 1
    k, i_start, j_start = 0, i, j
    for run in range(first_run, min(last_run + 1, runs)):
        i_end, j_end = min(left_offsets[run + 1], i_stop), min(right_offsets[run + 1], j_stop)
        if intersect and not places:
            # Comparing whole blocks pays only while few keys are common.
            while i + _BLOCK <= i_end and j + _BLOCK <= j_end and 4 * k <= i - i_start:
                found = _common(left, i, right, j)
                while found:
                    mine = i + lowest_bit(found)
                    other = j + lowest_bit(_lanes_equal(right, j, left[mine]))
                    keys[k], a[k], b[k] = left[mine], left_values[mine], right_values[other]
                    k += 1
                    found &= found - 1
                x, y = left[i + _BLOCK - 1], right[j + _BLOCK - 1]
                i, j = choose(x <= y, i + _BLOCK, i), choose(y <= x, j + _BLOCK, j)
            while i < i_end and j < j_end:
                x, y = left[i], right[j]
                keys[k], a[k], b[k] = x, left_values[i], right_values[j]
                i, j, k = i + (x <= y), j + (y <= x), k + (x == y)
        else:
            while i < i_end and j < j_end:
                x, y = left[i], right[j]
                keys[k], a[k] = x, i if places else left_values[i]
                rivals[k], b[k] = y, j if places else right_values[j]
                i, j, k = i + (x <= y), j + (y <= x), k + 1
            # These are mostly a key or two, too few to repay setting up vectors.
            while i < i_end:
                keys[k], rivals[k], a[k] = left[i], _SENTINEL, i if places else left_values[i]
                i, k = i + 1, opaque(k + 1)
            while j < j_end:
                keys[k], rivals[k], b[k] = _SENTINEL, right[j], j if places else right_values[j]
                j, k = j + 1, opaque(k + 1)
        i, j = i_end, j_end
        if run < last_run:
            offsets[run + 1] = k

    if not intersect:
        _settle(keys, rivals, a, b, k, fills[0], fills[1])
    count = k if places else _combine(operation, a, b, k, fills[2])
    if count < k:
        read = kept = 0
        for run in range(first_run, last_run + 1):
            end = offsets[run + 1] if run < last_run else k
            while read < end:
                value = a[read]
                keys[kept], a[kept] = keys[read], value
                read, kept = read + 1, kept + _is_kept(value, fills[2])
            if run < last_run:
                offsets[run + 1] = kept

    base = _chain_total(totals, chunk, count)
    if base == _CHAIN_BROKEN:
        base = i_start + j_start
        if intersect:
            base = i_start if left_offsets[runs] <= right_offsets[runs] else j_start
        parked[4 * chunk], parked[4 * chunk + 1] = base, count
        parked[4 * chunk + 2], parked[4 * chunk + 3] = first_run, last_run
    else:
        for run in range(first_run, last_run):
            offsets[run + 1] += base
    copy_items(out_keys, base, keys, 0, count)
    copy_items(out_a, base, a, 0, count)
    if places:
        copy_items(out_b, base, b, 0, count)
