"""Reading whichever kind of file a command is given."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

import xsparse as xs

from ..io.internal import (
    ARRAY_FORMATS,
    NPY,
    Cloud,
    Wanted,
    holds_records,
    identify,
    opened,
    read_cloud,
)

ColumnsOption: TypeAlias = Annotated[
    int | None, typer.Option(help="Floats per point in a raw file. Default for .bin: 4.")
]


def load(path: Path, columns: int | None) -> tuple[str, xs.Array | Cloud]:
    """Return the name of the file's format, and its array or point cloud."""
    with opened(path, to_the_end=False) as source:
        found = identify(source, Wanted.EITHER, columns)
        is_array = found in ARRAY_FORMATS and not (found is NPY and holds_records(source))
    if is_array:
        return found.name, xs.io.read(path, device="cpu")
    return found.name, read_cloud(path, columns)
