"""What each reduction starts from, and how it combines two states."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from array_api.extend import DType

from ._emitter import Value, select
from .functions import Number, compute

State: TypeAlias = Sequence[Number]


class Monoid(NamedTuple):
    """A reduction whose state has one or more parts, each of its own dtype."""

    identity: Callable[[Sequence[DType]], Sequence[float]]
    combine: Callable[[Sequence[DType], State, State], State]


def _limit(dtype: DType, is_least: bool) -> float:
    if dtype.kind == "f":
        return -math.inf if is_least else math.inf
    return np.iinfo(dtype).min if is_least else np.iinfo(dtype).max


def _of_function(name: str, identity: Callable[[DType], float]) -> Monoid:
    return Monoid(
        lambda dtypes: [identity(dtypes[0])],
        lambda dtypes, a, b: [compute(name, dtypes[0], (a[0], b[0]))],
    )


def _first_extreme(is_max: bool, _dtypes: Sequence[DType], a: State, b: State) -> State:
    """Combine values with their places. NaN is the extreme, and of equals the first wins."""
    (x, i), (y, j) = cast("Sequence[Sequence[Value]]", (a, b))
    wins, ties = y > x if is_max else y < x, x == y
    if x.dtype.kind == "f":
        wins, ties = wins | ((y != y) & (x == x)), ties | ((y != y) & (x != x))
    wins = wins | (ties & (j < i))
    return select(wins, y, x), select(wins, j, i)


def _search(is_max: bool) -> Monoid:
    return Monoid(
        lambda dtypes: [_limit(dtypes[0], is_max), _limit(dtypes[1], False)],
        functools.partial(_first_extreme, is_max),
    )


MONOIDS = {
    "sum": _of_function("add", lambda _: 0),
    "prod": _of_function("multiply", lambda _: 1),
    "max": _of_function("maximum", lambda dtype: _limit(dtype, True)),
    "min": _of_function("minimum", lambda dtype: _limit(dtype, False)),
    "argmax": _search(True),
    "argmin": _search(False),
}
