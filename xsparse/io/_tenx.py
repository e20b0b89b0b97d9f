"""The matrices of counts that 10x Genomics' Cell Ranger writes in HDF5."""

from __future__ import annotations

import h5py

from array_api import Array

from . import _hdf5
from ._indices import Compressed, index_vector, to_array
from ._names import choose
from ._source import Source
from ._types import DType


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read features by barcodes. Before version 3, there is a matrix for each genome."""
    with _hdf5.opened(source) as file:
        group = choose(matrices(file), name, usual="matrix")
        indptr, indices, data, shape = (
            _hdf5.member(group, key, source) for key in ("indptr", "indices", "data", "shape")
        )
    extents = tuple(index_vector(shape, "shape").tolist())
    return to_array(Compressed(indptr, indices, data, extents, by_columns=True), dtype)


def matrices(file: h5py.File) -> dict[str, h5py.Group]:
    """Return the groups that hold a matrix."""
    found = _hdf5.nodes(file)
    return {
        path: found[path] for path in found if {f"{path}/indptr", f"{path}/shape"} <= found.keys()
    }
