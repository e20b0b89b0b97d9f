"""The header of a PLY file: its encoding, and its elements with their properties."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from . import _numbers
from ._header import header_lines
from ._text import Lines, at_line
from ._types import DType

_ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")
_C_TYPES = ("char", "uchar", "short", "ushort", "int", "uint", "half", "float", "double")
_TYPES: dict[str, DType] = dict(zip(_C_TYPES, map(np.dtype, "bBhHiIefd"), strict=True))
_TYPES |= {np.dtype(code).name: np.dtype(code) for code in "?bBhHiIqQefd"}
_TYPES |= {"boolean": _TYPES["bool"], "single": _TYPES["float"]}
_TYPES |= {"sbyte": _TYPES["char"], "ubyte": _TYPES["uchar"]}
# Their size or sign depends on the writer's language, which does not matter in text.
_TEXT_TYPES: dict[str, DType] = {
    "byte": np.dtype("i2"),
    "long": np.dtype("i8"),
    "ulong": np.dtype("u8"),
}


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
        if keyword == "format" and words and words[0] in _ENCODINGS:
            encoding = words[0]
        elif keyword == "element" and len(words) == 2:
            with at_line(lines.number):
                elements.append(Element(words[0], _numbers.count(words[1]), [], lines.number))
        elif keyword == "property" and elements and len(words) > 1:
            with at_line(lines.number):
                elements[-1].properties.append(_property(words[:-1], given[-1], encoding))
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


def _property(words: list[str], name: str, encoding: str | None) -> Property:
    """Parse the words between ``property`` and the name."""
    is_list = words[0] == "list"
    names = re.sub(r"unsigned[ _]", "u", " ".join(words[is_list:])).split()
    if len(names) != 1 + is_list:
        line = _numbers.quoted(" ".join(["property", *words, name]))
        raise ValueError(f"{line} is not a line of a PLY header")
    known = _TYPES | _TEXT_TYPES if encoding == "ascii" else _TYPES
    for each in names:
        if each.removesuffix("_t") not in known:
            fault = "has no agreed size or sign" if each in _TEXT_TYPES else "is unknown"
            raise ValueError(
                f"the type {_numbers.quoted(each)} of {name} {fault}; expected one such as uint8, "
                "int32 or float32"
            )
    dtype, *items = (known[each.removesuffix("_t")] for each in names)
    return Property(name, dtype, sum(item.itemsize for item in items))
