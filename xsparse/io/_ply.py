"""The vertices of PLY files.

trimesh decodes binary bodies. It checks no count in text and refuses a mesh of mixed polygons, so
the header is checked here, and it is shown nothing that comes after the vertices.
"""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _numbers
from ._cloud import Cloud, from_fields
from ._formats import missing_extra
from ._header import header_lines, text_columns
from ._source import Source, blaming, read_exactly, read_up_to
from ._text import Lines, at_line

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
        columns = _read_binary(source, encoding, elements, place)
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
    source: Source, encoding: str, elements: list[_Element], place: int
) -> list[NDArray[Any]]:
    try:
        from trimesh.exchange.ply import load_ply
    except ImportError as error:
        raise missing_extra("binary PLY", error) from error
    vertices = elements[place]
    promise = " and ".join(f"{element.rows:,} of {element.name}" for element in elements)
    body = read_exactly(source.stream, sum(element.least_bytes for element in elements), promise)
    if any(element.has_lists and element.rows for element in elements[:place]):
        body += read_up_to(source.stream, source.capacity)
    else:
        is_sized = not any(element.has_lists and element.rows for element in elements)
        if is_sized and source.stream.read(1 << 16).strip():
            raise ValueError(f"the header promises {promise}, but more data follows them")
        elements = elements[: place + 1]
        del body[sum(element.least_bytes for element in elements) :]
    if vertices.rows == 0:
        return [np.empty(0, each.types[0]) for each in vertices.properties]
    # Under names that mean nothing to trimesh, which would otherwise go on to build a mesh.
    header = ["ply", f"format {encoding} 1.0"]
    for number, element in enumerate(elements):
        if element.rows and element.properties:
            header.append(f"element e{number} {element.rows}")
            for column, (_, types) in enumerate(element.properties):
                header.append(f"property {'list ' * (len(types) - 1)}{' '.join(types)} p{column}")
    file = io.BytesIO("\n".join([*header, "end_header\n"]).encode() + body)
    with blaming("the binary data is damaged, or has lists of mixed lengths before the vertices"):
        decoded = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"][f"e{place}"]["data"]
        return [decoded[f"p{column}"] for column in range(len(vertices.properties))]
