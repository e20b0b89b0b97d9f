"""The Point Cloud Library's PCD files."""

from __future__ import annotations

import itertools
import struct
from typing import NamedTuple

import numpy as np

from . import _numbers
from ._cloud import Cloud, from_fields
from ._formats import require
from ._header import header_lines, text_columns
from ._source import Source, blaming, read_exactly
from ._text import Lines, at_line
from ._types import DType, Values

_KEYWORDS = ("fields", "size", "type", "count", "width", "height", "points", "data")
_TYPES = {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {"f4", "f8"}
_MAX_COLUMNS = 10_000
_LZF_MAX_EXPANSION = 88  # Three bytes can stand for 264.
_COLOUR_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}


class _Field(NamedTuple):
    name: str
    dtype: DType
    width: int


def read_cloud(source: Source) -> Cloud:
    """Read every field but padding. A packed colour becomes a column per channel."""
    lines = Lines(source.stream, in_header=True)
    header = _read_header(lines)
    fields, count = _parse_fields(header), _parse_count(header)
    source.check_promise(count, "points")
    dtypes = [field.dtype for field in fields for _ in range(field.width)]
    names = [
        field.name if field.width == 1 or field.name == "_" else f"{field.name}_{place}"
        for field in fields
        for place in range(field.width)
    ]
    encoding = " ".join(header["data"]).lower()
    if encoding == "ascii":
        columns = text_columns(lines, dtypes, count)
    elif encoding in ("binary", "binary_compressed"):
        lines.check_at_binary()
        columns = _read_binary(source, fields, count, encoding != "binary")
    else:
        raise ValueError(f"DATA is {encoding!r}; expected ascii, binary or binary_compressed")
    named = zip(names, columns, strict=True)
    return from_fields([part for name, column in named for part in _unpacked(name, column)])


def _read_header(lines: Lines) -> dict[str, list[str]]:
    header = {}
    for keyword, words in header_lines(lines, "data"):
        if not keyword.startswith(("#", "version", "viewpoint")):
            with at_line(lines.number):
                if keyword not in _KEYWORDS or keyword in header:
                    raise ValueError(f"{_numbers.quoted(keyword)} is unknown to PCD, or repeated")
            header[keyword] = words
    return header


def _parse_fields(header: dict[str, list[str]]) -> list[_Field]:
    names = header.get("fields", [])
    defaults = {"type": "f", "size": "4", "count": "1"}
    kinds, sizes, widths = (header.get(key, [word] * len(names)) for key, word in defaults.items())
    if not 0 < len(names) == len(kinds) == len(sizes) == len(widths):
        raise ValueError("the header's FIELDS, TYPE, SIZE and COUNT need a word for each field")
    fields = []
    for name, kind, size, width in zip(names, kinds, sizes, widths, strict=True):
        if kind.lower() + size not in _TYPES or not width.isdecimal() or not int(width):
            raise ValueError(f"the field {name!r} cannot be TYPE {kind} SIZE {size} COUNT {width}")
        fields.append(_Field(name, np.dtype(kind.lower() + size), int(width)))
    if sum(field.width for field in fields) > _MAX_COLUMNS:
        raise ValueError(f"the header's COUNT adds up to over {_MAX_COLUMNS:,} values per point")
    return fields


def _parse_count(header: dict[str, list[str]]) -> int:
    given = {}
    for key in header.keys() & {"points", "width", "height"}:
        with blaming(f"the header's {key.upper()}"):
            given[key] = _numbers.count(" ".join(header[key]))
    counts = {given["points"]} if "points" in given else set()
    if "width" in given:
        counts.add(given["width"] * given.get("height", 1))
    if len(counts) != 1:
        raise ValueError(f"the header needs POINTS equal to WIDTH times HEIGHT, but has {given}")
    return counts.pop()


def _read_binary(
    source: Source, fields: list[_Field], count: int, is_compressed: bool
) -> list[Values]:
    widths = [field.width * field.dtype.itemsize for field in fields]
    starts, promise = [0, *itertools.accumulate(widths)], f"{count:,} points"
    if count == 0:
        return [np.empty(0, field.dtype) for field in fields for _ in range(field.width)]
    if is_compressed:
        # Here the fields follow one another, each with the values of all the points.
        data = np.frombuffer(_decompress(source, count * starts[-1], promise), np.uint8)
        blocks = [data[a * count : b * count] for a, b in itertools.pairwise(starts)]
    else:
        data = np.frombuffer(read_exactly(source.stream, count * starts[-1], promise), np.uint8)
        blocks = [data.reshape(count, -1)[:, a:b] for a, b in itertools.pairwise(starts)]
    # PCL pads with zeros; anything else would be points that the header leaves out.
    if source.stream.read(1 << 16).strip(b"\0\r\n"):
        raise ValueError(f"the header promises {promise}, but more data follows them")
    pairs = zip(blocks, fields, strict=True)
    return [part for block, field in pairs for part in block.reshape(count, -1).view(field.dtype).T]


def _decompress(source: Source, size: int, promise: str) -> bytes:
    lzf = require("lzf", "compressed PCD")
    packed, unpacked = struct.unpack("<II", read_exactly(source.stream, 8, "the compressed sizes"))
    if unpacked != size or size > packed * _LZF_MAX_EXPANSION:
        raise ValueError(
            f"the header promises {promise} in {size:,} bytes, but the data is {packed:,} "
            f"compressed bytes that claim to hold {unpacked:,}"
        )
    data = bytes(read_exactly(source.stream, packed, promise))
    with blaming("the compressed data is damaged"):
        body: bytes | None = lzf.decompress(data, size)
        if body is None or len(body) != size:
            raise ValueError(f"it does not expand to {size:,} bytes")
    return body


def _unpacked(name: str, column: Values) -> list[tuple[str, Values]]:
    if name == "_":
        return []
    if name.lower() not in ("rgb", "rgba") or column.itemsize != 4:
        return [(name, column)]
    channels = list(_COLOUR_SHIFTS.items())[: len(name)]
    return [(each, (column.view(np.uint32) >> shift).astype(np.uint8)) for each, shift in channels]
