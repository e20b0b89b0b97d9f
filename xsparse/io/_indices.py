"""Index arrays as files store them: checked, and with compressed pointers expanded."""

from __future__ import annotations

import numpy as np

from ._types import Indices, Stored


def index_vector(array: Stored, name: str) -> Indices:
    """Return a list of integers as int64."""
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}; expected 1-D integers")
    return array.astype(np.int64, copy=False)


def expand_pointers(stored: Stored, runs: int, entries: int, name: str) -> Indices:
    """Return the run that each entry lies in, given where the runs start."""
    pointers = index_vector(stored, name)
    if len(pointers) != runs + 1:
        raise ValueError(f"{name} has {len(pointers):,} pointers; expected {runs + 1:,}")
    if (pointers[0], pointers[-1]) != (0, entries):
        raise ValueError(f"{name} goes from {pointers[0]} to {pointers[-1]}, not 0 to {entries}")
    if (falls := pointers[1:] < pointers[:-1]).any():
        raise ValueError(f"{name}[{falls.argmax() + 1}] is less than the pointer before it")
    return np.repeat(np.arange(runs), np.diff(pointers))
