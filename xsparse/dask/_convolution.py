"""Sparse convolution over tiles: each convolves its sites and a halo, and keeps its own outputs."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import dask.array as da
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import tokenize

import array_api as xp
from array_api import Array

from .. import nn
from ..nn.internal import Activation, PerAxis, centred, make_window, output_grid, private_copy
from ..sparse import CooArray
from . import _pieces
from ._boxes import Box, Position
from ._halos import OutputTile, plan
from ._tiled import TiledArray, with_layer
from ._tiling import tiled

Lazy: TypeAlias = "TiledArray | da.Array"
Layer = Callable[..., CooArray]
Steps = dict[str, PerAxis]
Filters = tuple[Array, Array | None]


def conv3d(
    x: Lazy,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> Lazy:
    """Do `xsparse.nn.conv3d` lazily, tile by tile. Tiles shrink by the stride, as the grid does.

    Parameters
    ----------
    x
        A `TiledArray`, or a Dask array of COO chunks, which goes through `tiled`.
    weight, bias, stride, padding, dilation, groups, activation, negative_slope
        As in `xsparse.nn.conv3d`.

    Returns
    -------
    TiledArray or dask.array.Array
        Of the kind of `x`.

    Raises
    ------
    TypeError
        If `x` is not lazy.
    ValueError
        For the arguments that the layer refuses, at once and not on computing.

    Examples
    --------
    >>> import xsparse.dask as xd
    >>> x = xd.tiled(xs.coo([[0], [1], [2], [99_999]], [[2.0]], (1, *[10**5] * 3, 1)), 64)
    >>> y = xd.conv3d(x, xs.ones((2, 2, 2, 1, 1)), stride=2)
    >>> y.tiles, xs.to_numpy(y.compute().indices).T
    ([(0, 0, 0, 1562)], array([[    0,     0,     1, 49999]]))
    """
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    options = {"groups": groups, "activation": activation, "negative_slope": negative_slope}
    return _layer(nn.conv3d, x, (weight, bias), window, options)


def subm_conv3d(
    x: Lazy,
    weight: Array,
    bias: Array | None = None,
    *,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> Lazy:
    """Do `xsparse.nn.subm_conv3d` lazily, tile by tile.

    Parameters
    ----------
    x
        As in `conv3d`.
    weight, bias, dilation, groups, activation, negative_slope
        As in `xsparse.nn.subm_conv3d`.

    Returns
    -------
    TiledArray or dask.array.Array
        Of the kind of `x`.

    Raises
    ------
    TypeError
        If `x` is not lazy.
    ValueError
        For the arguments that the layer refuses, at once and not on computing.

    Examples
    --------
    >>> import xsparse.dask as xd
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], [[1.0], [2.0]], (1, 1, 1, 4, 1))
    >>> xs.to_numpy(xd.subm_conv3d(xd.tiled(x, 2), xs.ones((3, 3, 3, 1, 1))).compute().values)
    array([[3.],
           [3.]])
    """
    options = {"groups": groups, "activation": activation, "negative_slope": negative_slope}
    return _layer(nn.subm_conv3d, x, (weight, bias), {"dilation": dilation}, options)


def _layer(
    layer: Layer, x: Lazy, filters: Filters, steps: Steps, rest: Mapping[str, object]
) -> Lazy:
    if isinstance(x, da.Array):
        return _tile_by_tile(layer, tiled(x), filters, steps, rest).to_dask_array()
    if not isinstance(x, TiledArray):
        raise TypeError(f"x must be tiled or a Dask array, got {x!r:.120}; use xd.tiled, or xs.nn")
    return _tile_by_tile(layer, x, filters, steps, rest)


def _tile_by_tile(
    layer: Layer, x: TiledArray, filters: Filters, steps: Steps, rest: Mapping[str, object]
) -> TiledArray:
    filters = private_copy(filters, x._empty.device)
    steps = {name: private_copy(step, x._empty.device) for name, step in steps.items()}
    apply = functools.partial(layer, **steps, **rest)
    # Run without sites, the layer checks every argument and tells the form of its result.
    empty = _pieces.emptied(apply(_pieces.emptied(x._empty), *filters))
    geometry = steps.get("stride", 1), steps.get("padding", 0), steps["dilation"]
    window = make_window(3, xp.asarray(filters[0]).shape[:3], *geometry)
    submanifold = layer is nn.subm_conv3d
    if submanifold:
        window = centred(window).window
    elif x.tiles:
        output_grid(x._empty._pattern.grid, window)  # Only with sites must the kernel fit.
    strides = zip(x.tile_shape, (1, *window.stride), strict=True)
    tile = tuple(-(-edge // stride) for edge, stride in strides)
    targets = plan(x._boxes, window, empty._pattern.grid, tile, submanifold)

    token = tokenize(x, filters, steps, rest)
    name = f"{layer.__name__}-{token}"
    # One key, so that the weights reach each worker once.
    shared = DataNode(f"filters-{token}", filters)
    tasks, inputs = _exchange(x, targets, token)
    boxes = {at: target.box for at, target in targets.items()}
    for at, box in boxes.items():
        tasks.append(Task((name, *at), _convolve, apply, List(*inputs[at]), shared.ref(), box))
    return TiledArray(with_layer(name, [shared, *tasks], [x]), name, empty, tile, boxes)


def _exchange(
    x: TiledArray, targets: dict[Position, OutputTile], token: str
) -> tuple[list[Task], dict[Position, list[TaskRef]]]:
    """Return the tasks that cut out the halos, and each target's pieces.

    A tile's halos are cut in one pass, and each has its own key, so that nothing else travels.
    """
    inputs: dict[Position, list[TaskRef]] = defaultdict(list)
    wanted: dict[Position, dict[Position, Box]] = defaultdict(dict)
    for at, target in targets.items():
        for source, box in target.reads.items():
            if box == x._boxes[source]:
                inputs[at].append(x._piece(source))
            else:
                wanted[source][at] = box
    tasks = []
    for source, boxes in wanted.items():
        rim = Task((f"rim-{token}", *source), _pieces.cut, x._piece(source), list(boxes.values()))
        tasks.append(rim)
        for place, at in enumerate(boxes):
            tasks.append(Task((f"halo-{token}", *source, *at), operator.getitem, rim.ref(), place))
            inputs[at].append(tasks[-1].ref())
    return tasks, inputs


def _convolve(layer: Layer, pieces: Sequence[CooArray], filters: Filters, box: Box) -> CooArray:
    # The outputs beyond `box` saw only part of their windows, and are other tiles' anyway.
    return _pieces.cut(layer(_pieces.merge(pieces), *filters), [box])[0]
