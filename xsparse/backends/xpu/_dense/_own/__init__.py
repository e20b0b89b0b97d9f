"""The dense functions that are our own kernels. Each returns None to leave a call to dpnp."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._runtime.buffers import Buffer
from ..._runtime.launch import Launcher
from . import complexes, copies, elementwise, reductions, scans, sorting
from .copies import assign
from .elementwise import zeros_and_ones

__all__ = ["FUNCTIONS", "assign", "zeros_and_ones"]

_Function = Callable[..., Buffer | None]
_COMPLEX = {np.dtype(np.complex64), np.dtype(np.complex128)}


def _by_kind(real: _Function, of_complex: _Function) -> _Function:
    def call(run: Launcher, *operands: object) -> Buffer | None:
        result = real(run, *operands)
        if result is None and any(getattr(x, "dtype", None) in _COMPLEX for x in operands):
            return of_complex(run, *operands)
        return result

    return call


FUNCTIONS: dict[str, _Function] = (
    copies.FUNCTIONS
    | elementwise.FUNCTIONS
    | reductions.FUNCTIONS
    | scans.FUNCTIONS
    | sorting.FUNCTIONS
)
FUNCTIONS |= {name: _by_kind(FUNCTIONS[name], each) for name, each in complexes.FUNCTIONS.items()}
