"""The elements of a PLY file in text."""

from __future__ import annotations

import functools
import itertools

from ._header import text_columns
from ._numbers import count, is_whole, quoted
from ._ply_header import Element
from ._table import RowError
from ._text import DeclaredCount, Lines
from ._types import Values


def read_vertices(lines: Lines, elements: list[Element]) -> list[list[Values]]:
    """Return the columns of each element of vertices. That of a list holds its lengths."""
    elements = [e for e in elements if e.name == "vertex" or (e.rows and e.properties)]
    tables, first_rows = [], []
    for place, element in enumerate(elements):
        first_rows.append(lines.next_row())
        if element.name == "vertex":
            tables.append(_columns(lines, element, sum(e.rows for e in elements[place + 1 :])))
        found = len(tables[-1][0]) if element.name == "vertex" else lines.pass_over(element.rows)
        if found < element.rows or (element.name == "vertex" and element is elements[-1]):
            lines.check_end(_promise(element), found)
    if lines.next_row():
        extra = lines.pass_over()
        for (before, after), row in zip(itertools.pairwise(elements), first_rows[1:], strict=True):
            if _fits(row, before) and not _fits(row, after):
                raise _promise(before).mismatch(before.rows + extra, "")
    return tables


def _columns(lines: Lines, element: Element, rows_after: int) -> list[Values]:
    dtypes = [each.dtype for each in element.properties]
    has_lists = any(each.item_size for each in element.properties)
    rewrite = functools.partial(_without_items, element) if has_lists else None
    try:
        return text_columns(lines, dtypes, element.rows, element.line, rewrite)
    except RowError as error:
        # If just the later elements are left, this row is their first and the count is at fault.
        if rows_after and lines.pass_over() == rows_after:
            raise _promise(element).mismatch(error.rows_before, "") from None
        raise


def _without_items(element: Element, line: str) -> str:
    """Return a row with only the length of each list."""
    words = line.split()
    for place, each in enumerate(element.properties):
        if not each.item_size or place > len(words):
            continue
        if place == len(words):  # Some writers declare a last list and never write it.
            words.append("0")
        length = int(words[place]) if words[place].isdecimal() else count(words[place])
        if length >= len(words) - place:
            raise ValueError(f"{quoted(line)} ends before the {length} items of {each.name}")
        del words[place + 1 : place + 1 + length]
    return " ".join(words)


def _fits(row: str, element: Element) -> bool:
    try:
        words = _without_items(element, row).split()
    except ValueError:
        return False
    pairs = zip(words, element.properties, strict=False)
    is_typed = all(each.dtype.kind == "f" or is_whole(word) for word, each in pairs)
    return is_typed and len(words) == len(element.properties)


def _promise(element: Element) -> DeclaredCount:
    things = "points" if element.name == "vertex" else f"rows of {element.name}"
    return DeclaredCount(element.rows, things, element.line)
