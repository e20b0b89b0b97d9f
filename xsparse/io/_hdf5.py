"""Reading HDF5 through h5py, with the checks that a damaged file needs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import h5py
import numpy as np

from ._compression import check_expansion
from ._hdf5_heap import HeapCheckingStream
from ._indices import index_vector
from ._npy import as_complex, numbers
from ._source import Source, as_value_error
from ._types import Values

_DAMAGED = "the HDF5 file is truncated or damaged"


@contextlib.contextmanager
def opened(source: Source) -> Iterator[h5py.File]:
    """Open the file, and turn what h5py raises while it is open into a `ValueError`."""
    with as_value_error(_DAMAGED):
        file = h5py.File(HeapCheckingStream(source), "r")
    try:
        with file:
            yield file
    except (KeyError, OSError, OverflowError, RuntimeError) as error:
        raise ValueError(f"{_DAMAGED}: {error}") from error


def nodes(group: h5py.Group) -> dict[str, h5py.HLObject]:
    """Return every group and dataset under `group` by its path. No link is followed."""
    found: dict[str, h5py.HLObject] = {}
    with as_value_error(_DAMAGED):
        group.visititems(lambda path, node: found.update({str(path): node}))
    return found


def text(node: h5py.HLObject, key: str) -> str:
    """Return an attribute that is a string, or nothing if there is none."""
    if key not in node.attrs:
        return ""
    with as_value_error(f"the attribute {key}"):
        # HDF5 ends the process if it is asked to read a damaged type of text.
        if not h5py.check_string_dtype(node.attrs.get_id(key).dtype):
            raise ValueError("it is not text")
        value = np.asarray(node.attrs[key]).item()
        return value.decode() if isinstance(value, bytes) else str(value)


def integers(node: h5py.HLObject, key: str) -> tuple[int, ...]:
    """Return an attribute that is an integer or a list of them."""
    with as_value_error(f"the attribute {key}"):
        if node.attrs.get_id(key).dtype.kind not in "iu":
            raise ValueError("it is not made of integers")
        return tuple(index_vector(np.ravel(node.attrs[key]), "it").tolist())


def member(group: h5py.Group, key: str, source: Source) -> Values:
    """Return the numbers of one of a group's datasets."""
    link = group.get(key, getlink=True) if isinstance(group, h5py.Group) else None
    if link is None:
        raise ValueError(f"the file has no array {key!r} in {group.name}")
    if not isinstance(link, h5py.HardLink):
        raise ValueError(f"{key} is a link to data elsewhere, which is never followed")
    dataset = group[key]
    values = load(dataset, source)
    # HDF5 fills in zeros for a chunk that it cannot find.
    if dataset.chunks and len(_chunks(dataset)) < _grid_size(dataset):
        raise ValueError(f"{key} has chunks missing: the file is damaged or was left unfinished")
    return values


def load(dataset: h5py.Dataset, source: Source) -> Values:
    """Return a dataset's numbers. MATLAB's pairs of ``real`` and ``imag`` become complex."""
    with as_value_error(str(dataset.name).lstrip("/")):
        check_size(dataset, source)
        if dataset.dtype.names == ("real", "imag") and _is_numeric(
            dataset.dtype[0], dataset.dtype[1]
        ):
            pairs = dataset[...]
            return as_complex(pairs["real"], pairs["imag"])
        if not _is_numeric(dataset.dtype):
            raise ValueError(f"it holds {dataset.dtype}; expected numbers")
        if dataset.dtype.kind == "f" and dataset.id.get_type() != h5py.h5t.py_create(dataset.dtype):
            raise ValueError("its numbers are not IEEE floats: the file is damaged")
        _check_filters(dataset)
        return numbers(dataset[...], "it")


def check_size(dataset: h5py.Dataset, source: Source) -> None:
    """Refuse a dataset whose elements are not all in this file, before memory is given to them."""
    if dataset.is_virtual or dataset.external:
        raise ValueError("it is a link to data elsewhere, which is never followed")
    if dataset.chunks is None and dataset.nbytes > source.size:
        raise ValueError(f"it promises {dataset.nbytes:,} bytes, more than the file has")
    check_expansion(dataset.nbytes, source.size)
    if dataset.chunks:
        # A chunk that is marked as not compressed would be read past its end.
        whole = math.prod(dataset.chunks) * dataset.dtype.itemsize
        is_filtered = dataset.id.get_create_plist().get_nfilters()
        if any(c.size < whole for c in _chunks(dataset) if c.filter_mask or not is_filtered):
            raise ValueError("a chunk is shorter than its elements: the file is damaged")


def _check_filters(dataset: h5py.Dataset) -> None:
    """HDF5's own error for a compression that it lacks names only its folder of plug-ins."""
    settings = dataset.id.get_create_plist()
    for place in range(settings.get_nfilters()):
        if h5py.h5z.filter_avail(code := settings.get_filter(place)[0]):
            continue
        if any(not chunk.filter_mask >> place & 1 for chunk in _chunks(dataset)):
            raise ValueError(
                f"it is compressed with HDF5's filter {code}, which h5py lacks; for Zstandard, "
                "Blosc or LZ4, install hdf5plugin and import it first"
            )


def _chunks(dataset: h5py.Dataset) -> list[h5py.h5d.StoreInfo]:
    found: list[h5py.h5d.StoreInfo] = []
    dataset.id.chunk_iter(found.append)
    return found


def _grid_size(dataset: h5py.Dataset) -> int:
    return math.prod(-(-n // step) for n, step in zip(dataset.shape, dataset.chunks, strict=True))


def _is_numeric(*dtypes: np.dtype[np.generic]) -> bool:
    return all(dtype.kind in "biufc" for dtype in dtypes)
