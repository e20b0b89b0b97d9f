"""The standard's dense functions as expressions of whole arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from array_api.extend import DType

from . import functions, graph, strided
from ._emitter import BOOL, FLOAT16, FLOAT32, INT64, UINT8
from .graph import Applied, Node, Position, Reduced, Scalar
from .parsing import REDUCTIONS
from .strided import Shape, View, row_major

Given: TypeAlias = Node | int
"""An array, or the slot of a Python number, whose dtype depends on the call."""

_PREDICATES = frozenset(("isfinite", "isinf", "isnan", "signbit"))
_COMPARISONS = frozenset(("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"))


def typed(x: Given, dtype: DType) -> Node:
    """Return an operand as a node of `dtype`."""
    return Scalar(dtype, slot=x) if isinstance(x, int) else graph.cast(x, dtype)


def _common(*operands: Given) -> DType:
    dtypes = {each.dtype for each in operands if isinstance(each, Node)}
    return dtypes.pop() if len(dtypes) == 1 else np.result_type(*dtypes)


def _real(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def _elementwise(name: str, *operands: Given) -> Node:
    dtype = _common(*operands)
    if name in _COMPARISONS:
        arrays = [each for each in operands if isinstance(each, Node)]
        if dtype.kind == "f" and all(each.dtype.kind in "iu" for each in arrays):
            wide = (graph.cast(each, np.dtype(f"{each.dtype.kind}8")) for each in arrays)
            return Applied(name, BOOL, Applied("mixed_order", INT64, *wide), Scalar(INT64))
    result = BOOL if name in _PREDICATES or name in _COMPARISONS else dtype
    result = _real(result) if name in ("abs", "real", "imag") else result
    return Applied(name, result, *[typed(each, dtype) for each in operands])


def _of(name: str, x: Node, *others: Node | float) -> Node:
    given = (each if isinstance(each, Node) else Scalar(x.dtype, number=each) for each in others)
    return _elementwise(name, x, *given)


def _where(condition: Given, x: Given, y: Given) -> Node:
    dtype = _common(x, y)
    return Applied("where", dtype, typed(condition, BOOL), typed(x, dtype), typed(y, dtype))


def _clip(x: Node, lower: Given, upper: Given) -> Node:
    return _elementwise("minimum", _elementwise("maximum", x, lower), upper)


def _composed_power(x: Node, exponent: float) -> Node:
    if exponent in (3, 4):
        square = _of("square", x)
        return _of("multiply", square, x if exponent == 3 else square)
    root = _of("half_power", x)
    if exponent == 1.5:
        return _of("multiply", root, _of("abs", x))
    inverse = _of("reciprocal", root)
    return inverse if exponent == -0.5 else _of("divide", inverse, _of("abs", x))


def _divide_by_number(x: Node, divisor: Given, multiplier: Given, shift: Given, name: str) -> Node:
    quotient = _elementwise("floor_divide_by_number", x, multiplier, shift)
    if name == "floor_divide":
        return quotient
    return _of("subtract", x, _elementwise("multiply", quotient, divisor))


def _filled(x: Node, shape: Shape) -> Node:
    return Applied("copy", x.dtype, x, like=View(shape, row_major(shape)))


def _assigned(x: Given, kind: graph.ArrayType) -> Node:
    """Return what an array of that type holds once `x` is assigned to all of it."""
    return Applied("copy", kind[0], typed(x, kind[0]), like=View(*kind[1:]))


def _overlay(
    old: Given, x: Given, kind: graph.ArrayType, shape: Shape, box: Shape, start: Shape
) -> Node:
    """Do the same for a part of `shape`, a `box` but for axes of one. An `old` number is unset."""
    piece = graph.viewed(_filled(typed(x, kind[0]), shape), View(box, row_major(box)))
    return graph.overlaid(old if isinstance(old, Node) else None, piece, start, View(*kind[1:]))


def _arange(first: Given, step: Given, size: int, dtype: DType) -> Node:
    wide = FLOAT32 if dtype == FLOAT16 else dtype
    counts = graph.cast(graph.coordinate((size,), 0), wide)
    steps = _where(_of("equal", counts, 0), counts, _elementwise("multiply", counts, step))
    return graph.cast(_elementwise("add", steps, first), dtype)


def _is_on_side(name: str, shape: Shape, k: int) -> Node:
    """Compare each element's diagonal with the diagonal `k`."""
    return _of(name, Position(View(shape, (*[0] * (len(shape) - 2), -1, 1), -k)), 0)


def _triangle(name: str, x: Node, k: int) -> Node:
    inside, like = _is_on_side(name, x.shape, k), View(x.shape, row_major(x.shape))
    return Applied("where", x.dtype, inside, x, Scalar(x.dtype), like=like)


