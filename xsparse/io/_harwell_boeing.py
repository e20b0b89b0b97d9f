"""Harwell-Boeing and Rutherford-Boeing files: CSC in the fixed-width fields of Fortran.

SciPy's ``hb_read`` (1.17) refuses most published files: symmetric, rectangular, complex and
pattern matrices, those with a right-hand side, and those whose fields touch.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array

from . import _numbers
from ._duplicates import from_entries
from ._indices import expand_pointers
from ._names import choose
from ._npy import as_complex
from ._source import Source
from ._text import Lines, at_line
from ._types import DType, Values

_SYMMETRIES = {
    "u": "general",
    "r": "general",
    "s": "symmetric",
    "z": "skew-symmetric",
    "h": "hermitian",
}
_GROUP = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
# As in (16I5), (1P,4D20.12), (1X,8I9) and (3(1P,E24.16)), less the outer brackets.
_EDIT = re.compile(r"(?:(\d)x,)?(?:(-?\d)p,?)?(\d*)\(?(?:(-?\d)p,?)?(i|e[sn]?|[dfg])([1-9]\d*).*")
_BLOCK_LINES = 1024
_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)


class _Fields(NamedTuple):
    """How a line is laid out. Values are written `scale` times too large."""

    indent: int
    per_line: int
    width: int
    scale: float


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read the matrix, ``A``, as COO, or the right-hand sides, ``rhs``, as dense columns."""
    lines = Lines(source.stream)
    lines.skip(len(lines.peek(1)))  # The title may be empty, or look like a comment.
    card_counts = lines.take("the counts of lines").split()
    with at_line(lines.number):
        if len(card_counts) not in (4, 5):
            raise ValueError(f"expected 4 or 5 counts of lines, got {len(card_counts)} words")
        has_rhs = any(list(map(_numbers.count, card_counts))[4:])
    kind, shape, count = _take_type(lines, source)
    formats = _GROUP.findall(lines.take("the formats"))
    with at_line(lines.number):
        is_pattern = kind[0] in "pq"
        if len(formats) < (needed := 2 if is_pattern else 3):
            raise ValueError(f"expected {needed} formats such as (16I5), got {len(formats)}")
        fields = list(map(_parse_format, formats))
    rhs = lines.take("the type of the right-hand sides").lower().split() if has_rhs else []
    is_full = len(rhs) > 1 and rhs[0][0] == "f" and len(fields) > 2
    wants_rhs = choose({"A": False} | ({"rhs": True} if is_full else {}), name, usual="A")

    indptr = _take_numbers(lines, shape[1] + 1, fields[0], _INT64, "pointers")
    rows = _take_numbers(lines, count, fields[1], _INT64, "row indices")
    values = np.ones(count) if is_pattern else _take_values(lines, count, fields[2], kind)
    if wants_rhs:
        sides = _numbers.count(rhs[1])
        values = _take_values(lines, sides * shape[0], fields[-1], kind)
        return xp.asarray(values.reshape(sides, shape[0]).T.copy())
    if not has_rhs and lines.next_row():
        raise ValueError(f"line {lines.number + 1} comes after the {count:,} entries promised")
    if (outside := (rows < 1) | (rows > shape[0])).any():
        raise ValueError(f"the row index {rows[outside.argmax()]} is outside 1 to {shape[0]}")
    columns = expand_pointers(indptr - 1, shape[1], count, "indptr")
    indices = np.stack([rows - 1, columns])
    return from_entries(indices, values, shape, dtype=dtype, base=1, symmetry=_SYMMETRIES[kind[1]])


def _take_type(lines: Lines, source: Source) -> tuple[str, tuple[int, int], int]:
    """Take the line with the matrix's three letters, its shape and its number of entries."""
    line = lines.take("the type and the sizes")
    kind, *sizes = line.lower().split()
    with at_line(lines.number):
        if not re.fullmatch("[rcipq][urszh][ae]", kind) or len(sizes) not in (3, 4):
            raise ValueError(f"expected a type such as RUA and sizes, got {_numbers.quoted(line)}")
        if kind[2] == "e":
            raise ValueError(f"{kind.upper()} is unassembled finite elements, not a matrix")
        height, width, count = map(_numbers.count, sizes[:3])
        if _SYMMETRIES[kind[1]] != "general" and height != width:
            raise ValueError(f"a {_SYMMETRIES[kind[1]]} matrix must be square, not {height, width}")
        source.check_count(count, "entries")
    return kind, (height, width), count


def _parse_format(text: str) -> _Fields:
    if not (match := _EDIT.fullmatch(text[1:-1].lower().replace(" ", ""))):
        raise ValueError(f"{_numbers.quoted(text)} is not a format such as (16I5) or (1P,4E20.12)")
    indent, outer_scale, repeat, inner_scale, letter, width = match.groups()
    # Where there is an exponent, it already makes up for the scale factor.
    power = int(outer_scale or inner_scale or 0) if letter == "f" else 0
    return _Fields(int(indent or 0), int(repeat or 1) or 1, int(width), 10.0**power)


def _take_values(lines: Lines, count: int, fields: _Fields, kind: str) -> Values:
    if kind[0] == "i":
        return _take_numbers(lines, count, fields, _INT64, "values")
    parts = _take_numbers(lines, count * (1 + (kind[0] == "c")), fields, _FLOAT64, "values")
    parts = parts / fields.scale
    return as_complex(parts[::2], parts[1::2]) if kind[0] == "c" else parts


def _take_numbers(lines: Lines, count: int, fields: _Fields, dtype: DType, things: str) -> Values:
    parts, left = [np.empty(0, dtype)], count
    while left:
        if not (block := lines.peek(min(_BLOCK_LINES, -(-left // fields.per_line)))):
            raise ValueError(
                f"the header promises {count:,} {things}, but the file ends at line "
                f"{lines.number} after {count - left:,}: it is truncated"
            )
        words: list[str] = []
        for number, line in enumerate(block, lines.number + 1):
            wanted = min(left - len(words), fields.per_line)
            words += _split(line, wanted, fields, number, number == lines.unended_line)
        try:
            parts.append(np.array(_numbers.respelled("\n".join(words)).split("\n"), dtype))
        except (ValueError, OverflowError):
            parts.append(_parse_each(words, dtype, lines.number + 1, fields.per_line))
        lines.skip(len(block))
        left -= len(words)
    return np.concatenate(parts)


def _split(line: str, count: int, fields: _Fields, number: int, is_unended: bool) -> list[str]:
    """Cut a line at its spaces, since not all writers keep to their format, or else by width."""
    end = fields.indent + count * fields.width
    words = line.split()
    is_cut = is_unended and len(line) < end
    if len(words) == count and not is_cut:
        return words
    if len(line) < end or (count < fields.per_line and line[end : end + fields.width].strip(" 0.")):
        raise ValueError(
            f"line {number}: {_numbers.quoted(line)} is not {count} fields of {fields.width} "
            "characters: the file is truncated, or its header is wrong"
        )
    return [line[at : at + fields.width] for at in range(fields.indent, end, fields.width)]


def _parse_each(words: list[str], dtype: DType, first_line: int, per_line: int) -> Values:
    values = []
    for place, word in enumerate(words):
        # Fortran writes 1.0E 00 for 1.0E+00, and 1.0-100 for 1.0E-100.
        plain = re.sub(r"(?<=\d)(?=[+-]\d{3}$)", "e", re.sub(r"(?i)(?<=[ed]) ", "+", word.strip()))
        with at_line(first_line + place // per_line):
            values.append(_numbers.parse(plain, dtype))
    return np.array(values, dtype)
