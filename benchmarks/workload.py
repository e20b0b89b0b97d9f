"""What a row of the benchmark is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

# An array or a model of whichever library is timed. Most of those have no types, and none is
# installed for the type check.
PeerObject: TypeAlias = Any
Calls: TypeAlias = dict[str, Callable[..., object]]


@dataclass(frozen=True)
class Workload:
    """One job, as each library would be asked to do it.

    Attributes
    ----------
    make
        Builds the inputs as NumPy, SciPy or `data` objects, which each library gets in its form.
    calls
        By contender, what is timed. The first word of a contender names its library, which the
        call receives, followed by the inputs.
    target
        How many times as fast as the fastest peer ``cpu`` should be, if the row has a target.
    flops
        Counts the arithmetic from the inputs, for a job that memory does not bound.
    fresh
        Whether the inputs are converted anew before each call, so that nothing cached is reused.
    xpu_target
        As `target`, for ``xpu``.
    """

    name: str
    make: Callable[[], tuple[object, ...]]
    calls: Calls
    target: float | None
    flops: Callable[..., float] | None = None
    fresh: bool = False
    xpu_target: float = 1.0
