"""Edge lists, as SNAP, NetworkX and data frames have them: two nodes a line, maybe a weight."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from array_api import Array

from ._dialect import Dialect, trimmed
from ._duplicates import from_entries
from ._edge_attributes import ATTRIBUTES, attribute
from ._edge_columns import Columns, find_ends, named_columns, names_known_columns
from ._entries import wide_integer, with_entry_line
from ._formats import EDGES, Wanted, data_suffix
from ._numbers import count_numbers, is_number, is_whole, quoted
from ._source import Source
from ._table import IGNORED, SAMPLE, RowCheck, read_table
from ._text import Lines, at_line, is_data
from ._types import DType, Values

_DIALECTS = [Dialect(mark) for mark in (None, ",", "\t", ";", "|")]
_NUMERIC = r"(?i)[^a-z#]*\d|[-+]?(nan|inf)"  # A cell that is meant as a number, even if a bad one.
# With more nodes, the matrix has more elements than 64 bits can number.
MAX_NODE = 3_037_000_498


class _Header(NamedTuple):
    names: list[str]
    ends: tuple[int, int]
    line: int


def read(source: Source, dtype: DType | None, name: str | None = None) -> Array:
    """Read as a square COO matrix, with the nodes' numbers as they are."""
    lines = Lines(source.stream)
    head = lines.peek()
    comments = lines.take_comments()
    top = _first_rows(lines.peek(), lines.number + 1)
    header_rows = 0
    try:
        if top and ATTRIBUTES.fullmatch(next(iter(top.values()))):
            columns = _read_with_attributes(lines, dtype, name)
        else:
            columns, header_rows = _read_columns(lines, top, comments, dtype, name)
    except ValueError as error:
        is_named = data_suffix(source.path) in EDGES.suffixes
        if is_named or not _may_be_points(top) or is_edge_list(head, Wanted.EITHER):
            raise
        raise ValueError(f"{error}; if the file holds points, use xs.io.read_points") from None
    indices = np.stack(columns[:2], dtype=np.int64)
    weights = columns[2] if len(columns) == 3 else np.ones(indices.shape[1])
    nodes = int(indices.max(initial=-1)) + 1
    with with_entry_line(source, header_rows):
        return from_entries(indices, weights, (nodes, nodes), dtype=dtype, base=0)


def is_edge_list(lines: list[str], wanted: Wanted) -> bool:
    """Tell whether a file that starts with these lines has edges, and so no points."""
    top = _first_rows(lines, 1)
    with_attributes = filter(None, map(ATTRIBUTES.fullmatch, top.values()))
    if any(count_numbers(match[1]) == 2 for match in with_attributes):
        return True
    dialect = _dialect(top)
    rows = _cells(top, dialect)
    if any({"x", "y", "z"} <= set(map(str.lower, cells)) for cells in rows.values()):
        return False
    comments = enumerate(itertools.takewhile(lambda line: not is_data(line), lines), 1)
    if wanted is not Wanted.POINTS and _header(rows, {n: c for n, c in comments if c.strip()}):
        return True
    body = [cells for cells in rows.values() if any(map(is_number, cells))]
    if wanted is Wanted.ARRAY and body and all(_is_edge(c) and len(c) == 3 for c in body):
        return True
    is_pairs = any(map(_is_edge, rows.values())) and not _may_be_points(top)
    return is_pairs and max(len(dialect.split(line)) for line in top.values()) == 2


def _read_columns(
    lines: Lines,
    top: dict[int, str],
    comments: dict[int, str],
    dtype: DType | None,
    name: str | None,
) -> tuple[list[Values], int]:
    """Return the nodes and any weights, and how many rows came before them."""
    dialect = _dialect(top)
    rows = _cells(top, dialect)
    header = _header(rows, comments)
    header_rows = sum(number <= header.line for number in rows) if header else 0
    body = list(rows.items())[header_rows:]
    if header:
        by_column = enumerate(itertools.zip_longest(*(row for _, row in body), fillvalue=""))
        texts = {at for at, cells in by_column if not any(re.match(_NUMERIC, c) for c in cells)}
        with at_line(header.line):
            columns = named_columns(header.names, header.ends, texts, name)
    elif name is not None:
        raise ValueError(f"no header names its columns, so none is {name!r}")
    else:
        number, cells = body[0] if body else (0, ["0", "0"])
        if len(cells) not in (2, 3) or not any(map(is_number, cells[:2])):
            raise ValueError(
                f"line {number}: {quoted(top[number])} is not an edge, which has two integers and "
                f"maybe a weight; {_advice(top[number])}"
            )
        columns = Columns(0, 1, 2 if len(cells) == 3 else None, len(cells))
    lines.pass_over(header_rows)
    used = [(number, [row[at] for at in _used(columns) if at < len(row)]) for number, row in body]
    table = _read_edges(lines, columns, dialect.with_decimal_mark(used), dtype, header=header)
    return table, header_rows


