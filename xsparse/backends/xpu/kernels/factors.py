"""Products of ranges of rows, in which no partial product overflows, underflows or drifts.

A partial product is a mantissa, the rounding error of that mantissa, and a 64-bit exponent. It is
Graillat's compensated product (2009), with the range that ``frexp`` gives. Without the error, a
tree of factors near one rounds the same way at every node.

The rows are the leaves of a segment tree, whose nodes each have `FAN_OUT` children. One launch
builds a level. A work-item then multiplies one column of any range from the few nodes that cover
it, so a long range costs about what a short one does, and the bits do not depend on the plan. The
levels lie one after another in `nodes` and `exponents`. Complex numbers are pairs of floats.

Where order does not matter, `multiply_columns` first takes real factors a pack at a time, and its
nodes are the leaves.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Signature

from . import _packs as packs
from ._arithmetic import divide, small_steps, steps
from ._declare import (
    BOTH_PLANS,
    FLOATS,
    SUB_GROUP_WIDTH,
    Array,
    Divisor,
    Int64s,
    NdItem,
    Plan,
    Values,
    inline,
    kernel,
)
from ._packs import Pack, item_at, select, signed, spread
from ._pointers import builtin, from_bits, item_size
from ._registers import registers
from ._team import Team, join, sub_group

_Typed: TypeAlias = tuple[Signature, Callable[..., ir.Value]]

# A mantissa is from 2 to 4, so that 2**5 of them, even complex, multiply to less than 2**81.
_FAN_BITS = 5
FAN_OUT = 1 << _FAN_BITS
_REAL, _IMAG, _ERROR, _FIELDS = 0, 1, 2, 4  # A product's floats. The error has two parts as well.


class _Tree(NamedTuple):
    rows: Array
    leaf_count: int
    width: int
    is_complex: int
    nodes: Array
    exponents: Array
    leaves: int  # Zero if the leaves are the first level of nodes, and negative if `rows`.


@inline
def _column(tree: _Tree, column: int) -> _Tree:
    """Return the tree that starts at a column."""
    rows, count, width, is_complex, nodes, exponents, leaves = tree
    rows, nodes = rows + (column << is_complex), nodes + _FIELDS * column
    return _Tree(rows, count, width, is_complex, nodes, exponents + column, leaves)


@builtin
def _fma(_: object, a: types.Type, b: types.Type, c: types.Type) -> _Typed:
    """Give ``a * b + c``, rounded once, for floats or packs of them."""

    def emit(context: object, builder: ir.IRBuilder, _: Signature, args: list[ir.Value]) -> object:
        kind = args[0].type
        is_vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        declared = ir.FunctionType(kind, [kind] * 3)
        function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.fma.{suffix}")
        return builder.call(function, args)

    return a(a, a, a), emit


@builtin
def _recast(_: object, like: types.Type, value: types.Type) -> _Typed:
    """See the bits of a value as the type of `like`."""
    return like(like, value), lambda _, builder, __, args: builder.bitcast(args[1], args[0].type)


@builtin
def _bits(_: object, number: types.Float) -> _Typed:
    """Give a float's bits."""

    def emit(context: object, builder: ir.IRBuilder, _: Signature, args: list[ir.Value]) -> object:
        return builder.zext(builder.bitcast(args[0], ir.IntType(number.bitwidth)), ir.IntType(64))

    return types.int64(number), emit


@inline
def _bias(floats: Array) -> int:
    return 127 if item_size(floats) == 4 else 1023


@inline
def _fraction_bits(floats: Array) -> int:
    return 23 if item_size(floats) == 4 else 52


@inline
def _power_of_two(floats: Array, exponent: int) -> float:
    """The exponent is that of a normal number."""
    power: float = from_bits(floats, (exponent + _bias(floats)) << _fraction_bits(floats))
    return power


