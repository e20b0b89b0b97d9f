"""The vertices of PLY files."""

from __future__ import annotations

import array
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _numbers
from ._cloud import Cloud, from_fields
from ._header import header_lines, text_columns
from ._source import Source, read_exactly, read_up_to
from ._text import Lines, at_line

_ByteOrder = Literal["big", "little"]
_ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")
_OLD_TYPES = {"char": "int8", "short": "int16", "int": "int32"}
_TYPES = {
    **{sign + old: sign + new for old, new in _OLD_TYPES.items() for sign in ("", "u")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")},
    **{"float": "float32", "float32": "float32", "double": "float64", "float64": "float64"},
}


class _Property(NamedTuple):
    name: str
    types: list[str]  # For a list, that of its length and then that of its items.


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]

    @property
    def has_lists(self) -> bool:
        return any(len(each.types) > 1 for each in self.properties)

    @property
    def least_bytes(self) -> int:
        return self.rows * sum(np.dtype(each.types[0]).itemsize for each in self.properties)


def read_cloud(source: Source) -> Cloud:
    """Read every property of the vertices."""
    lines = Lines(source.stream, in_header=True)
    encoding, elements = _read_header(lines)
    place = next((n for n, element in enumerate(elements) if element.name == "vertex"), None)
    if place is None or elements[place].has_lists or not elements[place].properties:
        raise ValueError("the header needs an element 'vertex', with properties that are not lists")
    source.check_promise(sum(element.rows for element in elements), "elements")
    vertices = elements[place]
    if encoding == "ascii":
        lines.pass_over(sum(element.rows for element in elements[:place]), "rows before the points")
        dtypes = [np.dtype(each.types[0]) for each in vertices.properties]
        after = sum(element.rows for element in elements[place + 1 :])
        columns = text_columns(lines, dtypes, vertices.rows, is_last=not after)
        lines.pass_over(after, "rows after the points")
    else:
        lines.check_at_binary()
        columns = _read_binary(source, "big" if "big" in encoding else "little", elements, place)
    return from_fields([(p.name, c) for p, c in zip(vertices.properties, columns, strict=True)])


def _read_header(lines: Lines) -> tuple[str, list[_Element]]:
    encoding = None
    elements: list[_Element] = []
    for keyword, given in header_lines(lines, "end_header"):
        words = [word.lower() for word in given]
        types = words[1:3] if words[:1] == ["list"] and len(words) == 4 else words[:1]
        is_property = len(words) == 2 * len(types) > 0 and set(types) <= _TYPES.keys()
        with at_line(lines.number):
            if keyword == "format" and words and words[0] in _ENCODINGS:
                encoding = words[0]
            elif keyword == "element" and len(words) == 2:
                elements.append(_Element(words[0], _numbers.count(words[1]), []))
            elif keyword == "property" and elements and is_property:
                elements[-1].properties.append(_Property(given[-1], [_TYPES[t] for t in types]))
            elif keyword not in ("ply", "comment", "obj_info", "end_header"):
                line = _numbers.quoted(" ".join([keyword, *given]))
                raise ValueError(f"{line} is not a line of a PLY header")
    if encoding is None:
        raise ValueError(f"the header has no format; expected one of {', '.join(_ENCODINGS)}")
    return encoding, elements


def _read_binary(
    source: Source, order: _ByteOrder, elements: list[_Element], place: int
) -> list[NDArray[Any]]:
    promise = " and ".join(f"{element.rows:,} of {element.name}" for element in elements)
    body = read_exactly(source.stream, sum(element.least_bytes for element in elements), promise)
    lists = [element.has_lists and element.rows for element in elements]
    if any(lists[:place]):
        body += read_up_to(source.stream, source.capacity)
    elif not any(lists) and source.stream.read(1 << 16).strip():
        raise ValueError(f"the header promises {promise}, but more data follows them")
    start = 0
    for element in elements[: place + 1]:
        columns, start = _binary_columns(body, start, element, order)
    return columns


def _binary_columns(
    body: bytearray, start: int, element: _Element, order: _ByteOrder
) -> tuple[list[NDArray[Any]], int]:
    """Return each property's values, or a list's lengths, and where the element ends."""
    dtypes = [np.dtype(each.types[0]).newbyteorder(order) for each in element.properties]
    if not element.rows or not dtypes:
        return [np.empty(0, dtype) for dtype in dtypes], start
    # Most often every row is as long as the first, and none has to be visited.
    *offsets, end = _offsets(body, start, element._replace(rows=1), order)
    stride = end - start
    if start + stride * element.rows <= len(body):
        pairs = zip(dtypes, offsets, strict=True)
        columns = [np.ndarray(element.rows, dtype, body, at, (stride,)) for dtype, at in pairs]
        lengths = (c for c, p in zip(columns, element.properties, strict=True) if p.types[1:])
        if all((column == column[0]).all() for column in lengths):
            return columns, start + stride * element.rows
    found = np.frombuffer(_offsets(body, start, element, order), np.int64)
    at_any_byte = (np.ndarray(len(body) - d.itemsize + 1, d, body, 0, (1,)) for d in dtypes)
    return [each[found[n : -1 : len(dtypes)]] for n, each in enumerate(at_any_byte)], int(found[-1])


def _offsets(body: bytearray, at: int, element: _Element, order: _ByteOrder) -> array.array[int]:
    """Return where each property of each row starts, and then where the last one ends."""
    steps = [
        (np.dtype(first).itemsize, sum(np.dtype(each).itemsize for each in items))
        for _, (first, *items) in element.properties
    ]
    offsets = array.array("q")
    for row in range(1, element.rows + 1):
        for size, item_size in steps:
            offsets.append(at)
            at += size
            if item_size:
                at += item_size * int.from_bytes(body[at - size : at], order)
        if at > len(body):
            raise ValueError(
                f"{element.name} {row:,} runs past the end of the file"
            )
    offsets.append(at)
    return offsets
