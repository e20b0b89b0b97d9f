"""Reading and writing an array as a folder with a file per chunk or tile."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from dask.typing import DaskCollection

import array_api as xp
from array_api import Array
from array_api.extend import DeviceLike

from .. import io
from ..io.internal import naming
from ..sparse import CooArray
from . import _pieces
from ._boxes import Box
from ._index import INDEX, PARTS, Index, read_index, write_index
from ._tiled import TiledArray, with_layer
from ._tiling import T, run_now

_EMPTY = "empty.npz"


def write(path: str | os.PathLike[str], x: da.Array | TiledArray) -> None:
    """Compute `x` into a folder, each worker writing the parts that it holds.

    Until every part is written, the folder reads as it did before. It may be the one that `x` is
    read from. Tiles that turn out empty are left out.

    Parameters
    ----------
    path
        A folder that every worker sees under this name: new, empty, or from an earlier `write`.
    x
        A Dask array or a `TiledArray`.

    Examples
    --------
    >>> import tempfile, xsparse.dask as xd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     xd.write(folder, xd.tiled(xs.eye(4, format="coo"), 2))
    ...     xd.read(folder).tiles
    [(0, 0), (1, 1)]
    """
    if not isinstance(x, da.Array | TiledArray):
        raise TypeError(f"x must be tiled or a Dask array, got {x!r:.120}; use xs.io.write")
    folder = Path(path).absolute()
    folder.mkdir(exist_ok=True)
    replaced = read_index(folder).parts if (folder / INDEX).exists() else None
    if replaced is None and not all(PARTS.fullmatch(entry.name) for entry in folder.iterdir()):
        raise FileExistsError(f"{folder} holds other files; choose a new or an empty folder")
    parts = folder / f"parts-{os.urandom(8).hex()}"
    parts.mkdir()
    try:
        index = _write_tiles(parts, x) if isinstance(x, TiledArray) else _write_chunks(parts, x)
    except BaseException:
        shutil.rmtree(parts, ignore_errors=True)
        raise
    write_index(folder, index)
    for draft in parts.glob(".*.part"):  # Left by a worker that died while writing.
        draft.unlink(missing_ok=True)
    if replaced is not None:
        shutil.rmtree(folder / replaced, ignore_errors=True)


def read(
    path: str | os.PathLike[str], *, device: DeviceLike | None = None
) -> da.Array | TiledArray:
    """Open what `write` wrote, as the same kind of lazy array. Workers read the parts.

    Parameters
    ----------
    path
        A folder that every worker sees under this name.
    device
        Where the workers put the parts.

    Returns
    -------
    dask.array.Array or TiledArray
        Lazy: only the index has been read.

    Raises
    ------
    ValueError
        If the index is damaged; or on computing, if a part is damaged or disagrees with the index.

    Examples
    --------
    >>> import tempfile, dask.array as da, xsparse.dask as xd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     xd.write(folder, da.from_array(xs.eye(3, format="csr"), chunks=2))
    ...     xd.read(folder).compute()
    <csr array: shape=(3, 3), dtype=float64, nnz=3, fill_value=0.0, device='cpu'>
    """
    folder = Path(path).absolute()
    index = read_index(folder)
    parts = folder / index.parts
    empty = io.read(parts / _EMPTY, device=device)
    name = f"read-{tokenize(str(parts), index, empty)}"
    with naming(folder / INDEX):
        if index.chunks is None:
            return _open_tiles(name, parts, index, empty)
        if len(index.chunks) != empty.ndim:
            raise ValueError(f"chunks has {len(index.chunks)} axes, but {_EMPTY} has {empty.ndim}")
    tasks = []
    for at in np.ndindex(*map(len, index.chunks)):
        shape = tuple(sizes[place] for sizes, place in zip(index.chunks, at, strict=True))
        tasks.append(Task((name, *at), _read_chunk, _file(parts, at), shape, empty))
    return da.Array(with_layer(name, tasks), name, index.chunks, meta=empty)


def _file(parts: Path, position: tuple[int, ...]) -> Path:
    return parts / ".".join(["part", *map(str, position), "npz"])


def _write_each(parts: Path, x: DaskCollection, save: Callable[..., T], option: object) -> list[T]:
    keys = flatten(x.__dask_keys__())
    calls = {key[1:]: (_file(parts, key[1:]), TaskRef(key), option) for key in keys}
    return run_now(f"write-{tokenize(str(parts))}", save, calls, x)


def _write_tiles(parts: Path, x: TiledArray) -> Index:
    io.write(parts / _EMPTY, x._empty)
    boxes = [box for found in _write_each(parts, x, _write_tile, x.tile_shape) for box in found]
    return Index(parts.name, None, x.tile_shape, tuple(boxes))


def _write_tile(path: Path, piece: CooArray, tile: tuple[int, ...]) -> list[Box]:
    if piece.nnz:
        io.write(path, _pieces.merge([piece]))
    return list(_pieces.bounding_boxes(piece, tile).values())


def _write_chunks(parts: Path, x: da.Array) -> Index:
    io.write(parts / _EMPTY, x._meta)
    shapes = np.reshape(_write_each(parts, x, _write_chunk, x.dtype), (*x.numblocks, x.ndim))
    # The lengths are taken from what was written, since those of a selection are not known before.
    lengths = (np.moveaxis(shapes[..., axis], axis, 0) for axis in range(x.ndim))
    chunks = tuple(tuple(each.reshape(len(each), -1)[:, 0].tolist()) for each in lengths)
    return Index(parts.name, chunks)


def _write_chunk(path: Path, chunk: Array, dtype: np.dtype[np.generic]) -> tuple[int, ...]:
    chunk = xp.asarray(chunk, dtype=dtype, device="cpu")
    io.write(path, chunk)
    return chunk.shape


def _open_tiles(name: str, parts: Path, index: Index, empty: Array) -> TiledArray:
    if not isinstance(empty, CooArray) or empty.nnz:
        raise ValueError(f"{_EMPTY} must be a COO array without sites, got {empty!r:.120}")
    boxes = index.tiles(empty._pattern.grid)
    tasks = [Task((name, *at), _read_tile, _file(parts, at), b, empty) for at, b in boxes.items()]
    return TiledArray(with_layer(name, tasks), name, empty, index.tile, boxes)


def _read_tile(path: Path, box: Box, empty: CooArray) -> CooArray:
    piece = io.read(path, device=empty.device)
    with naming(path):
        if not isinstance(piece, CooArray):
            raise ValueError(f"it holds a {piece.format} array; expected COO")
        return _pieces.check_within(_pieces.check_like(piece, empty), box)


def _read_chunk(path: Path, shape: tuple[int, ...], empty: Array) -> Array:
    chunk = io.read(path, device=empty.device)
    if (chunk.shape, chunk.dtype) != (shape, empty.dtype):
        raise ValueError(
            f"{path}: it holds {chunk.dtype} of shape {chunk.shape}; the index expects "
            f"{empty.dtype} of shape {shape}"
        )
    return chunk
