"""NumPy's ``.npy`` files, alone or in an archive."""

from __future__ import annotations

import io
import math
import warnings
from typing import IO, BinaryIO, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

import array_api as xp
from array_api import Array
from array_api.extend import ALL

from ._cloud import Cloud, from_fields, from_table
from ._compression import check_expansion
from ._source import Source, as_value_error
from ._types import DType, Stored, Values


def read(source: Source, dtype: DType | None) -> Array:
    """Read a dense array."""
    array = load(source.stream, source.size, source.is_compressed)
    if array.dtype.names:
        raise ValueError(
            f"it holds records ({', '.join(array.dtype.names)}), not an array of numbers; if they "
            "are points, use xs.io.read_points"
        )
    return xp.asarray(numbers(array, "it"), dtype=dtype)


def write(stream: BinaryIO, x: Array) -> None:
    """Write a dense array."""
    if x.format != "dense":
        raise ValueError(
            f".npy holds dense arrays, and this one is {x.format}; write .npz, or make it dense "
            "first (xs.to_dense, or --format dense)"
        )
    np.save(stream, xp.to_numpy(x), allow_pickle=False)


def read_cloud(source: Source) -> Cloud:
    """Read a row per point, or records with the fields x, y and z."""
    table = load(source.stream, source.size, source.is_compressed)
    if names := table.dtype.names:
        return from_fields([(name, cast("NDArray[np.void]", table)[name]) for name in names])
    return from_table(table)


def holds_records(source: Source) -> bool:
    """Tell from the header whether the elements have named fields, as only points may."""
    return bool(_read_header(io.BytesIO(source.head))[2].names)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    with as_value_error("the .npy header is not valid"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python's parser comments on a damaged header.
        is_first = npy.read_magic(stream) == (1, 0)
        return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)


def load(stream: IO[bytes], file_size: int, is_compressed: bool = False) -> Stored:
    """Read one array, if a file of that size can hold it. ``numpy.load`` allocates first."""
    shape, by_columns, dtype = _read_header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded")
    size = math.prod(shape) * dtype.itemsize
    promise = f"the header promises {dtype} of shape {shape}, which is {size:,} bytes"
    if (size > file_size and not is_compressed) or min(shape, default=0) < 0:
        raise ValueError(f"{promise}, but the file can hold only {file_size:,}")
    check_expansion(size, file_size)
    data = np.empty(size, np.uint8)
    filled = 0
    while chunk := stream.read(min(size - filled, 1 << 20)):
        data[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    if filled < size:
        raise ValueError(f"{promise}, but only {filled:,} follow it: the file is truncated")
    if stream.read(1):
        raise ValueError(f"{promise}, but more follow it")
    return np.ndarray(shape, dtype, data, order="F" if by_columns else "C")


def numbers(array: Stored, name: str) -> Values:
    """Return `array` in this machine's byte order, if its dtype is one of ours."""
    dtype = array.dtype.newbyteorder("=")
    if dtype not in ALL:
        raise ValueError(f"{name} holds {array.dtype}; expected booleans or numbers up to 64 bits")
    # A byte other than 0 or 1 would be true to some kernels and false to others.
    return np.asarray(array.view(np.uint8) != 0) if dtype.kind == "b" else np.asarray(array, dtype)


def as_complex(real: Values, imag: Values) -> Values:
    """Join two parts. ``real + 1j * imag`` would turn an infinity into NaN."""
    dtype = np.result_type(real, imag, np.complex64)
    return np.stack([real, imag], axis=-1, dtype=np.finfo(dtype).dtype).view(dtype)[..., 0]
