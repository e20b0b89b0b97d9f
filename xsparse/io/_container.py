"""What holds a Binsparse array, in any kind of file: a descriptor, and arrays of declared types."""

from __future__ import annotations

import json
import re
from collections.abc import Callable

import numpy as np

from ._npy import numbers
from ._source import as_value_error
from ._types import Stored, Values

_TYPE = re.compile(r"(iso\[)?(complex\[(?=float))?(bint8|u?int(?:8|16|32|64)|float(?:32|64))\]*")


class Container:
    """A descriptor in JSON, and the means to load the arrays that it names."""

    def __init__(self, text: str | bytes, load: Callable[[str], Stored], file_size: int) -> None:
        self.file_size = file_size
        self._load = load
        with as_value_error("the Binsparse descriptor is not valid"):
            document = json.loads(text)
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
        with as_value_error(name):
            data = numbers(np.ravel(self._load(name)), "it")
        if data.dtype.kind == "c":
            raise ValueError(f"{name} holds {data.dtype}; expected real numbers, two if complex")
        if match[3] == "bint8":
            return data.astype(np.bool_)
        with np.errstate(all="ignore"):
            typed = data.astype(match[3], copy=False)
        if typed is not data and not np.array_equal(typed, data, equal_nan=True):
            raise ValueError(f"{name} has values that its declared type {declared} cannot hold")
        if match[2] and len(typed) % 2:
            raise ValueError(f"{name} is complex, but has an odd number of parts")
        return typed.view(np.result_type(typed, np.complex64)) if match[2] else typed
