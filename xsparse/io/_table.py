"""Tables of numbers in text.

``numpy.loadtxt`` parses a block of lines at a time, so memory follows what the file really holds.
A block that it declines is tried again without comments and rare spellings, and only then line
by line, which names the fault.
"""

from __future__ import annotations

import collections
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _numbers
from ._dialect import Dialect, is_missing
from ._text import Lines, is_data, may_be_row, without_comment_lines
from ._types import DType, Values

_Row: TypeAlias = np.dtype[np.void]
IGNORED = np.dtype("U1")
SAMPLE = 500
_BLOCK_LINES = 1024
# Up to here a double tells an integer from a number that is a thousandth away.
_SURELY_WHOLE = 1 << 40


class RowCheck(NamedTuple):
    """A test that marks the bad rows, given the columns, and the message for them."""

    find: Callable[[list[Values]], NDArray[np.bool_]]
    fault: str


class RowError(ValueError):
    """A row that cannot be parsed, after `rows_before` that could. The cursor stops before it."""

    def __init__(self, message: str, rows_before: int = 0) -> None:
        super().__init__(message)
        self.rows_before = rows_before


def read_table(
    lines: Lines,
    dtypes: Sequence[DTypeLike],
    dialect: Dialect,
    *,
    header_line: int | None = None,
    rule: RowCheck | None = None,
    limit: int | None = None,
    until: Callable[[str], bool] | None = None,
    rewrite: Callable[[str], str] | None = None,
    bulk: Callable[[Lines, int], list[Values] | None] | None = None,
) -> list[Values]:
    """Take the remaining rows, and return the columns.

    Parameters
    ----------
    header_line
        The line that says how many columns there are, or None if that is told from the first row.
        It takes the blame if the other rows agree on another number.
    limit, until
        Stop after so many rows, or before a line that `until` accepts, which must not be a row.
    rewrite
        Applied to each row's text before it is parsed.
    bulk
        A faster parser, offered each chunk and what is left of `limit`. It applies `rule` itself,
        and returns the columns of the rows that it takes.
    """
    row = np.dtype([("", dtype) for dtype in dtypes])
    names = row.names or ()
    parts, found, is_cut = [[np.empty(0, row[name]) for name in names]], 0, False
    while not is_cut and found != limit:
        is_fresh = len(parts) == 1 or lines.is_between_chunks
        if bulk and limit and is_fresh and (columns := bulk(lines, limit - found)):
            parts.append(columns)
            found += len(columns[0])
            continue
        wanted = _BLOCK_LINES if limit is None else min(_BLOCK_LINES, limit - found)
        if not (block := lines.peek(wanted)):
            break
        if rewrite:
            block = _rewritten(lines, block, rewrite, found)
        part = _read_quickly(block, row, dialect)
        if part is None and until:
            before = list(itertools.takewhile(lambda line: not until(line), block))
            block, is_cut = before, len(before) < len(block)
            part = _read_quickly(block, row, dialect)
        if row[0] == IGNORED:
            _check_comments(block, lines.number, row, dialect)
        if part is None:
            part = _read_carefully(lines, block, row, dialect, found, header_line)
        columns = [part[name] for name in names]
        if rule and (bad := rule.find(columns)).any():
            place = [n for n, line in enumerate(block) if is_data(line)][bad.argmax()]
            line = _numbers.quoted(block[place])
            raise ValueError(f"line {lines.number + place + 1}: {line} {rule.fault}")
        lines.skip(len(block))
        if not len(part):
            lines.next_row()  # Near the limit, blocks would go through comments one by one.
        parts.append(columns)
        found += len(part)
    return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]


def write_table(stream: BinaryIO, columns: Sequence[Values]) -> None:
    """Write a row per line, each number in the fewest digits that read back as the same double."""
    template = " ".join("%r" if column.dtype.kind == "f" else "%d" for column in columns) + "\n"
    for start in range(0, len(columns[0]), 1 << 16):
        rows = zip(*(column[start : start + (1 << 16)].tolist() for column in columns), strict=True)
        stream.write("".join([template % row for row in rows]).encode())


def _rewritten(
    lines: Lines, block: list[str], rewrite: Callable[[str], str], found: int
) -> list[str]:
    """Rewrite the rows up to a bad one, which is refused only once it comes first."""
    rows: list[str] = []
    for line in block:
        try:
            rows.append(rewrite(line) if is_data(line) else line)
        except ValueError as error:
            if rows:
                break
            raise RowError(f"line {lines.number + 1}: {error}", found) from None
    return rows


