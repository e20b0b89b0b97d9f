"""What the two text formats for arrays share: plain entries, and notes kept in comments."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ALL

from ..sparse import CooArray, SparseArray, to_coo
from ._text import Rule
from ._types import DType, Indices, Values

_NOTE = re.compile(r"\s*[#%]+\s*xsparse\s+(\w+):(.*)", re.IGNORECASE)
_DTYPES = {str(dtype): dtype for dtype in ALL}


def plain_entries(x: Array, name: str) -> tuple[Indices, Values]:
    """Return the coordinates, counted from 1, and the values, or refuse what they would lose."""
    if isinstance(x, SparseArray) and x.fill_value != 0:
        raise ValueError(f"{name} cannot hold the fill value {x.fill_value}; write .npz or .h5")
    if isinstance(x, CooArray) and x.sparse_dim < x.ndim:
        raise ValueError(
            f"{name} cannot hold a hybrid array's dense axes; write .npz or .h5, or make every "
            f"axis sparse with xs.to_coo(x, {x.ndim})"
        )
    entries = to_coo(x)
    return xp.to_numpy(entries.indices) + 1, xp.to_numpy(entries.values)


def inside(shape: tuple[int, ...]) -> Rule:
    """Return the rule for the first columns to be coordinates in `shape`, counted from 1."""
    return Rule(
        lambda table: np.any([(table[n] < 1) | (table[n] > end) for n, end in enumerate(shape)], 0),
        f"is outside {shape}, counting from 1",
    )


def read_notes(comments: Iterable[str]) -> dict[str, str]:
    """Collect the comments of the form ``xsparse key: value``."""
    found = filter(None, map(_NOTE.match, comments))
    return {match[1].lower(): match[2].strip().lower() for match in found}


def noted_dtype(notes: dict[str, str]) -> DType | None:
    """Return the dtype that the notes give, if they do."""
    if "dtype" in notes and notes["dtype"] not in _DTYPES:
        raise ValueError(f"a comment gives the dtype {notes['dtype']!r}, which is not one of ours")
    return _DTYPES.get(notes.get("dtype", ""))


def restore_dtype(values: Values, dtype: DType | None) -> Values:
    """Return `values` in the noted dtype, unless the file has since been given ones beyond it."""
    if dtype is None or dtype == values.dtype:
        return values
    with np.errstate(all="ignore"):
        narrow = (values if dtype.kind == "c" else values.real).astype(dtype)
    if dtype.kind in "fc":
        lost = (np.isinf(narrow) > np.isinf(values)) | ((dtype.kind == "f") & (values.imag != 0))
    else:
        lost = narrow != values
    if lost.any():
        raise ValueError(
            f"entry {lost.argmax() + 1} is {values[lost.argmax()]}, but a comment gives the "
            f"dtype {dtype}; correct or remove the comment"
        )
    return narrow
