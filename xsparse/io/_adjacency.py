"""NetworkX's adjacency lists: a node and its neighbours on one line, or on a line each."""

from __future__ import annotations

import numpy as np

from array_api import Array

from . import _numbers
from ._duplicates import from_entries
from ._edge_attributes import ATTRIBUTES, attribute
from ._edges import MAX_NODE
from ._source import Source
from ._text import Lines, at_line
from ._types import DType

_FLOAT64 = np.dtype(np.float64)


def read(source: Source, dtype: DType | None) -> Array:
    """Read as a square COO matrix, in which a node with no edge counts too."""
    lines = Lines(source.stream)
    lines.next_row()
    is_multiline = any(map(ATTRIBUTES.fullmatch, lines.peek()))
    edges: list[tuple[int, int]] = []
    weights: list[float] = []
    greatest = -1
    while lines.next_row():
        if is_multiline:
            node, degree = lines.take_counts(2, "a node and its number of neighbours")
            found = [_take_neighbour(lines, node) for _ in range(degree)]
        else:
            node, *neighbours = _nodes(lines.take("a node"), lines.number)
            found = [(neighbour, 1.0) for neighbour in neighbours]
        edges += [(node, neighbour) for neighbour, _ in found]
        weights += [weight for _, weight in found]
        greatest = max([greatest, node, *(neighbour for neighbour, _ in found)])
        if greatest > MAX_NODE:
            raise ValueError(f"line {lines.number} has a node outside 0 to {MAX_NODE:,}")
    indices = np.array(edges, np.int64).reshape(-1, 2).T
    return from_entries(indices, np.array(weights), (greatest + 1,) * 2, dtype=dtype, base=0)


def _nodes(text: str, number: int) -> list[int]:
    with at_line(number):
        return list(map(_numbers.count, text.partition("#")[0].replace(",", " ").split()))


def _take_neighbour(lines: Lines, node: int) -> tuple[int, float]:
    line = lines.take(f"a neighbour of node {node}")
    match = ATTRIBUTES.fullmatch(line)
    nodes = _nodes(match[1] if match else line, lines.number)
    with at_line(lines.number):
        if len(nodes) != 1:
            raise ValueError(f"expected a neighbour of node {node}, got {_numbers.quoted(line)}")
        weight = match and attribute(match[2], "weight")
        return nodes[0], 1.0 if weight is None else _numbers.parse(weight, _FLOAT64)