def _roll(x: Node, shifts: Shape, axes: Shape) -> Node:
    like = View(x.shape, strided.laid_out_like(x.shape, [x.strides]))
    for shift, axis in zip(shifts, axes, strict=True):
        lead, corner = (slice(None),) * axis, [0] * len(x.shape)
        cut, corner[axis] = x.shape[axis] - shift, shift
        head, tail = (
            graph.viewed(x, strided.subscripted(x.view, (*lead, part)))
            for part in (slice(cut), slice(cut, None))
        )
        wrapped = graph.overlaid(None, tail, (0,) * len(corner), like) if shift else None
        x = graph.overlaid(wrapped, head, tuple(corner), like)
    return x


def _diagonal(x: Node, offset: int) -> Node:
    *leading, down, across = x.strides
    (height, width), row, column = x.shape[-2:], max(-offset, 0), max(offset, 0)
    shape = (*x.shape[:-2], max(min(height - row, width - column), 0))
    start = x.view.offset + row * down + column * across
    return _filled(graph.viewed(x, View(shape, (*leading, down + across), start)), shape)


def _element_offsets(index: Node, extent: int, stride: int) -> Node:
    """Return where the elements lie that an index names, which may count from the end."""
    index = graph.cast(index, INT64) if abs(extent * stride) >= 2**31 or extent >= 2**31 else index
    wrapped = _where(_of("less", index, 0), _of("add", index, extent), index)
    return wrapped if stride == 1 else _of("multiply", wrapped, stride)


def _take_along_axis(x: Node, index: Node, axis: int) -> Node:
    strides = (*x.strides[:axis], 0, *x.strides[axis + 1 :])
    offsets = _element_offsets(index, x.shape[axis], x.strides[axis])
    return graph.Gathered(x, View(index.shape, strides, x.view.offset), offsets)


def _gather(x: Node, index: Node) -> Node:
    """Take along the middle one of three axes."""
    shape = (x.shape[0], index.size, x.shape[2])
    line = graph.viewed(index, strided.subscripted(index.view, (None, slice(None), None)))
    offsets = _element_offsets(line, x.shape[1], x.strides[1])
    return graph.Gathered(x, View(shape, (x.strides[0], 0, x.strides[2]), x.view.offset), offsets)


def scatter(target: Node, rows: Given, *indices: Node) -> graph.Write:
    """Store a row of `rows` at each place that the indices of the leading axes name."""
    count, (extents, strides, start) = len(indices), target.view
    terms = map(_element_offsets, indices, extents, strides)
    offsets = functools.reduce(functools.partial(_of, "add"), [graph.cast(x, INT64) for x in terms])
    offsets = graph.viewed(
        offsets, strided.subscripted(offsets.view, (..., *[None] * len(extents[count:])))
    )
    line = View((offsets.size, *extents[count:]), (0, *strides[count:]), start)
    return graph.Write(graph.viewed(target, line), typed(rows, target.dtype), {}, offsets)


def _spmv(*operands: Node) -> Node:
    whole = (x if x.base is x and x.strides == (1,) else _filled(x, x.shape) for x in operands)
    return graph.RowProducts(*whole)


def _count(x: Node, axes: Shape) -> int:
    return math.prod([x.shape[axis] for axis in axes])


def _once(x: Node, axes: Shape) -> Node:
    """Leave out the repeats along `axes`: a view that repeats may be far larger than any memory."""
    shape = [min(n, 1) if a in axes and not x.strides[a] else n for a, n in enumerate(x.shape)]
    return graph.viewed(x, x.view._replace(shape=tuple(shape)))


def _reduce(monoid: str, x: Node, axes: Shape, keepdims: bool, dtype: DType) -> Node:
    """Reduce in `dtype`, or for booleans and float16 in one that holds them."""
    wide = UINT8 if dtype == BOOL else FLOAT32 if dtype == FLOAT16 else dtype
    result: Node = Reduced(monoid, [graph.cast(graph.cast(x, dtype), wide)], axes, keepdims)
    if not x.size:
        result = _filled(Scalar(wide, number=monoid != "sum" and monoid != "max"), result.shape)
    return graph.cast(result, dtype)