def _read_quickly(block: list[str], row: _Row, dialect: Dialect) -> NDArray[np.void] | None:
    # Nothing would fail on a comment that starts in a column that is not parsed.
    if row[0] == IGNORED:
        block = list(filter(is_data, block))
    if not dialect.decimal_comma and (table := _load(block, row, dialect)) is not None:
        return table
    text = without_comment_lines("\n".join(block))
    # A comment's mark may be inside quotes, and a decimal comma between commas needs them.
    if '"' in text or (dialect.decimal_comma and dialect.delimiter == ","):
        return None
    if "#" in text or "%" in text:
        text = dialect.inline_comment.sub("", text)
    if dialect.decimal_comma:
        text = text.translate(_numbers.SWAP_MARKS)
    block = _numbers.respelled(text).split("\n")
    table = _load(block, row, dialect)
    return _load_whole_reals(block, row, dialect) if table is None else table


def _load(block: list[str], row: _Row, dialect: Dialect) -> NDArray[np.void] | None:
    if not any(map(str.strip, block)):
        return np.empty(0, row)
    with warnings.catch_warnings():
        # Before 2.3, NumPy only warns as it reads 1.5 as the integer 1.
        warnings.filterwarnings("error", r"loadtxt\(\): Parsing an integer")
        try:
            return np.loadtxt(block, row, comments=None, delimiter=dialect.delimiter, ndmin=1)
        except (ValueError, DeprecationWarning):
            return None


def _load_whole_reals(block: list[str], row: _Row, dialect: Dialect) -> NDArray[np.void] | None:
    """Load integers that are written as real numbers, as ``numpy.savetxt`` writes them."""
    names = row.names or ()
    integers = [name for name in names if row[name].kind in "iu"]
    wide = np.dtype([(name, np.float64 if name in integers else row[name]) for name in names])
    if not integers or (reals := _load(block, wide, dialect)) is None:
        return None
    if dialect.truncated is not None:
        reals[names[dialect.truncated]] = np.trunc(reals[names[dialect.truncated]])
    with np.errstate(invalid="ignore"):
        table = reals.astype(row)
    is_exact = ((table[n] == reals[n]) & (abs(reals[n]) < _SURELY_WHOLE) for n in integers)
    return table if all(each.all() for each in is_exact) else None


def _read_carefully(
    lines: Lines, block: list[str], row: _Row, dialect: Dialect, found: int, header_line: int | None
) -> NDArray[np.void]:
    dtypes = [row[name] for name in row.names or ()]
    rows: list[tuple[str | float, ...]] = []
    for place, line in enumerate(block):
        if not is_data(line):
            continue
        try:
            rows.append(_parse_row(line, dtypes, dialect))
        except ValueError as error:
            message = f"line {lines.number + place + 1}: {error}"
            other = None if found else _other_width(block, line, len(dtypes), dialect)
            if other and header_line and not rows:
                message = f"line {header_line}: the header does not fit the rows, from {message}"
            elif other and not header_line and rows:
                first = next(n for n, each in enumerate(block) if is_data(each))
                message = (
                    f"line {lines.number + first + 1}: {_numbers.quoted(block[first])} has "
                    f"{len(dtypes)} values; expected {other}, as most rows have"
                )
            lines.skip(place)
            raise RowError(message, found + len(rows)) from None
    return np.array(rows, row)


def _other_width(block: list[str], line: str, width: int, dialect: Dialect) -> int | None:
    """Return the width of `line`, if it is not `width` and more of the first rows have it."""
    sample = itertools.islice(filter(is_data, block), SAMPLE)
    counts = collections.Counter(len(dialect.row(each, width)) for each in sample)
    other = len(dialect.row(line, width))
    return other if counts[other] > max(counts[width], 1) else None


def _check_comments(block: list[str], number: int, row: _Row, dialect: Dialect) -> None:
    """Refuse a comment that is also a whole row, as it can be if the first column is text."""
    for line in filter(may_be_row, block):
        try:
            _parse_row(line, [row[name] for name in row.names or ()], dialect)
        except ValueError:
            continue
        raise ValueError(
            f"line {number + block.index(line) + 1}: {_numbers.quoted(line)} could be a row or a "
            "comment; quote its first cell, or put a space after the comment mark"
        )


def _parse_row(line: str, dtypes: list[DType], dialect: Dialect) -> tuple[str | float, ...]:
    cells = dialect.row(line, len(dtypes))
    if len(cells) != len(dtypes):
        raise ValueError(f"{_numbers.quoted(line)} has {len(cells)} values; expected {len(dtypes)}")
    truncated = None if dialect.truncated is None else dialect.truncated % len(cells)
    return tuple(
        _parse_cell(cell, dtypes[place], dialect, place == truncated)
        for place, cell in enumerate(cells)
    )


def _parse_cell(cell: str, dtype: DType, dialect: Dialect, truncates: bool) -> str | float:
    if dtype == IGNORED:
        return cell
    if dialect.allows_missing and is_missing(cell):
        return math.nan
    return _numbers.parse(cell, dtype, dialect.decimal_comma, truncates)
