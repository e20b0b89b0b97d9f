"""Vector arithmetic on the sixteen points of a leaf, one in each lane.

A vector is named by an array and its number there. A leaf has one for each axis. No product is
fused with a sum, so that a distance rounds as the contract says, and a box's never exceeds that of
a point in it.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ._jit import intrinsic, ir, target
from ._jit.emit import Builder, Items, Value, fold_lanes, integer, lane_bits, repeat, splat

LANES = 16


def _load(builder: Builder, items: Items, vector: Value) -> Value:
    return items.load(builder, builder.mul(vector, integer(LANES)), LANES)


def _store(builder: Builder, items: Items, vector: Value, value: Value) -> None:
    items.store(builder, builder.mul(vector, integer(LANES)), value)


def _spread(builder: Builder, items: Items, place: Value) -> Value:
    return splat(builder, builder.load(items.at(builder, place)), LANES)


def _row(builder: Builder, row: Value) -> Value:
    return splat(builder, builder.trunc(row, ir.IntType(32)), LANES)


def _filled(like: Value, number: float) -> Value:
    return like.type([number] * LANES)


def _greater(builder: Builder, left: Value, right: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _is_before(builder: Builder, left: tuple[Value, Value], right: tuple[Value, Value]) -> Value:
    """Compare squares, and then rows."""
    is_tied, is_lower = (
        builder.fcmp_ordered("==", left[0], right[0]),
        builder.icmp_signed("<", left[1], right[1]),
    )
    return builder.or_(
        builder.fcmp_ordered("<", left[0], right[0]), builder.and_(is_tied, is_lower)
    )


def _sums_of_squares(
    builder: Builder,
    leaves: Items,
    leaf: Value,
    dims: Value,
    differences: Callable[[Value, Value], list[Value]],
    count: int = 1,
) -> list[Value]:
    """Sum the squares of the `count` vectors that ``differences(axis, coordinates)`` gives."""

    def step(axis: Value, totals: list[Value]) -> list[Value]:
        own = _load(builder, leaves, builder.add(builder.mul(leaf, dims), axis))
        terms = zip(totals, differences(axis, own), strict=True)
        return [builder.fadd(total, builder.fmul(term, term)) for total, term in terms]

    zero = ir.VectorType(leaves.element, LANES)([-0.0] * LANES)  # Adding this one costs nothing.
    return repeat(builder, integer(0), dims, [zero] * count, step)


@intrinsic
def to_box(
    builder: Builder,
    leaves: Items,
    leaf: Value,
    dims: Value,
    boxes: Items,
    node: Value,
    out: Items,
    vector: Value,
) -> None:
    """Write the squared distances to the nearest point of a box, and then to the farthest."""

    def differences(axis: Value, own: Value) -> list[Value]:
        place = builder.add(builder.mul(builder.add(node, node), dims), axis)
        below = builder.fsub(_spread(builder, boxes, place), own)
        above = builder.fsub(own, _spread(builder, boxes, builder.add(place, dims)))
        is_below = builder.fcmp_ordered(">", below, above)
        gap = _greater(builder, builder.select(is_below, below, above), _filled(own, 0.0))
        return [gap, builder.select(builder.fcmp_ordered("<", below, above), below, above)]

    for number, total in enumerate(_sums_of_squares(builder, leaves, leaf, dims, differences, 2)):
        _store(builder, out, builder.add(vector, integer(number)), total)


def _to_point(
    builder: Builder, leaves: Items, leaf: Value, dims: Value, points: Items, row: Value
) -> Value:
    def differences(axis: Value, own: Value) -> list[Value]:
        place = builder.add(builder.mul(row, dims), axis)
        return [builder.fsub(own, _spread(builder, points, place))]

    return _sums_of_squares(builder, leaves, leaf, dims, differences)[0]


@intrinsic
def to_point(
    builder: Builder, leaves: Items, leaf: Value, dims: Value, points: Items, row: Value, out: Items
) -> None:
    """Write the squared distances to a row of `points`."""
    _store(builder, out, integer(0), _to_point(builder, leaves, leaf, dims, points, row))


@intrinsic
def to_leaf(
    builder: Builder,
    leaves: Items,
    leaf: Value,
    dims: Value,
    others: Items,
    other: Value,
    out: Items,
) -> None:
    """Write a vector of squared distances for each point of another leaf."""
    register_bytes = 1024 if target.has("avx512f") else 8 * target.VECTOR_BYTES  # Half of them.
    count = max(register_bytes // (LANES * leaves.size), 1)
    for first in range(0, LANES, count):

        def differences(axis: Value, own: Value, first: int = first) -> list[Value]:
            start = builder.mul(builder.add(builder.mul(other, dims), axis), integer(LANES))
            places = (builder.add(start, integer(first + lane)) for lane in range(count))
            return [builder.fsub(own, _spread(builder, others, place)) for place in places]

        totals = _sums_of_squares(builder, leaves, leaf, dims, differences, count)
        for lane, total in enumerate(totals, first):
            _store(builder, out, integer(lane), total)


@intrinsic
def lanes_under(
    builder: Builder, squares: Items, vector: Value, others: Items, other: Value
) -> Value:
    """Return a bit for each lane in which the first vector is less than the second."""
    left, right = _load(builder, squares, vector), _load(builder, others, other)
    return lane_bits(builder, builder.fcmp_ordered("<", left, right))


@intrinsic
def lanes_before(
    builder: Builder,
    squares: Items,
    vector: Value,
    row: Value,
    kept: Items,
    rows: Items,
    slot: Value,
) -> Value:
    """Return a bit for each lane in which a square and its row come before those in a slot."""
    own = _load(builder, squares, vector), _row(builder, row)
    other = _load(builder, kept, slot), _load(builder, rows, slot)
    return lane_bits(builder, _is_before(builder, own, other))


@intrinsic
def tally(builder: Builder, tile: Items, bounds: Items, counts: Items, limit: Value) -> Value:
    """Count each lane's squares in a tile that are under its bound, and clear that at `limit`.

    Return a bit for each vector of the tile that had any.
    """
    bound, total = (_load(builder, each, integer(0)) for each in (bounds, counts))
    found = integer(0)
    for vector in map(integer, range(LANES)):
        is_inside = builder.fcmp_ordered("<", _load(builder, tile, vector), bound)
        total = builder.add(total, builder.zext(is_inside, total.type))
        has_any = builder.icmp_signed("!=", lane_bits(builder, is_inside), integer(0))
        found = builder.or_(found, builder.shl(builder.zext(has_any, found.type), vector))
    is_open = builder.icmp_signed("<", total, _row(builder, limit))
    _store(builder, counts, integer(0), total)
    _store(builder, bounds, integer(0), builder.select(is_open, bound, _filled(bound, 0.0)))
    return found


@intrinsic
def flatten(builder: Builder, squares: Items, vector: Value, bound: Items) -> None:
    """Make the squares that are under `bound` zero and the rest infinite, so that rows decide."""
    own = _load(builder, squares, vector)
    is_inside = builder.fcmp_ordered("<", own, _load(builder, bound, integer(0)))
    flat = builder.select(is_inside, _filled(own, 0.0), _filled(own, math.inf))
    _store(builder, squares, vector, flat)


@intrinsic
def insert(
    builder: Builder,
    squares: Items,
    vector: Value,
    row: Value,
    kept: Items,
    rows: Items,
    last: Value,
) -> None:
    """Put a point among the sorted slots 1 to `last`, in each lane where it comes after slot 0."""

    def slot(number: Value) -> tuple[Value, Value]:
        return _load(builder, kept, number), _load(builder, rows, number)

    square, own_row = _load(builder, squares, vector), _row(builder, row)
    is_new = _is_before(builder, slot(integer(0)), (square, own_row))
    own = builder.select(is_new, square, _filled(square, math.inf)), own_row

    def step(number: Value, moving: list[Value]) -> list[Value]:
        held = slot(number)
        gives_way = _is_before(builder, own, held)
        for items, new, old in zip((kept, rows), moving, held, strict=True):
            _store(builder, items, number, builder.select(gives_way, new, old))
        return [builder.select(gives_way, old, new) for new, old in zip(moving, held, strict=True)]

    repeat(builder, integer(1), builder.add(last, integer(1)), list(own), step)


@intrinsic
def approach(
    builder: Builder,
    leaves: Items,
    leaf: Value,
    dims: Value,
    points: Items,
    pick: Value,
    rows: Items,
    clearances: Items,
    widest: Items,
    node: Value,
) -> Value:
    """Lower a leaf's `clearances` to its squared distances from `pick`, or -1 for that row itself.

    Write the greatest to ``widest[node]``, and return the lowest row that has it.
    """
    own, squares = _load(builder, rows, leaf), _to_point(builder, leaves, leaf, dims, points, pick)
    before = _load(builder, clearances, leaf)
    after = builder.select(builder.fcmp_ordered("<", squares, before), squares, before)
    is_out = builder.or_(
        builder.icmp_signed("==", own, _row(builder, pick)),
        builder.icmp_signed("<", own, _filled(own, 0)),
    )
    after = builder.select(is_out, _filled(after, -1.0), after)
    _store(builder, clearances, leaf, after)
    greatest = fold_lanes(builder, after, lambda left, right: _greater(builder, left, right))
    builder.store(greatest, widest.at(builder, node))
    has_it = builder.fcmp_ordered("==", after, splat(builder, greatest, LANES))
    lowest = fold_lanes(
        builder,
        builder.select(has_it, own, _filled(own, 2**31 - 1)),
        lambda left, right: builder.select(builder.icmp_signed("<", left, right), left, right),
    )
    return builder.sext(lowest, ir.IntType(64))
