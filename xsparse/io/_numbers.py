"""One number written as text, for the lines that NumPy's reader declines."""

from __future__ import annotations

import decimal
import re

import numpy as np

from ._types import DType

_PLAIN = re.compile(r"[+-]?((\d++\.?\d*+|\.\d++)(e[+-]?\d++)?|nan|inf|infinity)", re.ASCII)
# Thousands separators count only beside a decimal mark: "1,234" alone could be either.
_GROUPED = re.compile("[+-]?[1-9]\\d{0,2}([,' \u00a0\u202f\u2019]\\d{3})+\\.\\d+", re.ASCII)
SWAP_MARKS = str.maketrans(",.", ".,")
_QUIET_DECIMALS = decimal.Context(traps=[])
_BOOLEANS = {"0": False, "1": True, "false": False, "true": True}
MSVC_SPECIALS = "(?i:INF|IND|[QS]NAN)"
# Each pattern, in lower case, with a character that it needs and what Python writes for it.
_RESPELLINGS = (
    ("#", re.compile(r"1\.#inf0*(e\+0+)?"), "inf"),
    ("#", re.compile(r"1\.#(ind|[qs]nan)0*(e\+0+)?"), "nan"),
    ("(", re.compile(r"nan\(\w*\)"), "nan"),
)


def respelled(text: str) -> str:
    """Rewrite Fortran's ``1.5D+02``, MSVC's ``1.#INF`` and C's ``nan(ind)`` as Python has them."""
    text = text.lower()
    for sign, pattern, plain_form in _RESPELLINGS:
        if sign in text:
            text = pattern.sub(plain_form, text)
    return text.replace("d", "e").replace("\u2212", "-")  # A word processor's minus sign.


def plain(word: str, decimal_comma: bool = False) -> str | None:
    """Return `word` as Python writes numbers, or None if it is not a number."""
    word = respelled(word.translate(SWAP_MARKS) if decimal_comma else word).strip()
    if _PLAIN.fullmatch(word):
        return word
    return re.sub(r"[^\d.+-]", "", word) if _GROUPED.fullmatch(word) else None


def parse(
    word: str, dtype: DType, decimal_comma: bool = False, truncates: bool = False
) -> int | float:
    """Return the value of `word`. An integer may be written ``3.0``, and is never rounded.

    If `truncates`, an integer may have a fraction, which it loses as in a cast.
    """
    if dtype.kind == "b":
        if word.lower() not in _BOOLEANS:
            raise ValueError(f"{quoted(word)} is not 0, 1, true or false")
        return _BOOLEANS[word.lower()]
    text = plain(word, decimal_comma)
    if text is None:
        hint = " with a decimal comma" if decimal_comma else ""
        raise ValueError(f"{quoted(word)} is not a number{hint}")
    if dtype.kind == "f":
        return float(text)
    if len(text) <= 2 * dtype.itemsize and text.isdecimal():  # Too short to overflow.
        return int(text)
    exact = decimal.Decimal(text, _QUIET_DECIMALS)
    if truncates and exact.is_finite():
        exact = exact.to_integral_value(decimal.ROUND_DOWN)
    limits = np.iinfo(dtype.name)
    if not exact.is_finite() or not limits.min <= exact <= limits.max or exact != int(exact):
        raise ValueError(f"{quoted(word)} is not an integer that fits {dtype}")
    return int(exact)


def is_number(word: str) -> bool:
    """Tell whether `word` is a number, with either decimal mark."""
    return bool(plain(word) or plain(word, decimal_comma=True))


def count_numbers(line: str) -> int:
    """Count the numbers in a line before any comment, whatever separates them."""
    return sum(map(is_number, re.split(r'[\s,;|"]+', re.split(r"\s[#%]\s", line)[0])))


def is_whole(word: str) -> bool:
    """Tell whether `word` is a number with no fraction."""
    return float(plain(word) or "nan").is_integer()


def count(word: str) -> int:
    """Return a size given in a header."""
    value = int(parse(word, np.dtype(np.int64)))
    if value < 0:
        raise ValueError(f"the size {value} is negative")
    return value


def quoted(text: str) -> str:
    """Return the start of `text`, fit for a message."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
