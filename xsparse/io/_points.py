"""Reading a point cloud, whatever the file's format."""

from __future__ import annotations

import operator
import os
import warnings
from pathlib import Path

from ._cloud import Cloud
from ._formats import POINT_FORMATS, RAW, Format, Wanted
from ._identify import identified
from ._source import Source
from ._types import Floats


def read_points(
    path: str | os.PathLike[str], *, columns: int | None = None
) -> tuple[Floats, Floats]:
    """Read a point cloud into NumPy arrays.

    Parameters
    ----------
    path
        Raw float32 (``.bin``), ``.pcd``, ``.ply``, ``.las``, ``.laz``, ``.ptx``, ``.npy``, or
        text (``.xyz``, ``.csv``, ``.tsv``, ``.txt``, ``.pts``). With any other ending, the content
        decides. A file of several scans gives the points of all.
    columns
        The floats per point in a raw file: by default 4, or 5 for ``.pcd.bin``. A raw file with
        another ending than ``.bin`` needs it. The other formats ignore it.

    Returns
    -------
    points
        ``(n, 3)``: x, y and z. float32, or float64 where the file is more precise than that.
    features
        ``(n, k)``: the other columns, in the file's order. There may be none.

    Raises
    ------
    ValueError
        If the file is truncated, inconsistent, mislabelled or ambiguous.
    OSError
        If it cannot be opened.
    ImportError
        If its format needs the extra ``io``, and that is not installed.

    Warns
    -----
    UserWarning
        If part of the file is left out, or writers disagree on its layout.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "scan.csv")
    ...     _ = path.write_text("Z;Y;X;Intensity\\n3,5;2;1;40\\n")
    ...     xs.io.read_points(path)
    (array([[1. , 2. , 3.5]]), array([[40.]]))
    """
    with identified(Path(path), Wanted.POINTS, columns) as (source, found):
        if found not in POINT_FORMATS:
            raise ValueError(f"it holds an array ({found.name}), not points; use xs.io.read")
        return cloud_from(source, found, columns)[:2]


def cloud_from(source: Source, found: Format, columns: int | None) -> Cloud:
    """Read an open file, keeping the features' names."""
    if columns is not None and operator.index(columns) < 3:
        raise ValueError(f"columns is {columns}; expected 3 or more, for x, y, z and any features")
    options = (columns,) if found is RAW else ()
    cloud: Cloud = found.module().read_cloud(source, *options)
    for warning in source.warnings:
        warnings.warn(f"{source.path}: {warning}", stacklevel=3)
    return cloud
