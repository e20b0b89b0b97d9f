"""The vertices of PLY files."""

from __future__ import annotations

import numpy as np

from . import _ply_binary, _ply_text
from ._cloud import Cloud, from_fields
from ._ply_header import read_header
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
            source.check_count(element.rows, f"rows of {element.name}")
    if encoding == "ascii":
        tables = _ply_text.read_vertices(lines, elements)
    else:
        lines.check_at_binary()
        tables = _ply_binary.read_vertices(source, encoding, elements)
    if lists := {each.name: None for e in vertices for each in e.properties if each.item_size}:
        source.warnings.append(f"left out the vertices' lists {', '.join(lists)}")
    clouds = []
    for element, table in zip(vertices, tables, strict=True):
        pairs = zip(element.properties, table, strict=True)
        with at_line(element.line):
            clouds.append(from_fields([(p.name, column) for p, column in pairs if not p.item_size]))
    return clouds[0] if len(clouds) == 1 else _joined_by_name(clouds)


def _joined_by_name(clouds: list[Cloud]) -> Cloud:
    """Join the points, with NaN for a feature that some lack."""
    names = list(dict.fromkeys(name for cloud in clouds for name in cloud.names))
    parts = [np.full((len(c.points), len(names)), np.nan, c.features.dtype) for c in clouds]
    for part, cloud in zip(parts, clouds, strict=True):
        part[:, list(map(names.index, cloud.names))] = cloud.features
    return Cloud(np.concat([cloud.points for cloud in clouds]), np.concat(parts), tuple(names))
