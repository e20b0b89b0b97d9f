"""The Point Cloud Library's PCD files."""

from __future__ import annotations

import itertools
import statistics
import struct
from typing import NamedTuple

import numpy as np

from . import _numbers
from ._cloud import Cloud, from_fields
from ._formats import require
from ._header import header_lines, text_columns
from ._source import Source, as_value_error, read_exactly
from ._text import DeclaredCount, Lines, at_line
from ._types import DType, Values

_KEYWORDS = ("fields", "size", "type", "count", "width", "height", "points", "data")
_TYPES = {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {"f2", "f4", "f8"}
_PADDING = "_"
_MAX_COLUMNS = 10_000
_LZF_MAX_EXPANSION = 88  # Three bytes can stand for 264.
_COLOUR_SHIFTS = {"red": 16, "green": 8, "blue": 0, "alpha": 24}


class _Entry(NamedTuple):
    words: list[str]
    line: int


class _Field(NamedTuple):
    name: str
    dtype: DType
    width: int

    @property
    def size(self) -> int:
        return self.width * self.dtype.itemsize


def read_cloud(source: Source) -> Cloud:
    """Read every field but padding. A packed colour becomes a column per channel."""
    lines = Lines(source.stream, in_header=True)
    header = _read_header(lines)
    fields, promise = _parse_fields(header), _parse_count(header)
    with at_line(promise.line):
        source.check_count(promise.rows, "points")
    encoding = " ".join(header["data"].words).lower()
    if encoding == "ascii":
        dtypes = [field.dtype for field in fields for _ in range(field.width)]
        columns = text_columns(lines, dtypes, promise.rows, header["fields"].line)
        lines.check_end(promise, len(columns[0]))
    elif encoding in ("binary", "binary_compressed"):
        lines.check_at_binary()
        fields, columns = _read_binary(source, fields, promise.rows, encoding != "binary")
    else:
        raise ValueError(
            f"line {lines.number}: DATA is {encoding!r}; expected ascii, binary or "
            "binary_compressed"
        )
    names = [
        field.name if field.width == 1 or field.name == _PADDING else f"{field.name}_{place}"
        for field in fields
        for place in range(field.width)
    ]
    named = zip(names, columns, strict=True)
    with at_line(header["fields"].line):
        return from_fields([part for name, column in named for part in _unpacked(name, column)])


def _read_header(lines: Lines) -> dict[str, _Entry]:
    header = {}
    for word, words in header_lines(lines, "data"):
        keyword = "fields" if word == "columns" else word  # Its name in the first versions.
        if not keyword.startswith(("#", "version", "viewpoint")):
            with at_line(lines.number):
                if keyword not in _KEYWORDS or keyword in header:
                    raise ValueError(f"{_numbers.quoted(word)} is unknown to PCD, or repeated")
            header[keyword] = _Entry(words, lines.number)
    return header


def _parse_fields(header: dict[str, _Entry]) -> list[_Field]:
    names, line = header.get("fields", _Entry([], header["data"].line))
    if not names:
        raise ValueError(f"line {line}: the header has no FIELDS")
    given = [header[key] for key in ("fields", "type", "size", "count") if key in header]
    usual = statistics.mode(len(entry.words) for entry in given)
    if odd := next((entry for entry in given if len(entry.words) != usual), None):
        raise ValueError(
            f"line {odd.line} has {len(odd.words)} words, but FIELDS, TYPE, SIZE and COUNT need "
            f"one for each of {usual} fields"
        )
    defaults = {"type": "f", "size": "4", "count": "1"}
    entries = [header.get(key, _Entry([word] * usual, line)) for key, word in defaults.items()]
    fields = []
    for name, kind, size, width in zip(names, *(entry.words for entry in entries), strict=True):
        code = kind.lower() + size
        if width.isdecimal() and code in _TYPES:
            fields.append(_Field(name, np.dtype(code), int(width)))
        elif (
            width.isdecimal()
            and size.isdecimal()
            and (name == _PADDING or not int(size) * int(width))
        ):
            fields.append(_Field(name, np.dtype(np.uint8), int(size) * int(width)))
        else:
            faults = [kind.lower() not in ("f", "i", "u"), code not in _TYPES, True]
            raise ValueError(
                f"line {entries[faults.index(True)].line}: the field {name!r} cannot be TYPE "
                f"{kind} SIZE {size} COUNT {width}"
            )
    if not 0 < (total := sum(field.width for field in fields)) <= _MAX_COLUMNS:
        raise ValueError(
            f"line {entries[-1].line}: COUNT adds up to {total:,} values per point; expected 1 to "
            f"{_MAX_COLUMNS:,}"
        )
    return fields


def _parse_count(header: dict[str, _Entry]) -> DeclaredCount:
    given = {}
    keys = [key for key in ("points", "width", "height") if key in header]
    for key in keys:
        with at_line(header[key].line):
            given[key] = _numbers.count(" ".join(header[key].words))
    counts = {given["points"]} if "points" in given else set()
    # A cloud that is not on a grid may have zero for either side.
    if "width" in given and (given["width"] or not counts):
        counts.add(given["width"] * (given.get("height", 1) or int(any(counts))))
    line = header[keys[0] if keys else "data"].line
    if len(counts) != 1:
        raise ValueError(
            f"line {line}: the header needs POINTS equal to WIDTH times HEIGHT, but has {given}"
        )
    return DeclaredCount(counts.pop(), "points", line)


def _read_binary(
    source: Source, fields: list[_Field], count: int, is_compressed: bool
) -> tuple[list[_Field], list[Values]]:
    """Return the fields that the data has, and their columns."""
    if count == 0:
        return fields, [np.empty(0, field.dtype) for field in fields for _ in range(field.width)]
    after_empty = itertools.dropwhile(lambda field: field.width, fields)
    if unsure := [field.name for field in after_empty if field.width and field.name != _PADDING]:
        source.warnings.append(
            f"a field has COUNT 0 or SIZE 0, and writers disagree on the place of those after it; "
            f"it was taken to have no bytes, so check the values of {', '.join(unsure)}"
        )
    promise = f"{count:,} points"
    if is_compressed:
        fields, body = _decompress(source, fields, count)
    else:
        body = read_exactly(source.stream, count * sum(field.size for field in fields), promise)
    # PCL pads with zeros; anything else would be points that the header leaves out.
    if source.stream.read(1 << 16).strip(b"\0\r\n"):
        raise ValueError(f"the header promises {promise}, but more data follows them")
    data = np.frombuffer(body, np.uint8)
    columns: list[Values] = []
    for field, end in zip(fields, itertools.accumulate(f.size for f in fields), strict=True):
        if is_compressed:
            # Here the fields follow one another, each with the values of all the points.
            block = data[(end - field.size) * count : end * count].reshape(count, field.size)
        else:
            block = data.reshape(count, -1)[:, end - field.size : end]
        columns += list(block.view(field.dtype).T) if field.width else []
    return fields, columns


def _decompress(
    source: Source, fields: list[_Field], count: int
) -> tuple[list[_Field], bytes | bytearray]:
    lzf = require("lzf", "compressed PCD")
    packed, size = struct.unpack("<II", read_exactly(source.stream, 8, "the compressed sizes"))
    promised = count * sum(field.size for field in fields)
    if size != promised:  # PCL stores no padding here, and other writers do.
        fields = [field for field in fields if field.name != _PADDING]
    if size != count * sum(field.size for field in fields) or size > packed * _LZF_MAX_EXPANSION:
        raise ValueError(
            f"the header promises {count:,} points in {promised:,} bytes, but the data is "
            f"{packed:,} compressed bytes that claim to hold {size:,}"
        )
    data = bytes(read_exactly(source.stream, packed, f"{count:,} points"))
    with as_value_error("the compressed data is damaged"):
        body: bytes | None = lzf.decompress(data, size)
        if body is None or len(body) != size:
            raise ValueError(f"it does not expand to {size:,} bytes")
    return fields, body


def _unpacked(name: str, column: Values) -> list[tuple[str, Values]]:
    if name == _PADDING:
        return []
    if name.lower() not in ("rgb", "rgba") or column.itemsize != 4:
        return [(name, column)]
    channels = list(_COLOUR_SHIFTS.items())[: len(name)]
    return [(each, (column.view(np.uint32) >> shift).astype(np.uint8)) for each, shift in channels]
