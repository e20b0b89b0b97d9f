"""MATLAB's files of version 5, which ``save`` writes with ``-v6`` and ``-v7``.

SciPy's ``loadmat`` (1.17) is not safe to call: one damaged type code or flag ends the process.
Checking those takes this same walk through the elements, after which NumPy reads the numbers.
"""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from array_api import Array

from ._compression import check_expansion, expansion_limit
from ._indices import Compressed, to_array
from ._names import choose
from ._npy import as_complex
from ._source import Source, as_value_error, read_up_to
from ._types import DType, Values

SUITESPARSE_MATRIX = "Problem.A"
_HEADER_BYTES = 128
_BYTE_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
# The codes of the MAT-File Format manual: types of elements, classes of arrays, and flags.
_MATRIX, _COMPRESSED = 14, 15
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
_CELL, _STRUCT, _SPARSE = 1, 2, 5
_CLASSES = dict(enumerate(["f8", "f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 5))
_OTHER_CLASSES = (3, 4, 16, 17, 18)  # Text, objects and functions.
_LOGICAL, _COMPLEX = 0x200, 0x800


class _Element(NamedTuple):
    type: int
    data: memoryview
    order: str

    def children(self) -> Iterator[_Element]:
        """Yield the elements that the data consists of."""
        data = self.data
        while data:
            kind, size = struct.unpack_from(f"{self.order}II", data)
            # Up to four bytes are kept in the tag itself.
            kind, size, start = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)
            if start + size > (8 if start == 4 else len(data)):
                raise ValueError(f"an element promises {size:,} bytes; {len(data) - 8:,} are left")
            yield _Element(kind, data[start : start + size], self.order)
            end = start + size
            data = data[end if kind == _COMPRESSED else end + -end % 8 :]

    def numbers(self) -> Values:
        if self.type not in _TYPES:
            raise ValueError(f"an element has the type {self.type}; expected numbers")
        return np.frombuffer(self.data, self.order + _TYPES[self.type])


class _Variable(NamedTuple):
    flags: int
    shape: tuple[int, ...]
    parts: list[_Element]


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read a numeric or logical array, which may be inside structs and cells."""
    if not (order := _BYTE_ORDERS.get(source.head[_HEADER_BYTES - 4 : _HEADER_BYTES])):
        raise ValueError(
            "it does not start as MATLAB's files of version 5 or 7.3 do; if it is text or version "
            "4, load it in MATLAB or Octave and save it with -v7. scipy.io.loadmat reads version 4"
        )
    body = memoryview(read_up_to(source.stream, source.capacity + 1))[_HEADER_BYTES:]
    with as_value_error("it is truncated or damaged"):
        matrices = _inflated(_Element(0, body, order), source.size)
        variables = dict(found for matrix in matrices for found in _variables(matrix, None))
    variable = choose(variables, name, usual=SUITESPARSE_MATRIX)
    with as_value_error("the array is damaged"):
        stored = _load(variable)
    return to_array(stored, dtype)


def as_class(values: Values, dtype: DTypeLike) -> Values:
    """Return a copy in an array's own class, since MATLAB may store it in a smaller one."""
    is_complex = values.dtype.kind == "c"
    with np.errstate(all="ignore"):
        return values.astype(np.result_type(dtype, np.complex64) if is_complex else dtype)


def _inflated(body: _Element, file_size: int) -> Iterator[_Element]:
    total = 0
    for element in body.children():
        if element.type != _COMPRESSED:
            yield element
            continue
        inflater = zlib.decompressobj()
        data = inflater.decompress(element.data, expansion_limit(file_size) + 1 - total)
        check_expansion(total := total + len(data), file_size)
        if not inflater.eof:
            raise ValueError("compressed data stops before its checksum")
        yield from element._replace(data=memoryview(data)).children()


def _variables(matrix: _Element, path: str | None) -> Iterator[tuple[str, _Variable]]:
    """Yield the arrays of numbers in a matrix element, by the paths that MATLAB gives them."""
    if matrix.type != _MATRIX:
        raise ValueError(f"an element has the type {matrix.type}; expected an array")
    if not matrix.data:
        return
    children = matrix.children()
    flags = int(next(children).numbers()[0])
    if (kind := flags & 0xFF) in _OTHER_CLASSES:
        return
    extents, name, *parts = children
    shape = tuple(extents.numbers().tolist())
    # A variable with no name is MATLAB's own store of objects.
    if not (path := path or bytes(name.data).decode("latin-1")):
        return
    if kind in _CLASSES:
        yield path, _Variable(flags, shape, parts)
    elif kind == _CELL:
        for place, cell in enumerate(parts, 1):
            yield from _variables(cell, f"{path}{{{place}}}")
    elif kind == _STRUCT:
        length, names, *values = parts
        fields: list[bytes] = np.frombuffer(names.data, f"S{length.numbers()[0] or 1}").tolist()
        if len(values) != len(fields) * math.prod(shape):
            raise ValueError(f"{path} has {len(values)} values for {len(fields)} fields of {shape}")
        for place, value in enumerate(values):
            item, field = divmod(place, len(fields))
            owner = path if len(values) == len(fields) else f"{path}({item + 1})"
            label = fields[field].partition(b"\0")[0].decode("latin-1")
            yield from _variables(value, f"{owner}.{label}")
    else:
        raise ValueError(f"{path} has the unknown class {kind}")


def _load(variable: _Variable) -> Compressed | Values:
    flags, shape, parts = variable
    is_sparse, is_complex = flags & 0xFF == _SPARSE, bool(flags & _COMPLEX)
    dtype = "?" if flags & _LOGICAL else _CLASSES[flags & 0xFF]
    if len(parts) != 1 + is_complex + 2 * is_sparse or min(shape) < 0:
        raise ValueError(f"its {len(parts)} parts and shape {shape} do not fit its flags")
    if is_sparse and flags & _LOGICAL and len(parts[2].data) == len(parts[0].numbers()):
        parts[2] = parts[2]._replace(type=2)  # MATLAB writes these bytes with the type of doubles.
    arrays = [part.numbers() for part in parts]
    values = as_class(as_complex(*arrays[-2:]) if is_complex else arrays[-1], dtype)
    if not is_sparse:
        return values.reshape(shape, order="F")
    rows, indptr = arrays[:2]
    # There may be room for more entries than there are.
    return Compressed(indptr, rows[: indptr[-1]], values[: indptr[-1]], shape, by_columns=True)
