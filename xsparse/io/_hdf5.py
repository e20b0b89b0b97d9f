"""Binsparse arrays in HDF5 files."""

from __future__ import annotations

import functools
import json
from typing import BinaryIO

import h5py
import numpy as np

from array_api import Array

from . import _binsparse
from ._compression import check_expansion
from ._container import Container
from ._source import Source, as_value_error
from ._types import DType, Stored


def read(source: Source, dtype: DType | None) -> Array:
    """Read the array at the root of the file, or in its only group that has one."""
    with as_value_error("the HDF5 file is truncated or damaged"):
        file = h5py.File(source.stream, "r")
    with file:
        with as_value_error("the HDF5 file is damaged"):
            groups = [file] if "binsparse" in file.attrs else _described_groups(file)
            names = "".join(f", {group.name}" for group in groups[:10])
        if len(groups) != 1:
            raise ValueError(
                f"it has {len(groups)} groups with a 'binsparse' attribute{names}; expected one "
                "array in the Binsparse format"
            )
        with as_value_error("the Binsparse descriptor is not valid"):
            # HDF5 ends the process if it is asked to read a damaged type of text.
            if not h5py.check_string_dtype(groups[0].attrs.get_id("binsparse").dtype):
                raise ValueError("it is not text")
            text = groups[0].attrs["binsparse"]
        load = functools.partial(_load, groups[0], source.size)
        return _binsparse.to_array(Container(text, load, source.size), dtype)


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


def _described_groups(file: h5py.File) -> list[h5py.Group]:
    found = []
    file.visititems(lambda _, item: found.append(item) if "binsparse" in item.attrs else None)
    return found


def _load(group: h5py.Group, file_size: int, name: str) -> Stored:
    if name not in group:
        raise ValueError("the file has no such array")
    is_here = isinstance(group.get(name, getlink=True), h5py.HardLink)
    dataset = group[name] if is_here else None
    if dataset is None or dataset.is_virtual or dataset.external:
        raise ValueError("it is a link to data elsewhere, which is never followed")
    if dataset.chunks is None and dataset.nbytes > file_size:
        raise ValueError(f"it promises {dataset.nbytes:,} bytes, more than the file has")
    check_expansion(dataset.nbytes, file_size)
    if dataset.dtype.kind not in "biuf":
        raise ValueError(f"it holds {dataset.dtype}; expected real numbers")
    return np.ravel(dataset[()])
