"""Checking that every line of a text is plain numbers, much faster than they could be parsed.

A regular expression is matched on all lines at once, with a bit for each byte, as in Parabix
(Cameron and others, 2014). Each line has one set bit, its cursor. A step of the expression moves
the cursors that match, and drops the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Bits: TypeAlias = NDArray[np.uint64]
_CLASSES = (b" \t", b"\n", b"-", b"+", b".", b"eE")


def count_plain_rows(text: bytes, is_real: Sequence[bool]) -> tuple[int, int] | None:
    """Return the numbers of rows and of lines, if every line is empty or has these columns.

    An integer is ``-?\\d+``, and a real number ``-?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?``.
    `text` ends in a line feed. A run of 64 digits or blanks may be declined.
    """
    digit, blank, end, minus, plus, point, exponent = _classes(text)
    cursors = _step(end)
    cursors[0] |= 1
    cursors = _skip(cursors, blank)
    empty_lines = _count(cursors & end)
    for column, real in enumerate(is_real):
        if column:
            cursors = _skip(cursors & blank, blank)
        start = _optional(cursors, minus)
        cursors = _skip(start & digit, digit)
        if real:
            fraction = _step(cursors & point) | _step(start & point) & digit
            cursors = cursors & ~point | _skip(fraction, digit)
            power = _optional(_step(cursors & exponent), minus | plus)
            cursors = cursors & ~exponent | _skip(power & digit, digit)
    rows, lines = _count(_skip(cursors, blank) & end), _count(end)
    return (rows, lines) if rows + empty_lines == lines else None


def _classes(text: bytes) -> list[_Bits]:
    """Return where the digits are, and then where each of `_CLASSES` is."""
    codes = np.frombuffer(text, np.uint8)
    # One buffer serves every comparison, since fresh memory would cost more than they do.
    padded = np.zeros(len(text) + -len(text) % 64, np.bool_)
    mask = padded[: len(text)]

    def packed() -> _Bits:
        return np.packbits(padded, bitorder="little").view("<u8")

    np.less(np.subtract(codes, ord("0"), out=mask.view(np.uint8)), 10, out=mask)
    found = [packed()]
    for characters in _CLASSES:
        found.append(np.zeros_like(found[0]))
        for character in filter(text.__contains__, characters):
            np.equal(codes, character, out=mask)
            found[-1] |= packed()
    return found


def _count(bits: _Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def _step(cursors: _Bits) -> _Bits:
    """Move each cursor on by one byte."""
    moved = cursors << np.uint64(1)
    moved[1:] |= cursors[:-1] >> np.uint64(63)
    return moved


def _optional(cursors: _Bits, members: _Bits) -> _Bits:
    """Move on by one byte the cursors that are at one of `members`."""
    return cursors & ~members | _step(cursors & members)


def _skip(cursors: _Bits, members: _Bits) -> _Bits:
    """Move each cursor past any run of `members`, as a carry moves through a run of ones."""
    total = cursors + members
    total[1:] += total[:-1] < members[:-1]
    return total & ~members