@inline
def _excess(floats: Array, real: float, imag: float) -> int:
    """Return how many halvings bring the larger part to between 2 and 4, if it is normal."""
    shift, mask = _fraction_bits(floats), 2 * _bias(floats) + 1
    field: int = max(_bits(real) >> shift & mask, _bits(imag) >> shift & mask)
    return min(max(field, 1), mask - 1) - _bias(floats) - 1


@inline
def _sum_error(first: float, second: float, total: float) -> float:
    """Knuth's TwoSum."""
    taken = total - first
    return (first - (total - taken)) + (second - taken)


@inline
def _dot_error(a: float, x: float, b: float, y: float) -> float:
    """Return what ``a * x + b * y`` loses to its three roundings."""
    left, right = a * x, b * y
    lost: float = _fma(a, x, -left) + _fma(b, y, -right)
    return lost + _sum_error(left, right, left + right)


@inline
def _begin(product: Array) -> None:
    zero = from_bits(product, 0)
    product[_REAL], product[_IMAG] = _power_of_two(product, 0), zero
    product[_ERROR + _REAL], product[_ERROR + _IMAG] = zero, zero


@inline
def _multiply(product: Array, is_complex: int, x: float, y: float) -> None:
    a, b = product[_REAL], product[_IMAG]
    c, d = product[_ERROR + _REAL], product[_ERROR + _IMAG]
    if is_complex:
        product[_REAL], product[_IMAG] = a * x - b * y, a * y + b * x
        product[_ERROR + _REAL] = (c * x - d * y) + _dot_error(a, x, -b, y)
        product[_ERROR + _IMAG] = (c * y + d * x) + _dot_error(a, y, b, x)
    else:
        product[_REAL], product[_ERROR + _REAL] = a * x, _fma(c, x, _fma(a, x, -(a * x)))


@inline
def _take_number(product: Array, is_complex: int, numbers: Array, place: int) -> int:
    """Multiply by a number's mantissa, and return its exponent."""
    x, y, exponent = numbers[place << is_complex], from_bits(numbers, 0), 0
    if is_complex:
        y = numbers[2 * place + 1]
    excess = _excess(numbers, x, y)
    if excess == -_bias(numbers):  # It may be subnormal.
        x, y, exponent = x * _power_of_two(numbers, 64), y * _power_of_two(numbers, 64), -64
        excess = _excess(numbers, x, y)
    scale = _power_of_two(numbers, -excess)
    _multiply(product, is_complex, x * scale, y * scale)
    return exponent + excess


@inline
def _take_node(product: Array, tree: _Tree, place: int) -> int:
    node = tree.nodes + _FIELDS * place
    a, b, c, d = product[_REAL], product[_IMAG], node[_ERROR + _REAL], node[_ERROR + _IMAG]
    _multiply(product, tree.is_complex, node[_REAL], node[_IMAG])
    product[_ERROR + _REAL] += a * c - b * d
    product[_ERROR + _IMAG] += a * d + b * c
    exponent: int = tree.exponents[place]
    return exponent


@inline
def _corrected(product: Array, part: int) -> float:
    """Beside an infinity the error is NaN, and adding a zero would lose the sign of another."""
    value: float = product[part]
    error: float = product[_ERROR + part]
    zero: float = from_bits(product, 0)
    return value + error if (error < zero) | (error > zero) else value


@inline
def _rescale(product: Array, part: int, scale: float) -> None:
    value = _corrected(product, part)
    product[_ERROR + part] = _sum_error(product[part], product[_ERROR + part], value) * scale
    product[part] = value * scale


@inline
def _normalise(product: Array) -> int:
    """Bring the mantissa back to between 2 and 4, and return what that adds to the exponent."""
    excess = _excess(product, product[_REAL], product[_IMAG])
    _rescale(product, _REAL, _power_of_two(product, -excess))
    _rescale(product, _IMAG, _power_of_two(product, -excess))
    return excess


