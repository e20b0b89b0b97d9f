"""Choosing a decoder for LAZ, after checking the sizes that it would allocate by.

A failed allocation in lazrs ends the process, so it cannot be left to find these faults itself.
"""

from __future__ import annotations

import struct

import laspy

from ._compression import check_expansion, expansion_limit
from ._formats import require
from ._source import Source, as_value_error

_UNCHUNKED = 1
_LAYERED = 3
_ITEMS_START = 34
# The layers of a point, a colour, a colour with infrared and a wave packet. Others have one a byte.
_LAYERS = {10: 9, 11: 1, 12: 2, 13: 1}


def choose_decoder(source: Source, header: laspy.LasHeader) -> laspy.LazBackend:
    """Return the fastest decoder that can take the file. The stream is left at the points."""
    width = header.point_format.size
    check_expansion(header.point_count * width, source.size)
    with as_value_error("the LASzip record is missing or damaged"):
        record = bytes(header.vlrs.get("LasZipVlr")[0].record_data)
        (compressor,) = struct.unpack_from("<H", record)
        (item_count,) = struct.unpack_from("<H", record, _ITEMS_START - 2)
        items = struct.unpack_from(f"<{3 * item_count}H", record, _ITEMS_START)
        if sum(items[1::3]) != width:
            raise ValueError(f"its points have {sum(items[1::3])} bytes, and the header's {width}")
    if compressor == _UNCHUNKED:
        # lazrs panics on what the first releases of LASzip wrote.
        if not laspy.LazBackend.Laszip.is_available():
            raise ValueError(
                "it has the compression of LASzip 1, which needs the package laszip; run pip "
                "install laszip, or convert the file with: laszip -i FILE -o points.las"
            )
        return laspy.LazBackend.Laszip
    chunks = _chunk_table(source, header, record)
    if compressor == _LAYERED or _LAYERS.keys() & items[::3]:
        layers = sum(_LAYERS.get(items[at], items[at + 1]) for at in range(0, len(items), 3))
        if _layered_sizes(source, header, layers) != [size for _, size in chunks if size]:
            chunks = []
    source.stream.seek(header.offset_to_point_data)
    # In parallel, whole chunks are allocated by the table's word. In sequence it is not needed.
    is_sound = (
        sum(size for _, size in chunks) <= source.size
        and sum(points for points, _ in chunks) >= header.point_count
        and all(points * width <= expansion_limit(source.size) for points, _ in chunks)
    )
    return laspy.LazBackend.LazrsParallel if is_sound else laspy.LazBackend.Lazrs


def _chunk_table(source: Source, header: laspy.LasHeader, record: bytes) -> list[tuple[int, int]]:
    """Return each chunk's points and bytes, or nothing if the table cannot be read."""
    lazrs = require("lazrs", "LAZ")
    place = _table_place(source, header)
    if (count := _integer(source, place + 4, "<I")) > source.size:
        raise ValueError(
            f"the chunk table at byte {place:,} promises {count:,} chunks: the file is damaged"
        )
    source.stream.seek(header.offset_to_point_data)
    try:
        with as_value_error("the chunk table"):
            return list(lazrs.read_chunk_table(source.stream, lazrs.LazVlr(record)))
    except ValueError:
        return []


def _table_place(source: Source, header: laspy.LasHeader) -> int:
    place = _integer(source, header.offset_to_point_data, "<q")
    # A writer that cannot seek back puts the table's place at the end.
    return place if place > header.offset_to_point_data else _integer(source, source.size - 8, "<q")


def _layered_sizes(source: Source, header: laspy.LasHeader, layers: int) -> list[int]:
    """Return the chunks' bytes. Each has a plain point, a count, its layers' sizes, and those."""
    place, end = header.offset_to_point_data + 8, _table_place(source, header)
    if _integer(source, header.offset_to_point_data, "<q") > source.size:
        raise ValueError(f"it is truncated or damaged: its points should end at byte {end:,}")
    sizes: list[int] = []
    points = 0
    while points < header.point_count and place != end:
        counts = place + header.point_format.size
        points += _integer(source, counts, "<I")
        starts = range(counts + 4, counts + 4 + 4 * layers, 4)
        after = starts.stop + sum(_integer(source, start, "<I") for start in starts)
        if after > source.size:
            raise ValueError(f"the chunk of points at byte {place:,} is truncated or damaged")
        sizes.append(after - place)
        place = after
    return sizes


def _integer(source: Source, place: int, layout: str) -> int:
    """Return the integer at a place in the file, or zero if that is outside it."""
    size = struct.calcsize(layout)
    if not 0 <= place <= source.size - size:
        return 0
    source.stream.seek(place)
    return int(struct.unpack(layout, source.stream.read(size))[0])
