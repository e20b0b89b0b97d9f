"""The Dask collection for a grid that is mostly empty: it has a key only per occupied tile."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import cast

import dask
import dask.array as da
import dask.threaded
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, GraphNode, Task, TaskRef
from dask.tokenize import tokenize
from dask.typing import Graph, Key

from array_api import Array, Device

from ..nn.internal import site_by_site
from ..sparse import CooArray
from . import _pieces
from ._boxes import Box, Position, hull, tile_box, tile_counts

_Form = tuple[CooArray, tuple[int, ...], Mapping[Position, Box]]
# Dask spends about a millisecond and a kilobyte on each chunk, even an empty one.
_MAX_CHUNKS = 10**6
_ONE_TILE = (
    "map sees one tile at a time; use xd.conv3d or xd.subm_conv3d, or give batch_norm a mean and "
    "a variance"
)


class TiledArray:
    """A lazy COO array cut into equal tiles. Make one with `tiled`, `from_tiles` or `read`.

    Unlike a ``dask.array``, it has no task for a tile that is known to be empty. ``dask.compute``,
    ``dask.persist`` and a client's methods accept it.

    Parameters
    ----------
    graph, name, empty, tile, boxes
        The tasks, their name, an array of this form with no sites, the tile shape, and where each
        tile's sites lie. Those functions supply them.

    Examples
    --------
    >>> import xsparse.dask as xd
    >>> xd.tiled(xs.coo([[3, 999_999]], [1.0, 2.0], (10**6,)), 100)
    <TiledArray: shape=(1000000,), dtype=float64, 2 tiles of (100,), device='cpu'>
    """

    def __init__(
        self,
        graph: HighLevelGraph,
        name: str,
        empty: CooArray,
        tile: tuple[int, ...],
        boxes: Mapping[Position, Box],
    ) -> None:
        self._graph = graph
        self._name = name
        self._empty = empty
        self._tile = tile
        # Each tile's sites are known to lie in its box, which tells whose halos they can reach.
        self._boxes = dict(sorted(boxes.items()))

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extent along each axis."""
        return self._empty.shape

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The type of its elements."""
        return self._empty.dtype

    @property
    def device(self) -> Device:
        """Where each worker keeps its tiles."""
        return self._empty.device

    @property
    def tile_shape(self) -> tuple[int, ...]:
        """A tile's extent along each sparse axis."""
        return self._tile

    @property
    def tiles(self) -> list[Position]:
        """The positions of the tiles that have a task, counted in tiles, in row-major order."""
        return list(self._boxes)

    @property
    def values(self) -> da.Array:
        """The stored values as a Dask array, tile after tile, with chunks of unknown length."""
        name, block = f"values-{self._name}", self.shape[len(self._tile) :]
        keys = [(name, place, *(0,) * len(block)) for place in range(max(len(self._boxes), 1))]
        pieces = zip(keys, map(self._piece, self._boxes or [()]), strict=True)
        tasks = [Task(key, getattr, piece, "values") for key, piece in pieces]
        chunks = ((math.nan,) * len(keys), *((extent,) for extent in block))
        return da.Array(with_layer(name, tasks, [self]), name, chunks, meta=self._empty.values)

    def map(self, function: Callable[..., Array], *others: TiledArray) -> TiledArray:
        """Apply a function of whole arrays tile by tile. It must act on each site by itself.

        The layers of `xsparse.nn` that mix sites raise a ``ValueError`` within it. Other mixing,
        such as subtracting the mean, is not noticed, and gives each tile its own answer.

        Parameters
        ----------
        function
            Takes a COO array for each operand, of the whole shape but with one tile's sites. It may
            change values, channels, dtype and device, and drop sites. It is first called without
            any site, to learn the result's form.
        others
            Further operands, with the same sparse axes and tile shape.

        Returns
        -------
        TiledArray
            With a tile wherever an operand has one.

        Raises
        ------
        ValueError
            If the operands are not tiled alike, or the function adds sites or changes the sparse
            axes.

        Examples
        --------
        >>> import xsparse.dask as xd
        >>> x = xd.tiled(xs.coo([[0, 3]], [-1.0, 2.0], (4,)), 2)
        >>> xs.to_numpy(x.map(xs.abs).map(xs.add, x).compute())
        array([0., 0., 0., 4.])
        """
        return map_tiles(function, (self, *others))

    def to_dask_array(self) -> da.Array:
        """Return a Dask array with a COO chunk for every tile, empty ones included.

        Returns
        -------
        dask.array.Array
            Chunked as this is tiled.

        Raises
        ------
        ValueError
            If that takes over a million chunks.

        Examples
        --------
        >>> import xsparse.dask as xd
        >>> xd.tiled(xs.eye(5, format="coo"), 2).to_dask_array().chunks
        ((2, 2, 1), (2, 2, 1))
        """
        name, grid = f"chunks-{self._name}", self._empty._pattern.grid
        counts = [max(count, 1) for count in tile_counts(self._tile, grid)]
        if math.prod(counts) > _MAX_CHUNKS:
            raise ValueError(
                f"{self} would make {math.prod(counts):,} chunks, over the limit of "
                f"{_MAX_CHUNKS:,}; cut it into larger tiles with xd.tiled first"
            )
        block, tasks = self.shape[len(grid) :], []
        for at in itertools.product(*map(range, counts)):
            key, box = (name, *at, *(0,) * len(block)), tile_box(at, self._tile, grid)
            tasks.append(Task(key, _pieces.to_chunk, self._piece(at), box))
        chunks = da.core.normalize_chunks(self._tile + block, self.shape)
        return da.Array(with_layer(name, tasks, [self]), name, chunks, meta=self._empty)

    def compute(self, **options: object) -> CooArray:
        """Run the tasks and return the whole array.

        Parameters
        ----------
        **options
            Those of ``dask.compute``.

        Returns
        -------
        CooArray
            Every tile's sites, in this process.

        Examples
        --------
        >>> import xsparse.dask as xd
        >>> xd.tiled(xs.eye(5, format="coo"), 2).compute().nnz
        5
        """
        return cast("CooArray", dask.compute(self, **options)[0])

    def persist(self, **options: object) -> TiledArray:
        """Start the tasks and keep their tiles on the workers, as ``dask.persist`` does.

        Parameters
        ----------
        **options
            Those of ``dask.persist``.

        Returns
        -------
        TiledArray
            The same array, whose tasks are under way.

        Examples
        --------
        >>> import xsparse.dask as xd
        >>> xd.tiled(xs.eye(4, format="coo"), 2).map(xs.sin).persist().tiles
        [(0, 0), (1, 1)]
        """
        return cast("TiledArray", dask.persist(self, **options)[0]) if self._boxes else self

    def __repr__(self) -> str:
        return (
            f"<TiledArray: shape={self.shape}, dtype={self.dtype}, {len(self._boxes)} tiles of "
            f"{self._tile}, device='{self.device}'>"
        )

    def _piece(self, at: Position) -> TaskRef | DataNode:
        """Return what stands for a tile among a task's arguments."""
        return TaskRef((self._name, *at)) if at in self._boxes else DataNode(None, self._empty)

    def __dask_graph__(self) -> HighLevelGraph:
        return self._graph

    def __dask_keys__(self) -> list[Key]:
        return [(self._name, *at) for at in self._boxes]

    def __dask_layers__(self) -> tuple[str]:
        return (self._name,)

    def __dask_tokenize__(self) -> str:
        return self._name

    def __dask_postcompute__(self) -> tuple[Callable[..., CooArray], tuple[CooArray]]:
        return _whole, (self._empty,)

    def __dask_postpersist__(self) -> tuple[Callable[..., TiledArray], tuple[str, _Form]]:
        return _rebuilt, (self._name, (self._empty, self._tile, self._boxes))

    @staticmethod
    def __dask_optimize__(graph: HighLevelGraph, keys: list[Key], **options: object) -> Graph:
        return graph.cull(set(dask.core.flatten(keys)))

    __dask_scheduler__ = staticmethod(dask.threaded.get)


