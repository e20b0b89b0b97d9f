"""Lines and tables of numbers in a text file, with the line's number on every error.

NumPy's C reader parses a few megabytes at a time, so memory follows what the file really holds.
A chunk that it declines is gone through again line by line, to accept a rarer spelling or to
name the fault.
"""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _numbers
from ._source import naming, text_decoder
from ._types import DType, Values

MAX_LINE = 1 << 20
_CHUNK = 1 << 20
# A row may start with a spreadsheet's error, such as #DIV/0!, and is no comment for that.
_COMMENT = re.compile(r"\s*(%|//|#(?!N/A\b|NAME\?|[A-Z/0]{3,5}!))")
_MARKED_CELL = re.compile(r"\s*(#|%|//)\S")
_MISSING = {"", "na", "n/a", "#n/a", "null"}

_Row: TypeAlias = np.dtype[np.void]
IGNORED = np.dtype("U1")


class Rule(NamedTuple):
    """What marks the bad rows, given some rows' columns, and what is wrong with them."""

    find: Callable[[list[Values]], NDArray[np.bool_]]
    fault: str


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How a table is written. No delimiter means any run of white space."""

    delimiter: str | None = None
    decimal_comma: bool = False
    comment: str = "#"
    allows_missing: bool = False

    def split(self, line: str) -> list[str]:
        """Return the cells of a line, without quotes, padding or a closing comment."""
        if '"' in line:
            spaced = line.strip().replace("\t", " ") if self.delimiter is None else line
            with contextlib.suppress(csv.Error):
                rows = csv.reader([spaced], delimiter=self.delimiter or " ", skipinitialspace=True)
                return [cell.strip() for cell in next(rows)]
        line = line.partition(f" {self.comment} ")[0]
        return [cell.strip() for cell in line.split(self.delimiter)]


def is_data(line: str) -> bool:
    """Tell a line from a comment, and from an empty line or spreadsheet row."""
    return bool(line.strip(' \t,;"\x1a\x0c\xa0')) and not _COMMENT.match(line)


def may_be_row(line: str) -> bool:
    """Tell whether a comment could instead start with a cell of text, such as ``#1``."""
    return bool(_MARKED_CELL.match(line)) and not is_data(line)


class Lines:
    """A cursor over the lines of a stream. `number` is that of the last line taken.

    While `in_header` is set it reads no further than it must, since binary data may follow.
    """

    def __init__(self, stream: BinaryIO, in_header: bool = False) -> None:
        self.number = 0
        self.in_header = in_header
        self._chunks = self._read_chunks(stream)
        self._lines: list[str] = []
        self._taken = 0
        self._rest = ""

    def peek(self, limit: int | None = None) -> list[str]:
        """Return the next lines without taking them: about a megabyte, and `limit` at most."""
        if self._taken == len(self._lines):
            self._lines, self._taken = next(self._chunks, []), 0
        return self._lines[self._taken : None if limit is None else self._taken + limit]

    def skip(self, count: int) -> None:
        """Take `count` lines that `peek` has shown."""
        self._taken += count
        self.number += count

    def check_at_binary(self) -> None:
        """Refuse a header whose end is not the byte that the stream has reached."""
        if self._rest or any(self._lines[self._taken :]):
            raise ValueError(f"line {self.number} must end in one line feed before binary data")

    def comments(self) -> Iterator[str]:
        """Take the comments and empty lines that come next."""
        while (lines := self.peek(1)) and not is_data(lines[0]):
            self.skip(1)
            yield lines[0]

    def take(self, what: str) -> str:
        """Take the next line that is not empty or a comment."""
        for _ in self.comments():
            pass
        if not (lines := self.peek(1)):
            raise ValueError(f"the file ends at line {self.number}, before {what}")
        self.skip(1)
        return lines[0]

    def pass_over(self, count: int, things: str) -> None:
        """Take `count` rows that a header promises, without parsing them."""
        found = 0
        while found < count and (lines := self.peek(count - found)):
            found += sum(map(is_data, lines))
            self.skip(len(lines))
        check_count(count, found, things)

    def table(
        self,
        dtypes: Sequence[DTypeLike],
        dialect: Dialect,
        rule: Rule | None = None,
        limit: int | None = None,
    ) -> list[Values]:
        """Take the remaining rows, or the first `limit` of them, and return the columns."""
        row = np.dtype([("", dtype) for dtype in dtypes])
        names = row.names or ()
        parts = [np.empty(0, row)]
        while limit != 0 and (lines := self.peek(limit)):
            if row[0] == IGNORED:
                self._check_comments(lines, row, dialect)
            part = _read_quickly(lines, row, dialect)
            if part is None:
                part = self._read_carefully(lines, row, dialect)
            if rule and (bad := rule.find([part[name] for name in names])).any():
                place = [n for n, line in enumerate(lines) if is_data(line)][bad.argmax()]
                line = _numbers.quoted(lines[place])
                raise ValueError(f"line {self.number + place + 1}: {line} {rule.fault}")
            self.skip(len(lines))
            parts.append(part)
            limit = None if limit is None else limit - len(part)
        return [np.concatenate([part[name] for part in parts]) for name in names]

    def _read_chunks(self, stream: BinaryIO) -> Iterator[list[str]]:
        """Yield whole lines, whichever of the three line ends they have."""
        decode, is_last = text_decoder(), False
        while not is_last:
            data = stream.readline(_CHUNK) if self.in_header else stream.read(_CHUNK)
            is_last = len(data) < (1 if self.in_header else _CHUNK)
            text = self._rest + decode(data, is_last)
            # A carriage return at the end may be half of a pair.
            held = "\r" if not is_last and text.endswith("\r") else ""
            if "\r" in text:
                text = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n")
            if "\0" in text and not self.in_header:
                place = self.number + text.count("\n", 0, text.index("\0")) + 1
                raise ValueError(f"line {place} has a zero byte: the file is binary or damaged")
            *lines, rest = text.split("\n")
            if len(rest) > MAX_LINE:
                place = self.number + len(lines) + 1
                raise ValueError(f"line {place} is over {MAX_LINE:,} characters long")
            if rest and is_last:
                lines.append(rest)
            self._rest = "" if is_last else rest + held
            if lines:
                yield lines

    def _check_comments(self, lines: list[str], row: _Row, dialect: Dialect) -> None:
        """Refuse a comment that is also a whole row, as it can be if the first column is text."""
        for line in filter(may_be_row, lines):
            try:
                _parse_row(line, row, dialect)
            except ValueError:
                continue
            raise ValueError(
                f"line {self.number + lines.index(line) + 1}: {_numbers.quoted(line)} could be a "
                "row or a comment; quote its first cell, or put a space after the comment mark"
            )

    def _read_carefully(self, lines: list[str], row: _Row, dialect: Dialect) -> NDArray[np.void]:
        rows = []
        for number, line in enumerate(lines, self.number + 1):
            if is_data(line):
                with at_line(number):
                    rows.append(_parse_row(line, row, dialect))
        return np.array(rows, row)


