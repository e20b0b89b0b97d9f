"""LAS and LAZ surveys, through laspy."""

from __future__ import annotations

import struct

import laspy
import numpy as np

from ._cloud import AXES, Cloud, from_fields
from ._laz import choose_decoder
from ._source import Source, as_value_error

_FEATURES = ("intensity", "classification", "red", "green", "blue")
_RECORD_HEADER_BYTES = 54


def read_cloud(source: Source) -> Cloud:
    """Read the scaled coordinates, and the intensity, class and any colour."""
    _check_records(source)
    with as_value_error("the LAS header is not valid"):
        reader = laspy.open(source.stream, closefd=False, read_evlrs=False)
    header = reader.header
    count, width = header.point_count, header.point_format.size
    if header.are_points_compressed and count:
        reader.laz_backend = choose_decoder(source, header)
    else:
        # laspy would return the points that are there, and only log that some are missing.
        _check_count(count, (source.size - header.offset_to_point_data) // width)
    with as_value_error("the points are truncated or damaged"), np.errstate(all="ignore"):
        points = reader.read_points(count)
        names = [*AXES, *(n for n in _FEATURES if n in header.point_format.dimension_names)]
        fields = [(name, np.asarray(points[name])) for name in names]
    _check_count(count, len(points))
    return from_fields(fields)


def _check_count(promised: int, found: int) -> None:
    if found < promised:
        raise ValueError(
            f"the header promises {promised:,} points, but the file has {found:,}: it is truncated"
        )


def _check_records(source: Source) -> None:
    """Check the sizes that laspy allocates and loops by before it returns a header."""
    if not source.head.startswith(b"LASF") or len(source.head) < 227:
        raise ValueError("it does not start with a whole LAS header")
    start, records = struct.unpack_from("<II", source.head, 96)
    if start > source.size or records * _RECORD_HEADER_BYTES > start:
        raise ValueError(
            f"the header promises {records:,} records and then points from byte {start:,}, but "
            f"the file has {source.size:,} bytes"
        )