def with_layer(
    name: str, tasks: Iterable[GraphNode], inputs: Sequence[object] = ()
) -> HighLevelGraph:
    """Return the graphs of `inputs` with a layer of tasks on top."""
    return HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)


def map_tiles(
    function: Callable[..., Array], operands: Sequence[TiledArray], sites: TiledArray | None = None
) -> TiledArray:
    """Do `TiledArray.map`. `sites` is the operand that has all the result's sites, if one has."""
    first = operands[0]
    grid = first._empty._pattern.grid
    for other in operands[1:]:
        if not isinstance(other, TiledArray):
            raise TypeError(f"each operand must be tiled, got {other!r:.80}; use xd.tiled")
        if (other._empty._pattern.grid, other._tile) != (grid, first._tile):
            raise ValueError(f"{other} is not tiled as {first} is; use xd.tiled")
    with site_by_site(_ONE_TILE):
        empty = function(*(_pieces.emptied(x._empty) for x in operands))
    if not isinstance(empty, CooArray) or empty._pattern.grid != grid or empty.nnz:
        raise ValueError(
            f"given no sites, the function must return a COO array with the sparse axes {grid} "
            f"and no sites; got {empty!r:.120}"
        )
    name = f"map-{tokenize(function, operands, sites)}"
    givers = operands if sites is None else [sites]
    boxes = {
        at: hull(x._boxes[at] for x in givers if at in x._boxes)
        for at in set().union(*(x._boxes for x in givers))
    }
    tasks = [
        Task((name, *at), _mapped, function, empty, box, *(x._piece(at) for x in operands))
        for at, box in boxes.items()
    ]
    return TiledArray(with_layer(name, tasks, operands), name, empty, first._tile, boxes)


def _mapped(function: Callable[..., Array], empty: CooArray, box: Box, *pieces: CooArray) -> Array:
    with site_by_site(_ONE_TILE):
        # It gets lazy copies, so that ``x *= 2`` within it leaves the tiles as they are.
        result = _pieces.check_like(function(*(piece.copy() for piece in pieces)), empty)
    has_known_sites = any(result._pattern is piece._pattern for piece in pieces)
    return result if has_known_sites else _pieces.check_within(result, box)


def _whole(pieces: Sequence[CooArray], empty: CooArray) -> CooArray:
    return _pieces.merge([empty, *pieces])


def _rebuilt(
    graph: Graph, name: str, form: _Form, rename: Mapping[str, str] | None = None
) -> TiledArray:
    name = (rename or {}).get(name, name)
    return TiledArray(HighLevelGraph.from_collections(name, graph), name, *form)