def at_line(number: int) -> contextlib.AbstractContextManager[None]:
    """Put a line's number on every `ValueError`."""
    return naming(f"line {number}")


def check_count(promised: int, found: int, things: str) -> None:
    """Refuse a file that has not as many things as its header says."""
    if found != promised:
        cause = ": it is truncated" if found < promised else ""
        raise ValueError(
            f"the header promises {promised:,} {things}, but the file has {found:,}{cause}"
        )


def write_table(stream: BinaryIO, columns: Sequence[Values]) -> None:
    """Write a row per line, each number in the fewest digits that read back as the same double."""
    template = " ".join("%r" if column.dtype.kind == "f" else "%d" for column in columns) + "\n"
    for start in range(0, len(columns[0]), 1 << 16):
        rows = zip(*(column[start : start + (1 << 16)].tolist() for column in columns), strict=True)
        stream.write("".join([template % row for row in rows]).encode())


def _read_quickly(lines: list[str], row: _Row, dialect: Dialect) -> NDArray[np.void] | None:
    if row[0] == IGNORED:
        # Nothing would fail on a comment that starts in a column that is not parsed.
        lines = list(filter(is_data, lines))
    if not any(map(is_data, lines)):
        return np.empty(0, row)
    if dialect.decimal_comma:
        if dialect.delimiter == ",":
            return None
        lines = "\n".join(lines).translate(_numbers.SWAP_MARKS).split("\n")
    with warnings.catch_warnings():
        # Before 2.3, NumPy only warns as it reads 1.5 as the integer 1.
        warnings.filterwarnings("error", r"loadtxt\(\): Parsing an integer")
        try:
            return np.loadtxt(lines, row, comments=None, delimiter=dialect.delimiter, ndmin=1)
        except (ValueError, DeprecationWarning):
            return None


def _parse_row(line: str, row: _Row, dialect: Dialect) -> tuple[str | float, ...]:
    cells = line.split() if dialect.delimiter == "\t" and "\t" not in line else dialect.split(line)
    width = len(row.names or ())
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if len(cells) != width:
        raise ValueError(f"{_numbers.quoted(line)} has {len(cells)} values; expected {width}")
    return tuple(_parse_cell(cell, row[place], dialect) for place, cell in enumerate(cells))


def _parse_cell(cell: str, dtype: DType, dialect: Dialect) -> str | float:
    if dtype == IGNORED:
        return cell
    if dialect.allows_missing and is_missing(cell):
        return math.nan
    return _numbers.parse(cell, dtype, dialect.decimal_comma)


def is_missing(cell: str) -> bool:
    """Tell whether a cell is one of the ways that spreadsheets leave a value out."""
    return cell.lower() in _MISSING
