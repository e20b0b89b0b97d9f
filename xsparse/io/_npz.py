"""``.npz`` archives: our own, SciPy's, pydata/sparse's, Binsparse, and NumPy's own.

docs/files.md fixes our layout, which every later release must go on reading. It extends SciPy's,
so that ``scipy.sparse.load_npz`` opens a matrix that SciPy can hold and refuses anything else.
"""

from __future__ import annotations

import functools
import math
import zipfile
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

import array_api as xp
from array_api import Array

from ..sparse import CooArray, CsrArray, SparseArray, csr
from . import _binsparse, _npy
from ._compression import check_expansion
from ._container import Container
from ._duplicates import from_entries
from ._indices import expand_pointers, index_vector
from ._names import choose
from ._source import Source, as_value_error, text_decoder
from ._types import DType, Indices, Stored, Values

VERSION = 1


class _Members(dict[str, Stored]):
    def __missing__(self, name: str) -> Stored:
        raise ValueError(f"it has no array {name!r}, only {', '.join(self) or 'none'}")

    def index(self, name: str) -> Indices:
        return index_vector(self[name], name)

    def scalar(self, name: str) -> object:
        if self[name].shape != ():
            raise ValueError(f"{name} has shape {self[name].shape}; expected one value")
        value = self[name].item()
        return text_decoder()(value, True) if isinstance(value, bytes) else value


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read CSR as CSR, and any other sparse layout as COO."""
    members = _unpack(source)
    if name is None and "binsparse" in members and members["binsparse"].dtype.kind in "SU":
        text = str(members.scalar("binsparse"))
        return _binsparse.to_array(Container(text, members.__getitem__, source.size), dtype)
    is_sparse = len(members) > 1 and members.keys() & {"format", "coords", "compressed_axes"}
    if name is not None or not is_sparse:
        key = choose({key: key for key in members}, name)
        return xp.asarray(_npy.numbers(members[key], key))
    unnamed = "coo" if "coords" in members else "gcxs"  # pydata/sparse gives no format.
    layout = str(members.scalar("format")) if "format" in members else unnamed
    layout = layout.removeprefix("xsparse-")
    shape = tuple(members.index("shape").tolist())
    data = _npy.numbers(members["data"], "data")
    if layout == "dense":
        if data.shape != shape:
            raise ValueError(f"data has shape {data.shape}, but shape is {shape}")
        return xp.asarray(data)
    has_fill = "fill_value" in members or "xsparse_version" in members
    fill = members.scalar("fill_value") if has_fill else 0
    if not isinstance(fill, int | float | complex):
        raise ValueError(f"fill_value is {fill!r}; expected a number")
    if layout == "csr" and len(shape) > 1:
        by_rows = functools.partial(csr, members.index("indptr"))
        columns = members.index("indices")
        return from_entries(columns, data, shape, dtype=dtype, base=0, fill=fill, make=by_rows)
    return from_entries(
        *_coordinates(layout, members, data, shape), shape, dtype=dtype, base=0, fill=fill
    )


def write(stream: BinaryIO, x: Array) -> None:
    """Write any array."""
    members: dict[str, ArrayLike] = {"xsparse_version": np.int64(VERSION)}
    layout = f"xsparse-{x.format}"
    if isinstance(x, SparseArray):
        members |= {"data": xp.to_numpy(x._values), "fill_value": x.fill_value}
        is_matrix = x.ndim == 2 and (not isinstance(x, CooArray) or x.sparse_dim == 2)
        if is_matrix and x.fill_value == 0 and x.dtype != np.float16:
            layout, members["_is_array"] = x.format, True
    else:
        members["data"] = xp.to_numpy(x)
    if isinstance(x, CooArray):
        members["coords"] = xp.to_numpy(x.indices)
    elif isinstance(x, CsrArray):
        members |= {"indptr": xp.to_numpy(x.indptr), "indices": xp.to_numpy(x.indices)}
    members |= {"format": layout.encode(), "shape": np.array(x.shape, np.int64)}
    np.savez(stream, allow_pickle=False, **members)


def _unpack(source: Source) -> _Members:
    with as_value_error("the archive is truncated or damaged"):
        archive = zipfile.ZipFile(source.stream)
    members = _Members()
    with archive:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
        if not entries and archive.namelist():
            raise ValueError(f"it is a zip of {', '.join(archive.namelist()[:5])}; unpack it first")
        # The version comes first: a later one may hold what this release cannot even load.
        entries.sort(key=lambda entry: entry.filename != "xsparse_version.npy")
        check_expansion(sum(entry.file_size for entry in entries), source.size)
        for entry in entries:
            name = entry.filename.removesuffix(".npy")
            with as_value_error(entry.filename), archive.open(entry) as stream:
                members[name] = _npy.load(stream, entry.file_size)
            if name == "xsparse_version" and members.scalar(name) not in range(1, VERSION + 1):
                raise ValueError(
                    f"it has format version {members.scalar(name)}, and this release reads up to "
                    f"{VERSION}; upgrade xsparse"
                )
    return members


def _coordinates(
    layout: str, members: _Members, data: Values, shape: tuple[int, ...]
) -> tuple[Indices, Values]:
    """Return the coordinates and values of any of SciPy's layouts."""
    if layout == "coo" and "coords" in members:
        coords = members["coords"]
        return index_vector(coords.ravel(), "coords").reshape(coords.shape), data
    if layout == "coo":
        names = ("row", "col")[-len(shape) :]
        return np.stack([members.index(name) for name in names]), data
    if layout == "gcxs":
        return _from_compressed_axes(members, shape), data
    ranks = {"csr": (1, 1), "csc": (2, 1), "bsr": (2, 3), "dia": (2, 2)}
    if layout not in ranks:
        raise ValueError(f"its format is {layout!r}; expected one of coo, {', '.join(ranks)}")
    if (len(shape), data.ndim) != ranks[layout] or 0 in data.shape[1:] * (layout == "bsr"):
        raise ValueError(f"{layout} of shape {shape} cannot have data of shape {data.shape}")
    if layout == "dia":
        return _from_diagonals(members.index("offsets"), data, shape)
    minor = members.index("indices")
    if len(minor) != len(data):
        raise ValueError(f"it has {len(minor):,} indices but {len(data):,} values")
    runs = shape[0] // data.shape[1] if layout == "bsr" else math.prod(shape[1:])
    major = expand_pointers(members["indptr"], runs, len(minor), "indptr")
    if layout == "bsr":
        block, row, column = np.indices(data.shape).reshape(3, -1)
        rows, columns = major[block] * data.shape[1] + row, minor[block] * data.shape[2] + column
        return np.stack([rows, columns]), data.ravel()
    return np.stack([minor, major][: len(shape)]), data


