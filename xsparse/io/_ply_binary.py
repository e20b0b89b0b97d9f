"""The elements of a binary PLY file."""

from __future__ import annotations

import array
from typing import Literal, TypeAlias

import numpy as np

from ._ply_header import Element
from ._source import Source, read_exactly, read_up_to
from ._types import Values

_ByteOrder: TypeAlias = Literal["big", "little"]
_POLYGONS_TO_CHECK = 16
_LOOK_AHEAD = 1 << 16


def read_vertices(source: Source, encoding: str, elements: list[Element]) -> list[list[Values]]:
    """Return the columns of each element of vertices. That of a list holds its lengths."""
    order: _ByteOrder = "big" if "big" in encoding else "little"
    promise = " and ".join(f"{element.rows:,} of {element.name}" for element in elements)
    least = sum(e.rows * each.dtype.itemsize for e in elements for each in e.properties)
    body = read_exactly(source.stream, least, promise)
    last = max(place for place, element in enumerate(elements) if element.name == "vertex")
    # Lists make the size unknown, but those after the vertices seldom have to be read.
    most = source.capacity if _has_lists(elements[: last + 1]) else least + _LOOK_AHEAD
    read_up_to(source.stream, most, body)
    tables, start = [], 0
    for element in elements[: last + 1]:
        columns, start = _columns(body, start, element, order)
        tables += [columns] if element.name == "vertex" else []
    after = elements[last + 1 :]
    if not _follows(body, start, after, order) and not _follows(
        body + read_up_to(source.stream, source.capacity), start, after, order
    ):
        raise ValueError(
            f"line {elements[last].line}: the header promises {promise}, but the data does not "
            "fit: the count of vertices is wrong, or other or more data follows them"
        )
    return tables


def _has_lists(elements: list[Element]) -> bool:
    return any(
        element.rows and each.item_size for element in elements for each in element.properties
    )


def _follows(body: bytearray, start: int, elements: list[Element], order: _ByteOrder) -> bool:
    """Tell whether `elements` come at `start`, as they do if the vertices were counted rightly."""
    elements = [element for element in elements if element.rows and element.properties]
    try:
        for element in elements:
            # A few polygons settle it, and spare a walk through the rest.
            if element.properties[0].item_size:
                first = element._replace(rows=min(element.rows, _POLYGONS_TO_CHECK))
                if np.isin(_columns(body, start, first, order)[0][0], (3, 4)).all():
                    return True
            start = _columns(body, start, element, order)[1]
    except ValueError:
        return False
    return not body[start:].strip()


def _columns(
    body: bytearray, start: int, element: Element, order: _ByteOrder
) -> tuple[list[Values], int]:
    """Return each property's values, or a list's lengths, and where the element ends."""
    dtypes = [each.dtype.newbyteorder(order) for each in element.properties]
    if not element.rows or not dtypes:
        return [np.empty(0, dtype) for dtype in dtypes], start
    # Most often every row is as long as the first, and none has to be visited.
    *offsets, end = _offsets(body, start, element._replace(rows=1), order)
    stride = end - start
    if start + stride * element.rows <= len(body):
        pairs = zip(dtypes, offsets, strict=True)
        columns = [np.ndarray(element.rows, dtype, body, at, (stride,)) for dtype, at in pairs]
        lengths = (c for c, p in zip(columns, element.properties, strict=True) if p.item_size)
        if all((column == column[0]).all() for column in lengths):
            return columns, start + stride * element.rows
    found = np.frombuffer(_offsets(body, start, element, order), np.int64)
    at_any_byte = (np.ndarray(len(body) - d.itemsize + 1, d, body, 0, (1,)) for d in dtypes)
    return [each[found[n : -1 : len(dtypes)]] for n, each in enumerate(at_any_byte)], int(found[-1])


def _offsets(body: bytearray, at: int, element: Element, order: _ByteOrder) -> array.array[int]:
    """Return where each property of each row starts, and then where the last one ends."""
    offsets = array.array("q")
    for row in range(1, element.rows + 1):
        for _, dtype, item_size in element.properties:
            offsets.append(at)
            if item_size:
                at += item_size * int.from_bytes(body[at : at + dtype.itemsize], order)
            at += dtype.itemsize
        if at > len(body):
            raise ValueError(f"{element.name} {row:,} runs past the end of the file")
    offsets.append(at)
    return offsets
