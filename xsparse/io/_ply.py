"""The vertices of PLY files."""

from __future__ import annotations

import array
from typing import Literal, NamedTuple

import numpy as np

from . import _numbers
from ._cloud import Cloud, from_fields
from ._header import header_lines, text_columns
from ._source import Source, read_exactly, read_up_to
from ._text import Lines, at_line
from ._types import DType, Values

_ByteOrder = Literal["big", "little"]
_ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")
_OLD_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "float", "double")
_TYPES = dict(zip(_OLD_TYPES, map(np.dtype, "bBhHiIfd"), strict=True))
_TYPES |= {np.dtype(code).name: np.dtype(code) for code in "bBhHiIqQfd"}


class _Property(NamedTuple):
    name: str
    dtype: DType  # For a list, that of its length.
    item_size: int = 0  # Zero unless it is a list.


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]

    @property
    def has_lists(self) -> bool:
        return any(each.item_size for each in self.properties)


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
        dtypes = [each.dtype for each in vertices.properties]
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
                item_size = sum(_TYPES[each].itemsize for each in types[1:])
                elements[-1].properties.append(_Property(given[-1], _TYPES[types[0]], item_size))
            elif keyword not in ("ply", "comment", "obj_info", "end_header"):
                line = _numbers.quoted(" ".join([keyword, *given]))
                raise ValueError(f"{line} is not a line of a PLY header")
    if encoding is None:
        raise ValueError(f"the header has no format; expected one of {', '.join(_ENCODINGS)}")
    return encoding, elements


def _read_binary(
    source: Source, order: _ByteOrder, elements: list[_Element], place: int
) -> list[Values]:
    promise = " and ".join(f"{element.rows:,} of {element.name}" for element in elements)
    least = sum(e.rows * each.dtype.itemsize for e in elements for each in e.properties)
    body = read_exactly(source.stream, least, promise)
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


def _offsets(body: bytearray, at: int, element: _Element, order: _ByteOrder) -> array.array[int]:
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
