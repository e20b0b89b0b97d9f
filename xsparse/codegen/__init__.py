"""The kernel generator: expressions of whole arrays, and the loops that compute them.

It knows no device. A call becomes nodes (`parsing`, `calls`, `graph`), nodes are grouped into
kernels (`_schedule`), each group's axes become loops (`_loops`), and a backend's `Emitter` writes
those out (`_lowering`). A `Program` is the launches, which a backend's `Engine` runs.
"""

from ._emitter import Emitter, Pointer, Value, Variable, greater, lesser, select
from ._lowering import lower
from .kernel import Kernel, Target
from .program import Engine, Launch

__all__ = [
    "Emitter",
    "Engine",
    "Kernel",
    "Launch",
    "Pointer",
    "Target",
    "Value",
    "Variable",
    "greater",
    "lesser",
    "lower",
    "select",
]
