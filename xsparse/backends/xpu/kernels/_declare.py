"""How a kernel states its arguments and the builds that it needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, TypeVar, cast

import numba_dpex

_F = TypeVar("_F", bound=Callable[..., Any])


class Array(Protocol):
    """A bare pointer: no length, no bounds check, and no counting from the end."""

    def __getitem__(self, place: int) -> Any: ...
    def __setitem__(self, place: int, value: Any) -> None: ...
    def __add__(self, places: int) -> Self: ...


class Divisor(NamedTuple):
    """A positive integer with the constants that turn division by it into a multiplication."""

    value: int
    multiplier: int
    shift: int


# The compiler reads a kernel's annotations by name. Besides these, `int` is an int64.
NdItem: TypeAlias = Any
Plan: TypeAlias = tuple[int, int, int, int, Array]  # For `join`.
Bytes: TypeAlias = Array  # Any dtype, as uint8.
Int32s: TypeAlias = Array
Int64s: TypeAlias = Array
Indices: TypeAlias = Array  # int32 or int64, told apart at run time to save a build.
Words: TypeAlias = Array  # Any dtype, as unsigned integers of the build's width.
Keys: TypeAlias = Array  # The build's integer dtype.
Values: TypeAlias = Array  # The build's dtype.
Totals: TypeAlias = Array  # The build's dtype, or float32 for halves, which come as their bits.
Sums: TypeAlias = Array  # float64, named in the build so that the manifest knows of it.

BOTH_PLANS = ("chunks", "groups")
EVERY_WIDTH = ("u1", "u2", "u4", "u8")
FLOATS = ("f4", "f8")
SUB_GROUP_WIDTH = 16  # The one width that every Intel GPU and the CPU device have.


@dataclass(frozen=True)
class Kernel:
    """A kernel's source and the builds to make of it."""

    function: Callable[..., None]
    name: str
    sub_group_width: int
    plans: tuple[str, ...]
    scratch: tuple[int, int]
    variants: dict[str, tuple[str, ...]]


def kernel(
    *,
    name: str = "",
    plans: tuple[str, ...] = (),
    scratch: tuple[int, int] = (0, 0),
    sub_group_width: int = SUB_GROUP_WIDTH,
    **variants: tuple[str, ...],
) -> Callable[[Callable[..., None]], Kernel]:
    """Declare a kernel, built for each of `plans` and each combination of `variants`.

    With no `plans`, one build serves both and must not use barriers or sub-groups. The `name` is by
    default the function's, and one that ends in a plan is that plan's version of the name before
    it. `scratch` is the local memory that it needs beyond what `scan` uses, in 8-byte words: so
    many per work-group, and so many more per work-item.
    """

    def declare(function: Callable[..., None]) -> Kernel:
        own = tuple(plan for plan in BOTH_PLANS if function.__name__.endswith(f"_{plan}"))
        return Kernel(
            function, name or function.__name__, sub_group_width, own or plans, scratch, variants
        )

    return declare


def inline(function: _F) -> _F:
    """Declare a function that kernels call."""
    return cast(_F, numba_dpex.device_func(function))