def _sum(x: Node, axes: Shape, keepdims: bool, dtype: DType) -> Node:
    once = _once(x, axes)
    total = _reduce("sum" if dtype != BOOL else "max", once, axes, keepdims, dtype)
    if once.size == x.size or dtype == BOOL:
        return total
    return _by_count("multiply", total, x.size // once.size)


def _by_count(name: str, x: Node, count: float) -> Node:
    """Multiply or divide by a real number, which leaves an infinite complex part on its own."""
    if x.dtype.kind != "c":
        return _of(name, x, count)
    parts = (_of(name, _of(part, x), count) for part in ("real", "imag"))
    return Applied("complex", x.dtype, *parts)


def _extreme(monoid: str, x: Node, axes: Shape, keepdims: bool, dtype: DType | None = None) -> Node:
    return _reduce(monoid, _once(x, axes), axes, keepdims, x.dtype if dtype is None else dtype)


def _count_nonzero(x: Node, axes: Shape, keepdims: bool) -> Node:
    once = _once(x, axes)
    total = _reduce("sum", graph.cast(once, BOOL), axes, keepdims, INT64)
    return total if once.size == x.size else _of("multiply", total, x.size // once.size)


def _mean(x: Node, axes: Shape, keepdims: bool) -> Node:
    once = _once(x, axes)
    return _by_count("divide", _sum(once, axes, keepdims, x.dtype), _count(once, axes))


def _var(x: Node, axes: Shape, keepdims: bool, correction: float) -> Node:
    deviation = _of("subtract", x, _mean(x, axes, True))
    squares = _of("square", _of("real", deviation))
    if x.dtype.kind == "c":
        squares = _of("add", squares, _of("square", _of("imag", deviation)))
    return _of("divide", _sum(squares, axes, keepdims, squares.dtype), _count(x, axes) - correction)


def _find(monoid: str, x: Node, axis: int | None, keepdims: bool) -> Node:
    axes = tuple(range(len(x.shape))) if axis is None else (axis,)
    place = (
        Position(View(x.shape, row_major(x.shape)))
        if axis is None
        else graph.coordinate(x.shape, axis)
    )
    values = graph.cast(x, {BOOL: UINT8, FLOAT16: FLOAT32}.get(x.dtype, x.dtype))
    return Applied(
        "astype" if place.dtype != INT64 else "copy",
        INT64,
        Reduced(monoid, [values, place], axes, keepdims, part=1),
    )


def _dot(x: Node, y: Node) -> Node:
    dtype = FLOAT32 if x.dtype == FLOAT16 else x.dtype
    terms = _of("multiply", graph.cast(x, dtype), graph.cast(y, dtype))
    return graph.cast(_sum(terms, (len(terms.shape) - 1,), False, dtype), x.dtype)


def _matmul(x: Node, y: Node) -> Node:
    if len(y.shape) == 1:
        return _dot(x, y)
    last = len(y.shape) - 1
    return _dot(x, graph.viewed(y, strided.permuted(y.view, [*range(last - 1), last, last - 1])))


_BUILDERS: dict[str, Callable[..., Node]] = {
    **{name: functools.partial(_elementwise, name) for name in functions.NAMES},
    "all": lambda x, axes, keepdims: _extreme("min", x, axes, keepdims, BOOL),
    "any": lambda x, axes, keepdims: _extreme("max", x, axes, keepdims, BOOL),
    "arange": _arange,
    "argmax": functools.partial(_find, "argmax"),
    "argmin": functools.partial(_find, "argmin"),
    "assign": _assigned,
    "astype": lambda x, dtype: Applied("copy" if dtype == x.dtype else "astype", dtype, x),
    "clip": _clip,
    "composed_power": _composed_power,
    "copy": lambda x: _filled(x, x.shape),
    "count_nonzero": _count_nonzero,
    "divide_by_number": _divide_by_number,
    "eye": lambda shape, k, dtype: _filled(
        graph.cast(_is_on_side("equal", shape, k), dtype), shape
    ),
    "full": lambda value, shape, dtype: _filled(typed(value, dtype), shape),
    "gather": _gather,
    "linalg.diagonal": _diagonal,
    "matmul": _matmul,
    "max": functools.partial(_extreme, "max"),
    "mean": _mean,
    "min": functools.partial(_extreme, "min"),
    "overlay": _overlay,
    "prod": functools.partial(_reduce, "prod"),
    "roll": _roll,
    "spmv": _spmv,
    "std": lambda *call: _of("sqrt", _var(*call)),
    "sum": _sum,
    "take_along_axis": _take_along_axis,
    "tril": functools.partial(_triangle, "less_equal"),
    "triu": functools.partial(_triangle, "greater_equal"),
    "var": _var,
    "vecdot": lambda x, y: _dot(_of("conj", x), y),
    "view": graph.Viewed,
    "where": _where,
}


REDUCING = frozenset((*REDUCTIONS, "prod", "matmul", "vecdot", "spmv"))
"""The calls that read much more than they give."""

# A profile names a call as the user made it.
_LABELS = {"composed_power": "pow", "half_power": "pow", "divide_by_number": "floor_divide"}
_LABELS |= {"overlay": "assign", "spmv": "matmul", "view": ""}


def build(name: str, operands: Sequence[Given], options: Sequence[object]) -> Node:
    """Return the node of a call that has been parsed. It is a new array, with dense strides."""
    node = _BUILDERS[name](*operands, *options)
    node.label = _LABELS.get(name, name)
    return node