@inline
def _take_run(product: Array, tree: _Tree, base: int, start: int, stop: int) -> int:
    """Take up to `FAN_OUT` nodes of the level that starts at `base`, or rows if it is negative."""
    first, last, exponent = start * tree.width, stop * tree.width, 0
    if base >= 0:
        for place in steps(first, last, tree.width):
            exponent += _take_node(product, tree, base * tree.width + place)
    else:
        for place in steps(first, last, tree.width):
            exponent += _take_number(product, tree.is_complex, tree.rows, place)
    return exponent + _normalise(product)


@inline
def _take_range(product: Array, tree: _Tree, start: int, stop: int) -> int:
    """Take an end of the range that makes no whole node, or else go up a level."""
    base, count, exponent = tree.leaves, tree.leaf_count, 0
    while start < stop:
        first, last = start, min((start | FAN_OUT - 1) + 1, stop)
        if start & FAN_OUT - 1:
            start = last
        elif stop & FAN_OUT - 1:
            first, last = stop & -FAN_OUT, stop
            stop = first
        else:
            base, count = 0 if base < 0 else base + count, count >> _FAN_BITS
            start, stop = start >> _FAN_BITS, stop >> _FAN_BITS
            continue
        exponent += _take_run(product, tree, base, first, last)
    return exponent


@inline
def _write(product: Array, exponent: int, is_complex: int, out: Array, place: int) -> None:
    """Scale in two steps, of which only the second can round."""
    limit = 2 * _bias(out) - 2
    exponent = min(max(exponent, -limit), limit)
    first, second = _power_of_two(out, exponent >> 1), _power_of_two(out, (exponent + 1) >> 1)
    out[place << is_complex] = _corrected(product, _REAL) * first * second
    if is_complex:
        out[2 * place + 1] = _corrected(product, _IMAG) * first * second


@inline
def _store(product: Array, node: Array) -> None:
    node[_REAL], node[_ERROR + _REAL] = product[_REAL], product[_ERROR + _REAL]
    node[_IMAG], node[_ERROR + _IMAG] = product[_IMAG], product[_ERROR + _IMAG]


@inline
def _excesses(floats: Array, x: Pack) -> Pack:
    """Do `_excess` for a pack of real numbers."""
    mask = 2 * _bias(floats) + 1
    field = signed(x) >> _fraction_bits(floats) & mask
    return select(field != 0, select(field != mask, field, mask - 1), 1) - (_bias(floats) + 1)


@inline
def _halved(floats: Array, x: Pack, times: Pack) -> Pack:
    scale: Pack = _recast(x, (-times + _bias(floats)) << _fraction_bits(floats))
    return x * scale


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def multiply_columns(
    item: NdItem,
    plan: Plan,
    x: Values,
    size: int,
    width: int,
    blocks: Divisor,
    span: int,
    parts: Divisor,
    nodes: Values,
    exponents: Int64s,
) -> None:
    """Make a node of each column of each part of `span` rows, in lines of `size` real numbers.

    A line's last row may be short. A row has `blocks` packs, of which the last may overlap.
    """
    team = join(item, plan)
    zero = packs.zero_pack(plan[4], x)
    product = registers(from_bits(x, 0))
    for job in steps(team.start + team.lane, team.stop, team.lanes):
        row, block = divide(job, blocks)
        line, part = divide(row, parts)
        own, top = block * packs.length(zero), part * span * width
        column, items = min(own, width - packs.length(zero)), x + line * size
        high, low, total = spread(zero, 1), zero, signed(zero)
        place, stop = top, min(top + span * width, size)
        while place + width <= stop:
            for _ in steps(0, FAN_OUT, 1):
                if place + width > stop:
                    break
                factor = packs.load(zero, items, place + column)
                is_tiny = _excesses(x, factor) == -_bias(x)
                lift = select(is_tiny, spread(total, -64), 0)
                factor = _halved(x, factor, lift)
                excess = _excesses(x, factor)
                factor = _halved(x, factor, excess)
                low = _fma(low, factor, _fma(high, factor, -(high * factor)))
                high, total, place = high * factor, total + excess + lift, place + width
            excess = _excesses(x, high)
            high, low, total = _halved(x, high, excess), _halved(x, low, excess), total + excess
        for each in steps(own, column + packs.length(zero), 1):
            _begin(product)
            product[_REAL], product[_ERROR] = (
                item_at(high, each - column),
                item_at(low, each - column),
            )
            exponent = item_at(total, each - column) + 0
            if place + each < stop:
                exponent += _take_number(product, 0, items, place + each)
            exponents[row * width + each] = exponent + _normalise(product)
            _store(product, nodes + _FIELDS * (row * width + each))


