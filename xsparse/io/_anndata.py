"""The matrices in AnnData's ``.h5ad`` files."""

from __future__ import annotations

import re

import h5py

from array_api import Array

from . import _hdf5
from ._indices import Compressed, to_array
from ._names import choose
from ._source import Source
from ._types import DType

_MATRIX_PATH = re.compile(r"(raw[./])?X|(raw/)?(layers|obsm|varm|obsp|varp)/[^/]+")


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read ``X``, observations by variables, or another matrix such as ``layers/counts``."""
    with _hdf5.opened(source) as file:
        found = _hdf5.nodes(file)
        matrices = {
            path: node
            for path, node in found.items()
            if _MATRIX_PATH.fullmatch(path)
            and (path == "X" or f"{path}/indptr" in found or isinstance(node, h5py.Dataset))
        }
        if name is None and matrices and "X" not in matrices:
            raise ValueError(f"it has no X; choose with name= among ({', '.join(matrices)})")
        node = choose(matrices, name, usual="X")
        is_dense = isinstance(node, h5py.Dataset)
        stored = _hdf5.load(node, source) if is_dense else _compressed(node, source)
    return to_array(stored, dtype)


def _compressed(group: h5py.Group, source: Source) -> Compressed:
    is_old = "h5sparse_format" in group.attrs  # Before anndata 0.7.
    keys = ("h5sparse_format", "h5sparse_shape") if is_old else ("encoding-type", "shape")
    layout = _hdf5.text(group, keys[0]).removesuffix("_matrix")
    if layout not in ("csr", "csc"):
        raise ValueError(f"{group.name} has the encoding {layout!r}; expected csr or csc")
    indptr, indices, data = (_hdf5.member(group, k, source) for k in ("indptr", "indices", "data"))
    return Compressed(indptr, indices, data, _hdf5.integers(group, keys[1]), layout == "csc")
