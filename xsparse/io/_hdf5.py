"""The HDF5 container of a Binsparse array: its descriptor, and named arrays of declared types."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

import h5py
import numpy as np

from ._npy import numbers
from ._source import Source, blaming, check_expansion
from ._types import Values

_TYPE = re.compile(r"(iso\[)?(complex\[(?=float))?(bint8|u?int(?:8|16|32|64)|float(?:32|64))\]*")


class Container:
    """The one group of a file that has a descriptor."""

    def __init__(self, group: h5py.Group, file_size: int) -> None:
        self._group = group
        self._file_size = file_size
        with blaming("the Binsparse descriptor is not valid"):
            # HDF5 ends the process if it is asked to read a damaged type of text.
            if not h5py.check_string_dtype(group.attrs.get_id("binsparse").dtype):
                raise ValueError("it is not text")
            document = json.loads(group.attrs["binsparse"])
            self.descriptor = dict(document.get("binsparse", document))
            self._types = dict(self.descriptor["data_types"])

    def is_iso(self, name: str) -> bool:
        """Tell whether an array stores one value for all of its places."""
        return str(self._types.get(name)).startswith("iso[")

    def array(self, name: str) -> Values:
        """Return a named array in the type that the descriptor gives it."""
        declared = self._types.get(name, self._types.get("values") if "fill" in name else None)
        if not (match := _TYPE.fullmatch(str(declared))):
            raise ValueError(f"the descriptor gives {name} the type {declared!r}, which is unknown")
        with blaming(name):
            data = numbers(self._load(name), "it")
        if match[3] == "bint8":
            return data.astype(np.bool_)
        with np.errstate(all="ignore"):
            typed = data.astype(match[3], copy=False)
        if typed is not data and not np.array_equal(typed, data, equal_nan=True):
            raise ValueError(f"{name} has values that its declared type {declared} cannot hold")
        if match[2] and len(typed) % 2:
            raise ValueError(f"{name} is complex, but has an odd number of parts")
        return typed.view(np.result_type(typed, np.complex64)) if match[2] else typed

    def _load(self, name: str) -> Values:
        if name not in self._group:
            raise ValueError("the file has no such array")
        is_here = isinstance(self._group.get(name, getlink=True), h5py.HardLink)
        dataset = self._group[name] if is_here else None
        if dataset is None or dataset.is_virtual or dataset.external:
            raise ValueError("it is a link to data elsewhere, which is never followed")
        if dataset.chunks is None and dataset.nbytes > self._file_size:
            raise ValueError(f"it promises {dataset.nbytes:,} bytes, more than the file has")
        check_expansion(dataset.nbytes, self._file_size)
        if dataset.dtype.kind not in "biuf":
            raise ValueError(f"it holds {dataset.dtype}; expected real numbers")
        return np.ravel(dataset[()])


@contextlib.contextmanager
def reading(source: Source) -> Iterator[Container]:
    """Open the array at the root of the file, or in its only group that has one."""
    with blaming("the HDF5 file is truncated or damaged"):
        file = h5py.File(source.stream, "r")
    with file:
        with blaming("the HDF5 file is damaged"):
            groups = [file] if "binsparse" in file.attrs else _described_groups(file)
        if len(groups) != 1:
            raise ValueError(
                f"it has {len(groups)} groups with a 'binsparse' attribute; expected one array in "
                "the Binsparse format"
            )
        yield Container(groups[0], source.size)


def write(stream: BinaryIO, descriptor: dict[str, object], arrays: dict[str, Values]) -> None:
    """Write the arrays, and the descriptor with their types added."""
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
