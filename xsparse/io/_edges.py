"""Edge lists, as SNAP and Network Repository publish them: two nodes a line, and maybe a weight."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Sequence

import numpy as np

from array_api import Array

from ._dialect import Dialect, filled
from ._duplicates import summed
from ._entries import locating, wide_integer
from ._formats import EDGES, data_suffix
from ._numbers import count_numbers, is_number, is_whole, quoted
from ._source import Source
from ._table import SAMPLE, Rule, read_table
from ._text import COMMENT_HASH, Lines, is_data
from ._types import DType, Values

_COMMENT = rf"\s%|{COMMENT_HASH}"  # Not the sign of a percentage.
_DIALECTS = [Dialect(mark, closing_comment=_COMMENT) for mark in (None, ",", "\t", ";", "|")]
_FROM = re.compile(r"(from|source|src|start|row).*|u|i|[a-z][a-z_ ]*1")
_TO = re.compile(r"(to|target|dst|dest|end|col).*|v|j|[a-z][a-z_ ]*2")
# With more nodes, the matrix has more elements than 64 bits can number.
_MAX_NODE = 3_037_000_498
_NODES = Rule(
    lambda table: (np.minimum(*table[:2]) < 0) | (np.maximum(*table[:2]) > _MAX_NODE),
    f"has a node outside 0 to {_MAX_NODE:,}",
)


def read(source: Source, dtype: DType | None) -> Array:
    """Read as a square COO matrix, with the nodes' numbers as they are."""
    lines = Lines(source.stream)
    lines.next_row()
    numbered = enumerate(lines.peek(), lines.number + 1)
    top = dict(itertools.islice(((n, line) for n, line in numbered if is_data(line)), SAMPLE))
    try:
        columns, header_rows = _read_columns(lines, top, dtype)
    except ValueError as error:
        if data_suffix(source.path) in EDGES.suffixes or not _may_be_points(list(top.values())):
            raise
        raise ValueError(f"{error}; if the file holds points, use xs.io.read_points") from None
    indices = np.stack(columns[:2], dtype=np.int64)
    weights = columns[2] if len(columns) == 3 else np.ones(indices.shape[1])
    nodes = int(indices.max(initial=-1)) + 1
    with locating(source, header_rows):
        return summed(indices, weights, (nodes, nodes), dtype=dtype, base=0)


def has_pairs(top: list[str]) -> bool:
    """Tell whether these first rows of a file are edges with no weight, and so cannot be points."""
    if _may_be_points(top):
        return False
    rows = list(map(_dialect(top).split, top))
    return any(map(_is_edge, rows)) and max(map(len, rows)) == 2


def has_header(top: list[str]) -> bool:
    """Tell whether these first rows of a file name the two ends of an edge."""
    dialect = _dialect(top)
    return bool(_header_rows([dialect.split(line) for line in top]))


def _read_columns(
    lines: Lines, top: dict[int, str], dtype: DType | None
) -> tuple[list[Values], int]:
    """Return the columns, and how many rows came before them. `top` has the first rows by line."""
    dialect = _dialect(list(top.values()))
    rows = [(number, filled(dialect.split(line))) for number, line in top.items()]
    header_rows = _header_rows([cells for _, cells in rows])
    lines.pass_over(header_rows)
    width = 2
    if rows:
        number, cells = rows[max(header_rows - 1, 0)]
        width = len(cells)
        if width not in (2, 3) or not (header_rows or any(map(is_number, cells[:2]))):
            raise ValueError(
                f"line {number}: {quoted(top[number])} is not an edge, which has two integers and "
                f"maybe a weight{_advice(top[number], cells)}"
            )
    exact = wide_integer(dtype) if width == 3 else None
    dialect = dialect.with_decimal_mark(rows[header_rows:])
    columns = read_table(
        lines,
        [np.int64, np.int64, np.float64 if exact is None else exact][:width],
        dataclasses.replace(dialect, truncates=exact is not None),
        header_line=lines.number if header_rows else None,
        rule=_NODES,
    )
    return columns, header_rows


def _advice(line: str, cells: list[str]) -> str:
    if count_numbers(line) > 1:
        return ""
    # Made a comment, a header in another order would transpose the matrix without a word.
    if any(map(_names_ends, itertools.permutations(cells[:10], 2))):
        return "; keep only the columns source, target and any weight, in that order"
    return "; if it is a title, put # before it"


def _may_be_points(top: list[str]) -> bool:
    return any(count_numbers(line) > 2 for line in top)


def _dialect(top: list[str]) -> Dialect:
    def score(dialect: Dialect) -> int:
        rows = (filled(dialect.split(line)) for line in top)
        return sum(
            _is_edge(cells) + all(map(is_number, cells)) + _names_ends(cells) for cells in rows
        )

    return max(_DIALECTS, key=score)


def _is_edge(cells: list[str]) -> bool:
    return len(cells) >= 2 and all(map(is_whole, cells[:2]))


def _names_ends(cells: Sequence[str]) -> bool:
    return len(cells) >= 2 and bool(
        _FROM.fullmatch(cells[0].lower()) and _TO.fullmatch(cells[1].lower())
    )


def _header_rows(rows: list[list[str]]) -> int:
    """Count the rows up to one that names the two ends. Those above it are titles."""
    above = itertools.takewhile(lambda cells: not _is_edge(cells), rows)
    return next((count for count, cells in enumerate(above, 1) if _names_ends(cells)), 0)
