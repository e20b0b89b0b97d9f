"""Reading and writing an array, whatever the file's format."""

from __future__ import annotations

import gzip
import os
from pathlib import Path
from typing import BinaryIO, cast

import array_api as xp
from array_api import Array
from array_api.extend import DeviceLike, DTypeLike, narrowed, resolve_device

from ._atomic import replacing
from ._formats import ARRAY_FORMATS, format_to_write, is_named_gzip
from ._identify import Wanted, identify
from ._source import naming, opened


def read(
    path: str | os.PathLike[str],
    *,
    device: DeviceLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Array:
    """Read an array from a file.

    Parameters
    ----------
    path
        Matrix Market (``.mtx``), FROSTT (``.tns``) or an edge list (``.edges``, ``.el``, ``.txt``,
        ``.tsv``), gzipped or not; an ``.npz`` of ours or SciPy's; Binsparse (``.h5``, ``.npz``);
        or ``.npy``. With any other ending, the content decides. Sparse text formats give COO.
    device
        Where to put the array. By default, the default device.
    dtype
        Applied to the values before duplicates are summed or a triangle is mirrored. By default
        the file's, but real numbers in text are float32 on a device without float64.
    name
        In an edge list, the column or attribute that holds the weights.

    Returns
    -------
    Array
        Dense, COO or CSR, as the file stores it. Duplicate entries are summed.

    Raises
    ------
    ValueError
        If the file is truncated, inconsistent or mislabelled, or integers sum to more than their
        dtype holds.
    TypeError
        If `dtype` is not supported, or is real and the file is complex.
    OSError
        If it cannot be opened.
    ImportError
        If its format needs the extra ``io``, and that is not installed.

    Notes
    -----
    A sparse file costs a sort of its entries, whatever its shape.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "small.tns")
    ...     _ = path.write_text("1 1 2.5\\n2 3 4\\n")
    ...     xs.to_numpy(xs.io.read(path))
    array([[2.5, 0. , 0. ],
           [0. , 0. , 4. ]])
    """
    target = resolve_device(device)
    requested = None if dtype is None else xp.empty(0, dtype=dtype, device=target).dtype
    with opened(Path(path)) as source, xp.default_device("cpu"):
        found = identify(source, Wanted.ARRAY)
        if found not in ARRAY_FORMATS:
            raise ValueError(f"it is a point cloud ({found.name}); use xs.io.read_points")
        if name is not None and not found.has_names:
            raise ValueError(f"name is {name!r}, but a {found.name} file holds one unnamed array")
        x: Array = found.module().read(source, requested, *[name] * found.has_names)
    if dtype is None and found.is_text:
        dtype = narrowed(x.dtype, target.has_float64)
    return xp.asarray(x, dtype=dtype, device=target)


def write(path: str | os.PathLike[str], x: Array) -> None:
    """Write an array in the format that the name's ending asks for.

    If the write fails or is interrupted, an existing file stays whole.

    Parameters
    ----------
    path
        Ends in ``.npz``, which holds any array; ``.h5`` or ``.hdf5`` (Binsparse); ``.mtx`` or
        ``.mm`` (Matrix Market); ``.tns`` (FROSTT); or ``.npy``. The last three may add ``.gz``.
    x
        Dense or sparse, on any device.

    Returns
    -------
    None

    Raises
    ------
    ValueError
        If the ending is unknown, or the format would lose part of the array, such as its fill
        value.
    OSError
        If the file cannot be written.
    ImportError
        If the format needs the extra ``io``, and that is not installed.

    Notes
    -----
    A sparse array costs its stored entries, whatever its shape.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     xs.io.write(f"{folder}/x.npz", xs.coo([[1]], [5], (3,), fill_value=-1))
    ...     xs.to_numpy(xs.io.read(f"{folder}/x.npz"))
    array([-1,  5, -1])
    """
    path = Path(path)
    x = xp.asarray(x, device="cpu")
    with naming(path):
        module = format_to_write(path).module()
        with replacing(path) as stream:
            if is_named_gzip(path):
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as compressed:
                    module.write(cast("BinaryIO", compressed), x)
            else:
                module.write(stream, x)
