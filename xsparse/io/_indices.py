"""Index arrays as files store them: checked, and with compressed pointers expanded."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array

from ..sparse import csr
from ._duplicates import from_entries
from ._types import DType, Indices, Stored, Values


class Compressed(NamedTuple):
    """A CSR or CSC matrix as a file has it, counted from zero and not yet checked."""

    indptr: Stored
    indices: Stored
    data: Values
    shape: tuple[int, ...]
    by_columns: bool


def to_array(stored: Compressed | Values, dtype: DType | None) -> Array:
    """Make a dense array, CSR of compressed rows, or COO of compressed columns."""
    if not isinstance(stored, Compressed):
        return xp.asarray(np.asarray(stored, order="C"))
    indptr, indices, data, shape, by_columns = stored
    minor = index_vector(indices, "indices")
    if len(shape) != 2 or min(shape) < 0:
        raise ValueError(f"its shape is {shape}; expected that of a matrix")
    if data.shape != minor.shape:
        raise ValueError(f"it has {len(minor):,} indices but {data.size:,} values")
    if by_columns:
        columns = expand_pointers(indptr, shape[1], len(minor), "indptr")
        return from_entries(np.stack([minor, columns]), data, shape, dtype=dtype, base=0)
    by_rows = functools.partial(csr, index_vector(indptr, "indptr"))
    return from_entries(minor, data, shape, dtype=dtype, base=0, make=by_rows)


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
