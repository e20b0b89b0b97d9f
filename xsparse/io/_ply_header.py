"""The header of a PLY file: its encoding, and its elements with their properties."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import _numbers
from ._header import header_lines
from ._text import Lines, at_line
from ._types import DType

_ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")
_OLD_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "half", "float", "double")
_TYPES = dict(zip(_OLD_TYPES, map(np.dtype, "bBhHiIefd"), strict=True))
_TYPES |= {np.dtype(code).name: np.dtype(code) for code in "bBhHiIqQefd"}


class Property(NamedTuple):
    """A value in each row of an element, or a list of them after its length."""

    name: str
    dtype: DType  # For a list, that of its length.
    item_size: int = 0  # Zero unless it is a list.


class Element(NamedTuple):
    """A table of the file, such as the vertices, and the line that declares it."""

    name: str
    rows: int
    properties: list[Property]
    line: int


def read_header(lines: Lines) -> tuple[str, list[Element]]:
    """Take the header, and return the encoding and the elements."""
    encoding, stray = None, None
    elements: list[Element] = []
    for keyword, given in header_lines(lines, "end_header"):
        words = [word.lower() for word in given]
        types = words[1:3] if words[:1] == ["list"] and len(words) == 4 else words[:1]
        is_property = len(words) == 2 * len(types) > 0 and set(types) <= _TYPES.keys()
        if keyword == "format" and words and words[0] in _ENCODINGS:
            encoding = words[0]
        elif keyword == "element" and len(words) == 2:
            with at_line(lines.number):
                elements.append(Element(words[0], _numbers.count(words[1]), [], lines.number))
        elif keyword == "property" and elements and is_property:
            item_size = sum(_TYPES[each].itemsize for each in types[1:])
            elements[-1].properties.append(Property(given[-1], _TYPES[types[0]], item_size))
        elif keyword not in ("ply", "comment", "obj_info", "end_header"):
            line = _numbers.quoted(" ".join([keyword, *given]))
            fault = f"line {lines.number}: {line} is not a line of a PLY header"
            # Old exporters sign the file without the word "comment", above the first element.
            if elements or not encoding or keyword in ("format", "element", "property"):
                is_orphan = keyword == "property" and not elements
                raise ValueError(stray if stray and is_orphan else fault)
            stray = fault
    if encoding is None:
        raise ValueError(f"the header has no format; expected one of {', '.join(_ENCODINGS)}")
    return encoding, elements
