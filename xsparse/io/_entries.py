"""What the text formats for arrays share: plain entries, and notes kept in comments."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ALL

from ..sparse import CooArray, SparseArray, to_coo
from ._source import Source, opened
from ._table import RowCheck
from ._text import Lines
from ._types import DType, EntryError, Indices, Values

_NOTE = re.compile(r"\s*[#%]+\s*xsparse\s+(\w+):(.*)", re.IGNORECASE)
_DTYPES = {str(dtype): dtype for dtype in ALL}


class Note(NamedTuple):
    """What a comment of the form ``xsparse key: value`` says, and the number of its line."""

    text: str
    line: int


def lossless_endings(x: Array) -> str:
    """Return the endings of the formats that hold all of `x`, for a message."""
    is_scalar = isinstance(x, CooArray) and x.sparse_dim == 0
    return ".npz" if is_scalar or x.dtype == np.float16 else ".npz or .h5"


def plain_entries(x: Array, name: str) -> tuple[Indices, Values]:
    """Return the coordinates, counted from 1, and the values, or refuse what they would lose."""
    if isinstance(x, SparseArray) and x.fill_value != 0:
        raise ValueError(
            f"{name} cannot hold the fill value {x.fill_value}; write {lossless_endings(x)}"
        )
    if isinstance(x, CooArray) and x.sparse_dim < x.ndim:
        raise ValueError(
            f"{name} cannot hold a hybrid array's dense axes; write {lossless_endings(x)}, or make "
            f"every axis sparse with xs.to_coo(x, {x.ndim})"
        )
    entries = to_coo(x)
    return xp.to_numpy(entries.indices) + 1, xp.to_numpy(entries._values)


def inside(shape: tuple[int, ...], line: int, least: int = 1) -> RowCheck:
    """Return the rule that coordinates run from `least` up to the `shape` that `line` gives."""
    return RowCheck(
        lambda table: np.any([(table[n] < least) | (table[n] > e) for n, e in enumerate(shape)], 0),
        f"is outside {shape}, counting from 1; that shape is from line {line}",
    )


def parse_notes(comments: dict[int, str]) -> dict[str, Note]:
    """Return the notes among some comments, which are given by the numbers of their lines."""
    found = ((number, _NOTE.match(line)) for number, line in comments.items())
    return {match[1].lower(): Note(match[2].strip().lower(), n) for n, match in found if match}


def noted_dtype(notes: dict[str, Note]) -> DType | None:
    """Return the dtype that the notes give, if they do."""
    if not (note := notes.get("dtype")):
        return None
    if note.text not in _DTYPES:
        raise ValueError(
            f"line {note.line}: a comment gives the dtype {note.text!r}, which is not one of ours"
        )
    return _DTYPES[note.text]


def wide_integer(dtype: DType | None) -> DType | None:
    """Return `dtype` if it holds integers that would be rounded if they were parsed as doubles."""
    return dtype if dtype is not None and dtype.kind in "iu" and dtype.itemsize == 8 else None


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
        raise EntryError(
            f"the value is {values[lost.argmax()]}, but a comment gives the dtype {dtype}; correct "
            "or remove the comment",
            int(lost.argmax()),
        )
    return narrow


@contextlib.contextmanager
def with_entry_line(source: Source, header_rows: int) -> Iterator[None]:
    """Put the line on an `EntryError`. It is looked for only then, by reading the file again."""
    try:
        yield
    except EntryError as error:
        with opened(source.path, to_the_end=False) as again:
            lines = Lines(again.stream)
            lines.pass_over(header_rows + error.entry + 1)
        raise ValueError(f"line {lines.number}: {error}") from None