def _from_compressed_axes(members: _Members, shape: tuple[int, ...]) -> Indices:
    """Return the coordinates of a matrix whose rows span some axes, and its columns the others."""
    axes = members.index("compressed_axes").tolist()
    order = [*axes, *(axis for axis in range(len(shape)) if axis not in axes)]
    if sorted(order) != list(range(len(shape))) or not 0 < len(axes) < len(shape):
        raise ValueError(f"compressed_axes is {axes}; expected some of the axes of {shape}")
    extents = [shape[axis] for axis in order]
    minor = members.index("indices")
    major = expand_pointers(
        members["indptr"], math.prod(extents[: len(axes)]), len(minor), "indptr"
    )
    with as_value_error(f"its indices do not fit the shape {shape}"):
        rows = np.unravel_index(major, extents[: len(axes)])
        columns = np.unravel_index(minor, extents[len(axes) :])
    return np.stack([*rows, *columns])[np.argsort(order)]


def _from_diagonals(
    offsets: Indices, data: Values, shape: tuple[int, ...]
) -> tuple[Indices, Values]:
    if len(offsets) != len(data):
        raise ValueError(f"it has {len(offsets):,} offsets but {len(data):,} diagonals")
    diagonals, columns = np.nonzero(data[:, : shape[1]])
    rows = columns - offsets[diagonals]
    inside = (rows >= 0) & (rows < shape[0])
    return np.stack([rows, columns])[:, inside], data[diagonals, columns][inside]
