"""FROSTT tensors: a line per entry, its coordinates and then its value."""

from __future__ import annotations

import itertools
import statistics
from typing import BinaryIO, NamedTuple

import numpy as np

from array_api import Array

from . import _numbers
from ._dialect import Dialect
from ._duplicates import from_entries
from ._entries import (
    Note,
    inside,
    lossless_endings,
    noted_dtype,
    parse_notes,
    plain_entries,
    restore_dtype,
    wide_integer,
    with_entry_line,
)
from ._source import Source
from ._table import SAMPLE, RowCheck, read_table, write_table
from ._text import DeclaredCount, Lines, at_line, is_data
from ._types import DType, EntryError

_MAX_AXES = 64
_NOT_NEGATIVE = RowCheck(lambda table: np.min(table[:-1], axis=0) < 0, "has a negative coordinate")


class Sizes(NamedTuple):
    """The shape that a header gives, its line, and any count of entries."""

    shape: tuple[int, ...]
    line: int
    promise: DeclaredCount | None
    rows: int  # How many lines that are not comments gave them.


def read(source: Source, dtype: DType | None) -> Array:
    """Read as COO."""
    lines = Lines(source.stream)
    notes = parse_notes(lines.take_comments())
    noted = noted_dtype(notes)
    sizes = _noted_sizes(notes) if "shape" in notes else _take_sizes(lines)
    return read_entries(source, lines, sizes, noted, dtype)


def read_entries(
    source: Source, lines: Lines, sizes: Sizes | None, noted: DType | None, dtype: DType | None
) -> Array:
    """Read the lines after the header. If a coordinate is zero, all count from zero."""
    if not sizes and not lines.next_row():
        raise ValueError("it has no entries, so its shape is unknown")
    axes = len(sizes.shape) if sizes else len(Dialect().split(lines.next_row())) - 1
    if not 1 <= axes <= _MAX_AXES:
        raise ValueError(
            f"line {sizes.line if sizes else lines.number + 1}: expected 1 to {_MAX_AXES} "
            f"coordinates and then a value, separated by spaces or tabs; found {axes + 1} in all"
        )
    if promise := sizes and sizes.promise:
        with at_line(promise.line):
            source.check_count(promise.rows, "entries")
    exact = wide_integer(dtype) if noted is None else None
    kind = next((each.kind for each in (noted, exact) if each is not None), "f")
    *coordinates, values = read_table(
        lines,
        [np.int64] * axes + [{"b": np.int64, "i": np.int64, "u": np.uint64}.get(kind, np.float64)],
        Dialect(truncated=None if exact is None else -1),
        header_line=sizes.line if sizes else None,
        rule=inside(sizes.shape, sizes.line, least=int(not sizes.rows)) if sizes else _NOT_NEGATIVE,
        limit=promise.rows if promise else None,
    )
    if promise:
        lines.check_end(promise, len(values))
    indices = np.stack(coordinates, dtype=np.int64)
    base = int(indices.all())
    indices -= base
    shape = sizes.shape if sizes else tuple(int(greatest) + 1 for greatest in indices.max(axis=1))
    with with_entry_line(source, sizes.rows if sizes else 0):
        if not base and (beyond := (shape <= indices.T).any(axis=1)).any():
            raise EntryError(
                f"{tuple(indices[:, beyond.argmax()].tolist())} is outside {shape}, counting from "
                "0 because the file has a coordinate of 0",
                int(beyond.argmax()),
            )
        return from_entries(indices, restore_dtype(values, noted), shape, dtype=dtype, base=base)


def write(stream: BinaryIO, x: Array) -> None:
    """Write the entries, after comments with what they do not show."""
    if x.ndim == 0 or x.dtype.kind == "c":
        raise ValueError(
            f"FROSTT holds real numbers along one axis or more, not {x.dtype} of shape {x.shape}; "
            f"write {lossless_endings(x)}"
        )
    indices, values = plain_entries(x, "FROSTT")
    notes = {"shape": " ".join(map(str, x.shape)), "entries": len(values), "dtype": x.dtype}
    stream.write("".join(f"# xsparse {key}: {note}\n" for key, note in notes.items()).encode())
    write_table(stream, [*indices, values])


def _noted_sizes(notes: dict[str, Note]) -> Sizes:
    shape, promise = notes["shape"], None
    if entries := notes.get("entries"):
        with at_line(entries.line):
            promise = DeclaredCount(_numbers.count(entries.text), "entries", entries.line)
    with at_line(shape.line):
        return Sizes(tuple(map(_numbers.count, shape.text.split())), shape.line, promise, rows=0)


def _take_sizes(lines: Lines) -> Sizes | None:
    """Take the two lines that some tools put first: the rank and maybe a count, then the shape."""
    rows = map(Dialect().split, filter(is_data, lines.peek()))
    top = list(itertools.islice(rows, 3))
    if len(top) < 3 or len(top[0]) > 2 or top[0][:1] != [str(len(top[1]))]:
        return None
    widths = [len(top[2]), *map(len, itertools.islice(rows, SAMPLE))]
    if len(top[1]) + 1 not in (widths[0], statistics.mode(widths)):
        return None
    lines.take("the rank")
    with at_line(lines.number):
        promise = (
            DeclaredCount(_numbers.count(top[0][1]), "entries", lines.number)
            if top[0][1:]
            else None
        )
    lines.take("the shape")
    with at_line(lines.number):
        return Sizes(tuple(map(_numbers.count, top[1])), lines.number, promise, rows=2)