def _read_with_attributes(lines: Lines, dtype: DType | None, name: str | None) -> list[Values]:
    """Read NetworkX's edges. As there, one that lacks the attribute weighs one."""
    is_found = name is None

    def as_numbers(line: str) -> str:
        nonlocal is_found
        if not (match := ATTRIBUTES.fullmatch(line)):
            raise ValueError(f"{quoted(line)} does not end in a dictionary of attributes")
        weight = attribute(match[2], name or "weight")
        is_found |= weight is not None
        return f"{re.sub('[,;|]', ' ', match[1])} {'1' if weight is None else weight}"

    table = _read_edges(lines, Columns(0, 1, 2, 3), Dialect(), dtype, rewrite=as_numbers)
    if not is_found:
        raise ValueError(f"no edge has the attribute {name!r}")
    return table


def _read_edges(
    lines: Lines,
    columns: Columns,
    dialect: Dialect,
    dtype: DType | None,
    *,
    header: _Header | None = None,
    rewrite: Callable[[str], str] | None = None,
) -> list[Values]:
    source, target, weight, width = columns
    exact = None if weight is None else wide_integer(dtype)
    dtypes: list[DTypeLike] = [IGNORED] * width
    dtypes[source] = dtypes[target] = np.int64
    if weight is not None:
        dtypes[weight] = np.float64 if exact is None else exact
    table = read_table(
        lines,
        dtypes,
        dataclasses.replace(
            dialect, truncated=None if exact is None else weight, has_text_cells=IGNORED in dtypes
        ),
        header_line=header and header.line,
        rule=RowCheck(
            lambda t: (
                (np.minimum(t[source], t[target]) < 0)
                | (np.maximum(t[source], t[target]) > MAX_NODE)
            ),
            f"has a node outside 0 to {MAX_NODE:,}",
        ),
        rewrite=rewrite,
    )
    return [table[place] for place in _used(columns)]


def _used(columns: Columns) -> list[int]:
    return [place for place in columns[:3] if place is not None]


def _advice(line: str) -> str:
    if count_numbers(line) > 1:
        return "to read other columns, add a header such as source,target,weight,timestamp"
    return "if it is a header, name the nodes source and target; if a title, put # before it"


def _first_rows(lines: list[str], first_number: int) -> dict[int, str]:
    rows = ((n, line) for n, line in enumerate(lines, first_number) if is_data(line))
    return dict(itertools.islice(rows, SAMPLE))


def _cells(top: dict[int, str], dialect: Dialect) -> dict[int, list[str]]:
    return {number: trimmed(dialect.split(line)) for number, line in top.items()}


def _may_be_points(top: dict[int, str]) -> bool:
    return any(count_numbers(line) > 2 and "{" not in line for line in top.values())


def _dialect(top: dict[int, str]) -> Dialect:
    """Return the dialect that finds the most edges, numbers and names of nodes."""
    first = dict(itertools.islice(top.items(), 20))

    def score(dialect: Dialect) -> int:
        rows = _cells(first, dialect).values()
        return sum(
            2 * ((sum(map(is_whole, cells)) > 1) + all(map(is_number, cells)))
            + 2 * bool(find_ends(cells))
            + (len(cells) in (2, 3))
            for cells in rows
        )

    return max(_DIALECTS, key=score)


def _is_edge(cells: list[str]) -> bool:
    return len(cells) >= 2 and all(map(is_whole, cells[:2]))


def _header(rows: dict[int, list[str]], comments: dict[int, str]) -> _Header | None:
    """Find the last line above the edges that names both nodes. Those above it are titles."""
    titles = dict(itertools.takewhile(lambda row: sum(map(is_whole, row[1])) < 2, rows.items()))
    first = next((cells for number, cells in rows.items() if number not in titles), [])
    found = [_Header(names, ends, n) for n, names in titles.items() if (ends := find_ends(names))]
    if titles or not comments:
        fitting = (header for header in reversed(found) if len(header.names) == len(first))
        return next(fitting, found[0] if found else None)
    # SNAP and numpy.savetxt put the header in the last comment.
    number, comment = max(comments.items())
    names = re.split(r"[\s,;|]+", re.sub(r"^[\s#%/]*([\w ]+:)?", "", comment).strip())
    if len(names) != len(first) or any(map(is_number, names)) or not (ends := find_ends(names)):
        return None
    if max(ends) > 1 and not names_known_columns(names, ends):
        raise ValueError(
            f"line {number}: {quoted(comment)} could be a title or a header; remove the comment's "
            "mark if it names the columns, and otherwise the line"
        )
    return _Header(names, ends, number)
