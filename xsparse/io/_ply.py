"""The vertices of PLY files."""

from __future__ import annotations

from . import _ply_binary, _ply_text
from ._cloud import Cloud, from_fields
from ._ply_header import read_header
from ._scans import joined
from ._source import Source
from ._text import Lines, at_line


def read_cloud(source: Source) -> Cloud:
    """Read every property of the vertices that is not a list."""
    lines = Lines(source.stream, in_header=True)
    encoding, elements = read_header(lines)
    vertices = [element for element in elements if element.name == "vertex"]
    if not vertices or not all(element.properties for element in vertices):
        raise ValueError("the header needs an element 'vertex', with properties")
    for element in elements:
        with at_line(element.line):
            source.check_promise(element.rows, f"rows of {element.name}")
    if encoding == "ascii":
        tables = _ply_text.read_vertices(lines, elements)
    else:
        lines.check_at_binary()
        tables = _ply_binary.read_vertices(source, encoding, elements)
    properties = vertices[0].properties
    if lists := [each.name for each in properties if each.item_size]:
        source.warnings.append(f"left out the vertices' lists {', '.join(lists)}")
    scans = []
    for element, table in zip(vertices, tables, strict=True):
        if element.properties == properties:
            scans.append(table)
        else:
            source.warnings.append(
                f"left out the vertices of line {element.line}, whose properties differ"
            )
    pairs = zip(properties, joined(scans), strict=True)
    with at_line(vertices[0].line):
        return from_fields([(each.name, column) for each, column in pairs if not each.item_size])
