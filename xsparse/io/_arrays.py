"""Reading and writing an array, whatever the file's format."""

from __future__ import annotations

import os
from pathlib import Path
from typing import cast

import array_api as xp
from array_api import Array
from array_api.extend import DeviceLike, DTypeLike, narrowed, resolve_device

from ._atomic import replacing
from ._compression import check_expansion, codec_by_name
from ._formats import ARRAY_FORMATS, TABLE, Format, Wanted, format_to_write
from ._identify import identified
from ._source import Source, naming
from ._types import DType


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
        Matrix Market (``.mtx``), FROSTT or Tensor Toolbox (``.tns``), Harwell-Boeing (``.hb``,
        ``.rb``), LIBSVM, an edge list (``.edges``, ``.txt``), MATLAB (``.mat``), Binsparse or 10x
        (``.h5``), AnnData (``.h5ad``), an ``.npz`` of ours or SciPy's, or ``.npy``. With any other
        ending, the content decides. It may be compressed with gzip, bzip2 or xz.
    device
        Where to put the array. By default, the default device.
    dtype
        Applied to the values before duplicates are summed or a triangle is mirrored. By default
        the file's, but real numbers in text are float32 on a device without float64.
    name
        Which of the file's arrays to read, such as ``"Problem.b"`` or ``"layers/counts"``. By
        default the format's usual one, or the only one. In an edge list, the column or attribute
        that holds the weights.

    Returns
    -------
    Array
        Dense, COO or CSR, as the file stores it and in its orientation. CSC gives COO. Duplicate
        entries are summed.

    Raises
    ------
    ValueError
        If the file is truncated, inconsistent or mislabelled; if `name` does not pick out one of
        its arrays, which are then listed; or if integers sum to more than their dtype holds.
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
    with identified(Path(path), Wanted.ARRAY) as (source, found):
        if found not in ARRAY_FORMATS:
            doubt = ", as no two columns are named source and target" if found is TABLE else ""
            raise ValueError(f"it is a point cloud ({found.name}){doubt}; use xs.io.read_points")
        x = array_from(source, found, requested, name)
    if dtype is None and found.is_text:
        dtype = narrowed(x.dtype, target.has_float64)
    return xp.asarray(x, dtype=dtype, device=target)


def array_from(source: Source, found: Format, dtype: DType | None, name: str | None) -> Array:
    """Read an open file onto ``cpu``."""
    if name is not None and not found.has_names:
        raise ValueError(f"name is {name!r}, but this {found.name} file holds one unnamed array")
    options = (name,) if found.has_names else ()
    with xp.default_device("cpu"):
        return cast("Array", found.module().read(source, dtype, *options))


def write(path: str | os.PathLike[str], x: Array) -> None:
    """Write an array in the format that the name's ending asks for.

    If the write fails or is interrupted, an existing file stays whole.

    Parameters
    ----------
    path
        Ends in ``.npz``, which holds any array; ``.h5`` or ``.hdf5`` (Binsparse); ``.mtx`` or
        ``.mm`` (Matrix Market); ``.tns`` (FROSTT); or ``.npy``. The last three may add ``.gz``,
        ``.bz2`` or ``.xz``.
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
            if not (codec := codec_by_name(path)):
                module.write(stream, x)
                return
            with codec.open(stream, "wb") as compressed:
                module.write(compressed, x)
                written = compressed.tell()
            check_expansion(written, stream.tell())  # Or `read` would refuse the file.
