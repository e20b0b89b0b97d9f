"""MATLAB's files of version 7.3, which are HDF5."""

from __future__ import annotations

from collections.abc import Iterator

import h5py
import numpy as np

from array_api import Array

from . import _hdf5
from ._indices import Compressed, index_vector, to_array
from ._matlab import SUITESPARSE_MATRIX, as_class
from ._names import choose
from ._source import Source, as_value_error
from ._types import DType, Values

_CLASSES = {"double": "f8", "single": "f4", "logical": "?"}
_CLASSES |= {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read a numeric or logical array, which may be inside structs and cells."""
    with _hdf5.opened(source) as file:
        with as_value_error("it is damaged"):
            seen: set[h5py.HLObject] = set()
            top = ((key, node) for key, node in _members(file) if not key.startswith("#"))
            variables = dict(v for key, node in top for v in _variables(node, key, source, seen))
        node = choose(variables, name, usual=SUITESPARSE_MATRIX)
        with as_value_error("the array is damaged"):
            stored = _load(node, source)
    return to_array(stored, dtype)


def _members(group: h5py.Group) -> Iterator[tuple[str, h5py.HLObject]]:
    keys = (key for key in group if isinstance(group.get(key, getlink=True), h5py.HardLink))
    return ((key, group[key]) for key in keys)


def _referents(dataset: h5py.Dataset, source: Source) -> Iterator[tuple[int, h5py.HLObject]]:
    """Yield what a cell array or a field of several structs points to, numbered from 1."""
    if h5py.check_ref_dtype(dataset.dtype) is h5py.Reference:
        _hdf5.check_size(dataset, source)
        file = dataset.file
        yield from enumerate((file[reference] for reference in dataset[...].ravel()), 1)


def _variables(
    node: h5py.HLObject, path: str, source: Source, seen: set[h5py.HLObject]
) -> Iterator[tuple[str, h5py.HLObject]]:
    """Yield the arrays of numbers in a variable, by the paths that MATLAB gives them."""
    kind = _hdf5.text(node, "MATLAB_class")
    if kind in _CLASSES:
        yield path, node
    if kind not in ("cell", "struct") or "MATLAB_empty" in node.attrs or node in seen:
        return
    seen.add(node)
    if kind == "cell":
        for place, cell in _referents(node, source):
            yield from _variables(cell, f"{path}{{{place}}}", source, seen)
        return
    for field, value in _members(node):
        if "MATLAB_class" in value.attrs or not isinstance(value, h5py.Dataset):
            yield from _variables(value, f"{path}.{field}", source, seen)
        else:
            for place, item in _referents(value, source):
                yield from _variables(item, f"{path}({place}).{field}", source, seen)


def _load(node: h5py.HLObject, source: Source) -> Compressed | Values:
    dtype = _CLASSES[_hdf5.text(node, "MATLAB_class")]
    if isinstance(node, h5py.Group):
        (height,) = _hdf5.integers(node, "MATLAB_sparse")
        indptr = index_vector(_hdf5.member(node, "jc", source), "jc")
        # A matrix with no entries may have neither of these.
        rows, values = (
            _hdf5.member(node, key, source)[: indptr[-1]] if indptr[-1] else np.empty(0, np.int64)
            for key in ("ir", "data")
        )
        shape = (height, len(indptr) - 1)
        return Compressed(indptr, rows, as_class(values, dtype), shape, by_columns=True)
    values = _hdf5.load(node, source)
    if "MATLAB_empty" in node.attrs and any(_hdf5.integers(node, "MATLAB_empty")):
        # It holds its shape in place of elements.
        return np.empty(0, dtype).reshape(index_vector(values.ravel(), "its shape").tolist())
    return as_class(values.T, dtype)  # HDF5 lists the axes in the other order.
