"""Reading a file that may hold an array or a point cloud, as the commands do."""

from __future__ import annotations

from pathlib import Path

from array_api import Array

from ._arrays import array_from
from ._cloud import Cloud
from ._formats import ARRAY_FORMATS, NPY, Wanted
from ._identify import identified
from ._npy import holds_records
from ._points import cloud_from


def read_either(path: Path, columns: int | None, name: str | None) -> tuple[str, Array | Cloud]:
    """Return the name of the file's format, and its array on ``cpu`` or its point cloud."""
    wanted = Wanted.EITHER if name is None else Wanted.ARRAY
    with identified(path, wanted, columns) as (source, found):
        if found in ARRAY_FORMATS and not (found is NPY and holds_records(source)):
            return found.name, array_from(source, found, None, name)
        if name is not None:
            raise ValueError(f"name is {name!r}, but it is a point cloud ({found.name})")
        return found.name, cloud_from(source, found, columns)
