"""Making a `TiledArray`: from an array in memory, from chunks or other tiles, or by a loader."""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar, cast

import dask
import dask.array as da
from dask.delayed import Delayed
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import tokenize
from dask.typing import Key

from array_api import Array

from ..sparse import CooArray, SparseArray, to_coo
from . import _pieces
from ._boxes import Box, Position, check_tile, hull, tile_box, tile_counts
from ._chunks import check_known, rechunked
from ._tiled import TiledArray, with_layer

T = TypeVar("T")


def tiled(x: Array | da.Array | TiledArray, tile: int | Sequence[int] | None = None) -> TiledArray:
    """Cut a sparse array into tiles, and keep exactly those that hold sites.

    A lazy `x` is computed once now to find them, a part at a time, and a Dask array's first chunk
    once more. Persist it first if that is costly.

    Parameters
    ----------
    x
        A sparse array, a Dask array of sparse chunks, or a `TiledArray`.
    tile
        A tile's edge, or one for each sparse axis. By default that of a lazy `x`'s chunks or tiles.

    Returns
    -------
    TiledArray
        With a task for each tile that holds sites.

    Raises
    ------
    TypeError
        If `x` or its chunks are not sparse.

    Examples
    --------
    >>> import xsparse.dask as xd
    >>> xd.tiled(xs.coo([[0, 70_000], [5, 90_000]], [1, 2], (10**5, 10**5)), 1000).tiles
    [(0, 0), (70, 90)]
    """
    if isinstance(x, TiledArray):
        edges = x.tile_shape if tile is None else check_tile(tile, x._empty._pattern.grid)
        return _regrouped(x, x.__dask_keys__(), x._empty, edges)
    if isinstance(x, da.Array):
        return _from_chunks(x, tile)
    if not isinstance(x, SparseArray):
        raise TypeError(
            f"x must be a sparse array or a Dask array of sparse chunks, got {x!r:.120}; see "
            "xs.to_coo"
        )
    if tile is None:
        raise TypeError("an array in memory needs a tile shape, as in xd.tiled(x, 256)")
    x = to_coo(x)
    edges = check_tile(tile, x._pattern.grid)
    name = f"tiled-{tokenize(x, edges)}"
    tasks = [DataNode((name, *at), piece) for at, piece in _pieces.split(x, edges).items()]
    boxes = _pieces.bounding_boxes(x, edges)
    return TiledArray(with_layer(name, tasks), name, _pieces.emptied(x), edges, boxes)


def from_tiles(
    load: Callable[[Position], CooArray],
    positions: Iterable[Sequence[int]],
    *,
    like: CooArray,
    tile: int | Sequence[int],
) -> TiledArray:
    """Make an array whose tiles the workers read or generate themselves.

    Parameters
    ----------
    load
        Given a position, returns a COO array of the whole shape with that tile's sites. It is
        called again if a worker is lost, and must give the same.
    positions
        The tiles that hold sites, counted in tiles along each sparse axis.
    like
        A COO array with the whole one's shape, dtype, fill value and device. Its sites are ignored.
    tile
        A tile's edge, or one for each sparse axis.

    Returns
    -------
    TiledArray
        With a task for each position.

    Raises
    ------
    ValueError
        On computing, if a tile is not like `like` or has sites outside itself.

    Examples
    --------
    >>> import xsparse.dask as xd
    >>> def load(position):
    ...     return xs.coo([[2 * position[0]]], [1.0], (6,))
    >>> x = xd.from_tiles(load, [(0,), (2,)], like=xs.zeros(6, format="coo"), tile=2)
    >>> xs.to_numpy(x.compute())
    array([1., 0., 0., 0., 1., 0.])
    """
    if not isinstance(like, CooArray):
        raise TypeError(f"like must be a COO array, got {like!r:.80}")
    empty, grid = _pieces.emptied(like), like._pattern.grid
    edges = check_tile(tile, grid)
    counts, boxes = tile_counts(edges, grid), {}
    for position in positions:
        at = tuple(map(operator.index, position))
        if len(at) != len(grid) or not all(map(operator.contains, map(range, counts), at)):
            raise ValueError(f"position {at} is outside the {counts} tiles of {edges} in {grid}")
        boxes[at] = tile_box(at, edges, grid)
    name = f"load-{tokenize(load, empty, edges, sorted(boxes))}"
    tasks = [Task((name, *at), _loaded, load, at, empty, box) for at, box in boxes.items()]
    return TiledArray(with_layer(name, tasks), name, empty, edges, boxes)


