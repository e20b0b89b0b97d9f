"""``xsparse convert``."""

from __future__ import annotations

import enum
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import xsparse as xs

from ..io.internal import Cloud, format_to_write, naming, read_either
from ._file_options import ColumnsOption, NameOption
from ._info import describe
from ._output import JsonFlag, print_json


class Storage(enum.StrEnum):
    """The values of ``--format``."""

    DENSE = "dense"
    COO = "coo"
    CSR = "csr"


def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="An array or a point cloud.")],
    target: Annotated[
        Path, typer.Argument(metavar="OUT", help="Ends in .npz, .h5, .mtx, .tns or .npy.")
    ],
    storage: Annotated[
        Storage | None,
        typer.Option("--format", help="Change the storage first; coo makes every axis sparse."),
    ] = None,
    columns: ColumnsOption = None,
    name: NameOption = None,
    json: JsonFlag = False,
) -> None:
    """Convert between file formats. A point cloud becomes a table with a row per point."""
    with naming(target):
        written = format_to_write(target)
    _, x = read_either(source, columns, name)
    if isinstance(x, Cloud):
        x = xs.asarray(np.hstack([x.points, x.features]), device="cpu")
    if storage is Storage.COO:
        x = xs.to_coo(x, x.ndim)
    elif storage is not None:
        x = xs.to_csr(x) if storage is Storage.CSR else xs.to_dense(x)
    xs.io.write(target, x)
    report = describe(x)
    if json:
        print_json({"file": str(target), "file_format": written.name, **report})
    else:
        print(f"Wrote {target}: {x.dtype} of shape {x.shape}, {report['entries']:,} entries")
