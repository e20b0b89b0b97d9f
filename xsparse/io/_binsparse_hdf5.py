"""Binsparse arrays in HDF5 files."""

from __future__ import annotations

import json
from typing import BinaryIO

import h5py
import numpy as np

from array_api import Array

from . import _binsparse, _hdf5
from ._container import Container
from ._names import choose
from ._source import Source, as_value_error
from ._types import DType


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read the array at the root of the file, or in one of its groups."""
    with _hdf5.opened(source) as file:
        groups = {"/": file} if "binsparse" in file.attrs else {}
        if name is not None or not groups:
            groups |= {path: n for path, n in _hdf5.nodes(file).items() if "binsparse" in n.attrs}
        if not groups:
            raise ValueError(
                "it has no group with a 'binsparse' attribute, and is not from 10x or AnnData"
            )
        group = choose(groups, name, usual="/")
        with as_value_error("the Binsparse descriptor is not valid"):
            text = _hdf5.text(group, "binsparse")
        container = Container(text, lambda key: _hdf5.member(group, key, source), source.size)
        return _binsparse.to_array(container, dtype)


def write(stream: BinaryIO, x: Array) -> None:
    """Write the arrays, and the descriptor with their types added."""
    descriptor, arrays = _binsparse.from_array(x)
    types = {}
    with h5py.File(stream, "w") as file:
        for name, array in arrays.items():
            parts = array.view(np.uint8 if array.dtype.kind == "b" else array.real.dtype)
            special = {"b": "bint8", "c": f"complex[{parts.dtype}]"}
            types[name] = special.get(array.dtype.kind, str(array.dtype))
            file.create_dataset(name, data=parts)
        file.attrs["binsparse"] = json.dumps({"binsparse": {**descriptor, "data_types": types}})