def run_now(
    name: str, function: Callable[..., T], calls: Mapping[Position, Iterable[object]], x: object
) -> list[T]:
    """Compute `function` of each call's arguments, which may refer to the collection `x`."""
    tasks = [Task((name, *at), function, *arguments) for at, arguments in calls.items()]
    gather = Task(name, list, List(*(task.ref() for task in tasks)))
    graph = with_layer(name, [*tasks, gather], [x])
    return cast("list[T]", dask.compute(Delayed(name, graph))[0])


def _loaded(load: Callable[[Position], Array], at: Position, empty: CooArray, box: Box) -> Array:
    return _pieces.check_within(_pieces.check_like(load(at), empty), box)


def _form(chunk: object, shape: tuple[int, ...]) -> CooArray:
    if not isinstance(chunk, SparseArray):
        raise TypeError(
            f"x must have sparse chunks, but its first is {chunk!r:.120}; see xs.to_coo"
        )
    return _pieces.emptied(to_coo(chunk), shape)


def _from_chunks(x: da.Array, tile: int | Sequence[int] | None) -> TiledArray:
    check_known(x, "x")
    # Dask's `_meta` comes from arrays of no size, so its format, fill value and sparse axes may not
    # be those of the chunks.
    probe, first = f"form-{tokenize(x)}", TaskRef((x.name, *(0,) * x.ndim))
    (empty,) = run_now(probe, _form, {(0,): (first, x.shape)}, x)
    grid = empty._pattern.grid
    edges = check_tile([n or 1 for n in x.chunksize[: len(grid)]] if tile is None else tile, grid)
    x = rechunked(x, dict.fromkeys(range(len(grid), x.ndim), -1))
    starts = (itertools.accumulate(sizes[:-1], initial=0) for sizes in x.chunks[: len(grid)])
    name = f"place-{tokenize(x)}"
    chunks = zip(dask.core.flatten(x.__dask_keys__()), itertools.product(*starts), strict=True)
    tasks = [Task((name, *at), _pieces.from_chunk, TaskRef(key), at, empty) for key, at in chunks]
    placed = Delayed(name, with_layer(name, tasks, [x]))
    return _regrouped(placed, [task.key for task in tasks], empty, edges)


def _regrouped(x: object, keys: list[Key], empty: CooArray, tile: tuple[int, ...]) -> TiledArray:
    """Find which tiles the pieces under `keys` have sites in, and send each its share."""
    token = tokenize(x, tile)
    name, scan_name = f"tiled-{token}", f"boxes-{token}"
    found_boxes = run_now(
        scan_name, _pieces.bounding_boxes, {key[1:]: (TaskRef(key), tile) for key in keys}, x
    )
    tasks = []
    shares: dict[Position, list[tuple[TaskRef, Box]]] = defaultdict(list)
    for key, found in zip(keys, found_boxes, strict=True):
        refs = dict.fromkeys(found, TaskRef(key))
        if len(found) > 1:
            parts = Task((f"split-{token}", *key[1:]), _pieces.split, TaskRef(key), tile)
            tasks.append(parts)
            for at in found:
                share = Task((f"share-{token}", *key[1:], *at), operator.getitem, parts.ref(), at)
                tasks.append(share)
                refs[at] = share.ref()
        for at, box in found.items():
            shares[at].append((refs[at], box))
    for at, given in shares.items():
        tasks.append(Task((name, *at), _pieces.merge, List(*(ref for ref, _ in given))))
    boxes = {at: hull(box for _, box in given) for at, given in shares.items()}
    return TiledArray(with_layer(name, tasks, [x]), name, empty, tile, boxes)
