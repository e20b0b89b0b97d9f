"""Telling a file's format from its name and its first bytes."""

from __future__ import annotations

import contextlib
import itertools
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from . import _edges
from ._formats import (
    ANNDATA,
    BINSPARSE,
    EDGES,
    FORMATS,
    FROSTT,
    RAW,
    TABLE,
    TENX,
    Format,
    Wanted,
    data_suffix,
    listed,
    require,
)
from ._numbers import count_numbers, is_whole
from ._source import HEAD_SIZE, Source, opened, seekable, text_decoder
from ._text import is_data

_SAMPLE = 100
_SIGNATURE_SIZE = 1 << 12
# Endings that are given to files of several formats, so a signature overrules them.
_LOOSE_SUFFIXES = (".txt", ".edges", ".el", ".edgelist", ".ptx")
_FAILED_DOWNLOADS = {
    "a Git LFS pointer": r"version \S+git-lfs",
    "a web page": r"(?i)\s*<(!doctype html|html)",
}
_UNREAD_GRAPHS = {
    "GraphML": r"(<\?xml.*\?>)?\s*<graphml",
    "GEXF": r"(<\?xml.*\?>)?\s*<gexf",
    "GML": r"(Creator.*)?\s*graph\s+\[",
    "Pajek": r"(?i)(\*network.*\n)?\*vertices\s",
}
_UNREAD_ARCHIVES = {
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7-Zip": rb"7z\xbc\xaf",
    "tar": rb"(?s).{257}ustar",
}
# Meshes whose counts or faces would pass for points.
_UNREAD_MESHES = r"(?m)^[ \t]*+((ST)?C?N?OFF\b|# vtk DataFile|solid\b|v[ \t]+[-+.\d])"


@contextlib.contextmanager
def identified(
    path: Path, wanted: Wanted, columns: int | None = None
) -> Iterator[tuple[Source, Format]]:
    """Open a file as its format's reader needs it, and give both."""
    with opened(path) as source:
        found = _identify(source, wanted, columns)
        with seekable(source) if found.needs_seek else contextlib.nullcontext(source) as ready:
            yield ready, _layout_of_hdf5(ready) if found is BINSPARSE else found


def _identify(source: Source, wanted: Wanted, columns: int | None) -> Format:
    """Return the format of an open file. Its content may refine its name, not contradict it."""
    start = text_decoder()(source.head[:_SIGNATURE_SIZE], True)
    for impostor, signature in _FAILED_DOWNLOADS.items():
        if re.match(signature, start):
            raise ValueError(f"it is {impostor}, not the data; download the file again")
    for graph, signature in _UNREAD_GRAPHS.items():
        if re.match(signature, start):
            raise ValueError(f"it is {graph}; convert it to an edge list, as NetworkX can")
    suffix = data_suffix(source.path)
    named = next((each for each in FORMATS if suffix in each.suffixes), None)
    signed = [each for each in FORMATS if each.is_signed(source.head, start)]
    found = named if named in signed or not signed else signed[0]
    if not source.head and found is not RAW:
        raise ValueError(f"it is empty; expected {found.name if found else 'some'} data")
    if found and named and suffix not in found.suffixes + _LOOSE_SUFFIXES:
        raise ValueError(
            f"it is named {suffix}, but its content is {found.name}; rename it to end in "
            f"{found.suffixes[0]}"
        )
    if found is None:
        found = _without_name(source, wanted, columns)
    elif found is TABLE and suffix in (".txt", ".tsv", ".csv"):
        found = _kind_of_table(_whole_lines(source), wanted, suffix)
    return found


def _layout_of_hdf5(source: Source) -> Format:
    hdf5 = require(f"{__package__}._hdf5", "HDF5")
    with hdf5.opened(source) as file:
        if "binsparse" in file.attrs:
            return BINSPARSE
        if "obs" in file and "var" in file:
            return ANNDATA
        return TENX if TENX.module().matrices(file) else BINSPARSE


def _without_name(source: Source, wanted: Wanted, columns: int | None) -> Format:
    """Tell the formats that have no signature, in a file whose ending says nothing."""
    for archive, signature in _UNREAD_ARCHIVES.items():
        if re.match(signature, source.head):
            raise ValueError(f"it is packed with {archive}; unpack it first")
    text = _whole_lines(source)
    if wanted is not Wanted.POINTS and _has_notes(text):
        return FROSTT
    unknown = f"its name and content match no known format: {listed(FORMATS)}"
    top = [] if re.search("[\0-\x08\x0e-\x19]", text) else _first_rows(text)
    widths = [count_numbers(line) for line in top]
    if max(widths, default=0) < 2:
        if columns is not None:
            return RAW
        raise ValueError(
            f"{unknown}; if it is raw float32 points, set columns in xs.io.read_points to the "
            "floats per point"
        )
    if re.search(_UNREAD_MESHES, text):
        raise ValueError(unknown)
    if wanted is Wanted.ARRAY and widths == [3]:
        raise ValueError(f"{unknown}; one row of three numbers could be any of several")
    if wanted is Wanted.ARRAY and _is_tensor(top, text):
        return FROSTT
    return _kind_of_table(text, wanted, ".txt")


def _kind_of_table(text: str, wanted: Wanted, suffix: str) -> Format:
    if wanted is Wanted.ARRAY and suffix != ".csv":
        return FROSTT if _has_notes(text) else EDGES
    return EDGES if _edges.is_edge_list(text.split("\n"), wanted) else TABLE


def _whole_lines(source: Source) -> str:
    text = text_decoder()(source.head, True)
    return text.rpartition("\n")[0] if len(source.head) == HEAD_SIZE else text


def _first_rows(text: str) -> list[str]:
    return list(itertools.islice(filter(is_data, text.split("\n")), _SAMPLE))


def _has_notes(text: str) -> bool:
    return bool(re.match(r"(?i)\s*#\s*xsparse shape:", text))


def _is_tensor(top: list[str], text: str) -> bool:
    """Tell rows of three coordinates or more and a value, which no edge list has."""
    rows = [line.partition("#")[0].split() for line in top]
    width = statistics.mode(map(len, rows))
    entries = sum(len(row) == width and all(map(is_whole, row[:-1])) for row in rows)
    # Graphs with a column of times have the same rows, but comments that FROSTT has not.
    return width > 3 and 2 * entries >= len(rows) and not text.lstrip().startswith("%")
