"""FROSTT tensors: a line per entry, its coordinates and then its value."""

from __future__ import annotations

import itertools
from typing import BinaryIO

import numpy as np

from array_api import Array

from . import _numbers
from ._duplicates import summed
from ._entries import inside, noted_dtype, plain_entries, read_notes, restore_dtype
from ._source import Source
from ._text import Dialect, Lines, Rule, at_line, check_count, is_data, write_table

_MAX_AXES = 64
_NOT_NEGATIVE = Rule(lambda table: np.min(table[:-1], axis=0) < 0, "has a negative coordinate")


def read(source: Source) -> Array:
    """Read as COO. With no shape given, a zero coordinate means that all count from zero."""
    lines = Lines(source.stream)
    notes = read_notes(lines.comments())
    dtype = noted_dtype(notes)
    first = [Dialect().split(line) for line in itertools.islice(filter(is_data, lines.peek()), 3)]
    shape, count = _noted_sizes(notes) if "shape" in notes else _take_sizes(lines, first)
    if shape is None and not first:
        raise ValueError("it has no entries, so its shape is unknown")
    axes = len(first[0]) - 1 if shape is None else len(shape)
    if not 1 <= axes <= _MAX_AXES:
        raise ValueError(
            f"line {lines.number + 1}: expected 1 to {_MAX_AXES} coordinates and then a value, "
            f"separated by spaces or tabs; found {axes + 1} in all"
        )
    source.check_promise(count or 0, "entries")
    rule = _NOT_NEGATIVE if shape is None else inside(shape)
    kind = "f" if dtype is None else dtype.kind
    wide = {"b": np.int64, "i": np.int64, "u": np.uint64}.get(kind, np.float64)
    *coordinates, values = lines.table([np.int64] * axes + [wide], Dialect(), rule)
    if count is not None:
        check_count(count, len(values), "entries")
    indices = np.stack(coordinates, dtype=np.int64)
    base = int(indices.all())
    indices -= base
    extents = shape or tuple(int(greatest) + 1 for greatest in indices.max(axis=1))
    return summed(indices, restore_dtype(values, dtype), extents, base=base)


def write(stream: BinaryIO, x: Array) -> None:
    """Write the entries, after comments with what they do not show."""
    if x.ndim == 0 or x.dtype.kind == "c":
        raise ValueError(
            f"FROSTT holds real numbers along one axis or more, not {x.dtype} of shape {x.shape}; "
            "write .npz or .h5"
        )
    indices, values = plain_entries(x, "FROSTT")
    notes = {"shape": " ".join(map(str, x.shape)), "entries": len(values), "dtype": x.dtype}
    stream.write("".join(f"# xsparse {key}: {note}\n" for key, note in notes.items()).encode())
    write_table(stream, [*indices, values])


def _noted_sizes(notes: dict[str, str]) -> tuple[tuple[int, ...], int | None]:
    try:
        shape = tuple(map(_numbers.count, notes["shape"].split()))
        return shape, _numbers.count(notes["entries"]) if "entries" in notes else None
    except ValueError as error:
        raise ValueError(f"in the opening comments, {error}") from None


def _take_sizes(lines: Lines, first: list[list[str]]) -> tuple[tuple[int, ...] | None, int | None]:
    """Take the two lines that some tools put first: the rank and maybe a count, then the shape."""
    if len(first) < 3 or len(first[0]) > 2 or len(first[2]) != len(first[1]) + 1:
        return None, None
    if first[0][:1] != [str(len(first[1]))]:
        return None, None
    sizes = []
    for words in first[:2]:
        lines.take("the sizes")
        with at_line(lines.number):
            sizes.append(tuple(map(_numbers.count, words)))
    return sizes[1], sizes[0][1] if len(sizes[0]) == 2 else None
