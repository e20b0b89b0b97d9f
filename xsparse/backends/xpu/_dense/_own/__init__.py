"""The dense functions that are our own kernels. Each returns None to leave a call to dpnp."""

from __future__ import annotations

from collections.abc import Callable

from ..._runtime.buffers import Buffer
from . import copies, elementwise, reductions, scans, sorting
from .copies import assign

__all__ = ["FUNCTIONS", "assign"]

FUNCTIONS: dict[str, Callable[..., Buffer | None]] = (
    copies.FUNCTIONS
    | elementwise.FUNCTIONS
    | reductions.FUNCTIONS
    | scans.FUNCTIONS
    | sorting.FUNCTIONS
)