@kernel(Values=FLOATS)
def multiply_level(
    item: NdItem,
    plan: Plan,
    rows: Values,
    count: int,
    width: Divisor,
    is_complex: int,
    nodes: Values,
    exponents: Int64s,
    leaves: int,
    below: int,
    base: int,
) -> None:
    """Build the level at `base` from the one at `below`, or from the rows if that is negative."""
    team = join(item, plan)
    tree = _Tree(rows, count, width.value, is_complex, nodes, exponents, leaves)
    product = registers(from_bits(rows, 0))
    for job in steps(team.start + team.lane, team.stop, team.lanes):
        node, column = divide(job, width)
        place, first = base * width.value + job, node << _FAN_BITS
        _begin(product)
        exponents[place] = _take_run(product, _column(tree, column), below, first, first + FAN_OUT)
        _store(product, nodes + _FIELDS * place)


@inline
def _first_job(team: Team) -> int:
    """Go by sub-groups, which fixes their width. At twice that, a range's registers spill."""
    if team.solo:
        return team.start
    group, lane = sub_group(team)
    return team.start + group * SUB_GROUP_WIDTH + lane


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def multiply_ranges(
    item: NdItem,
    plan: Plan,
    rows: Values,
    count: int,
    width: Divisor,
    is_complex: int,
    nodes: Values,
    exponents: Int64s,
    leaves: int,
    length: int,
    offsets: Int64s,
    has_initial: int,
    initial_mantissas: Values,
    initial_exponents: Int64s,
    out: Values,
) -> None:
    """Multiply ranges of `length` rows, or those between `offsets` if that is zero."""
    team = join(item, plan)
    tree = _Tree(rows, count, width.value, is_complex, nodes, exponents, leaves)
    product = registers(from_bits(rows, 0))
    for job in steps(_first_job(team), team.stop, team.lanes):
        line, column = divide(job, width)
        start, stop, exponent = line * length, (line + 1) * length, 0
        if not length:
            start, stop = offsets[line], offsets[line + 1]
        _begin(product)
        if has_initial:
            exponent = _take_number(product, is_complex, initial_mantissas, line)
            exponent += initial_exponents[line]
        exponent += _take_range(product, _column(tree, column), start, stop)
        _write(product, exponent, is_complex, out, job)


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def running_products(
    item: NdItem,
    plan: Plan,
    rows: Values,
    count: int,
    width: Divisor,
    is_complex: int,
    nodes: Values,
    exponents: Int64s,
    leaves: int,
    length: int,
    span: int,
    parts: Divisor,
    initial: int,
    out: Values,
) -> None:
    """Write the running products of `span` rows of a line, after `initial` rows of one."""
    team = join(item, plan)
    tree = _Tree(rows, count, width.value, is_complex, nodes, exponents, leaves)
    product = registers(from_bits(rows, 0))
    for job in steps(_first_job(team), team.stop, team.lanes):
        rest, column = divide(job, width)
        line, part = divide(rest, parts)
        _begin(product)
        start = line * length + part * span
        exponent = _take_range(product, _column(tree, column), line * length, start)
        place = start * width.value + column
        results = out + ((line + 1) * initial * width.value << is_complex)
        if initial and not part:
            _write(product, 0, is_complex, results, place - width.value)
        for row in small_steps(0, min(span, length - part * span), 1):
            exponent += _take_number(product, is_complex, rows, place)
            _write(product, exponent, is_complex, results, place)
            place += width.value
            if row & FAN_OUT - 1 == FAN_OUT - 1:
                exponent += _normalise(product)
