"""From point clouds to a sparse voxel grid."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypeGuard, cast, get_args, overload

import numpy as np

import array_api as xp
from array_api import Array, Device, extend
from array_api.extend import ArrayLike, DType, HostArray, as_array, recorded, reshaped

from ..ops.comparison import places_unlike
from ..ops.gathering import scatter, take_rows
from ..ops.ordering import Groups, group_keys
from ..ops.points import Triple, VoxelGrid, finite_bounds, quantize
from ..ops.reductions import reduce_segments
from ..ops.scans import extrema
from ..ops.segments import lengths, segment_numbers
from ..sparse import CooArray
from ..sparse.internal import CooPattern, assemble, check_grid
from ._global_pooling import Pooling, unpool_segments
from ._vjp import gradient_for, gradient_of, stored_like

Bounds: TypeAlias = Iterable[ArrayLike]

_DROPPED = np.int64(-1)


@overload
def voxelize(
    points: ArrayLike,
    features: ArrayLike | None = None,
    *,
    voxel_size: float | Sequence[float],
    bounds: Bounds | None = None,
    reduce: Pooling = "mean",
    return_inverse: Literal[False] = False,
) -> CooArray: ...
@overload
def voxelize(
    points: ArrayLike,
    features: ArrayLike | None = None,
    *,
    voxel_size: float | Sequence[float],
    bounds: Bounds | None = None,
    reduce: Pooling = "mean",
    return_inverse: Literal[True],
) -> tuple[CooArray, Array]: ...
@recorded
def voxelize(
    points: ArrayLike,
    features: ArrayLike | None = None,
    *,
    voxel_size: float | Sequence[float],
    bounds: Bounds | None = None,
    reduce: Pooling = "mean",
    return_inverse: bool = False,
) -> CooArray | tuple[CooArray, Array]:
    """Gather points into voxels: COO of shape ``(N, D, H, W, C)``, where D, H, W are z, y, x.

    Points that are not finite are dropped, with a `RuntimeWarning` that counts them.

    Parameters
    ----------
    points
        ``(n, 3)`` as x, y, z, or a list of such for a batch, which shares one grid.
    features
        ``(n, C)`` or ``(n,)``, or a list of such. Without it the one channel counts the points.
    voxel_size
        One edge length, or three as x, y, z.
    bounds
        ``(lower, upper)``, each x, y, z. Points outside ``[lower, upper)`` are dropped. By default
        the grid starts at the points' minimum and holds them all.
    reduce
        How the features of the points in a voxel are combined.
    return_inverse
        Also return each point's site, or -1 if it was dropped: one int64 array for the whole batch.

    Returns
    -------
    x
        CooArray: With a site for each voxel that holds a point, in at least float32.
    sites
        Array: Only with `return_inverse`.

    Raises
    ------
    TypeError
        If points or features are not dense real numbers.
    ValueError
        If their shapes or devices disagree, `voxel_size`, `bounds` or `reduce` is not valid, or the
        grid is too large for 64-bit keys.

    Notes
    -----
    It takes one sort of the points. Time and memory follow the points times the channels, whatever
    the size of the grid.

    Examples
    --------
    >>> points = [[0.0, 0.0, 0.0], [2.5, 0.0, 0.0], [0.5, 0.5, 0.5]]
    >>> x, site = xs.nn.voxelize(points, [1.0, 5.0, 2.0], voxel_size=1, return_inverse=True)
    >>> x.shape, xs.to_numpy(x.values).T, xs.to_numpy(site)
    ((1, 1, 1, 3, 1), array([[1.5, 5. ]]), array([0, 1, 0]))
    """
    if reduce not in get_args(Pooling):
        raise ValueError(f"reduce is {reduce!r}; expected one of {', '.join(get_args(Pooling))}")
    size = _as_triple("voxel_size", voxel_size)
    if min(size) <= 0:
        raise ValueError(f"voxel_size must be positive, got {voxel_size!r}")
    clouds, channels = _read_batch(points, features)
    grid = _fit_grid(clouds, size, bounds)
    shape = check_grid((len(clouds), *reversed(grid.extents)))
    voxels = _group_points(clouds, grid)
    total = sum(cloud.shape[0] for cloud in clouds)
    lost = total - voxels.order.size
    if lost and bounds is not None:  # Those that are merely outside deserve no warning.
        lost = total - sum(finite_bounds(cloud)[0] for cloud in clouds)
    if lost:
        message = f"dropped {lost} of {total} points because they are not finite"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    values = _combine(channels, voxels, reduce, clouds[0].dtype)
    x = cast("CooArray", assemble(CooPattern(voxels.keys, shape), values, values.dtype.type(0)))
    if not return_inverse:
        return x
    sites = reshaped(segment_numbers(voxels.offsets), voxels.order.size, 1)
    return x, reshaped(scatter(sites, voxels.order, total, _DROPPED), total)


def _read_batch(points: ArrayLike, features: ArrayLike | None) -> tuple[list[Array], Array | None]:
    """Return each item's points, and the features of all of them, in floats on one device."""
    items = list(points) if _is_batch(points) else [points]
    if _is_batch(points) and features is not None:
        if not isinstance(features, list | tuple) or len(features) != len(items):
            raise ValueError(f"a batch of {len(items)} clouds needs a list of as many features")
        extras = list(features)
    else:
        extras = [] if features is None else [features]
    device = extend.infer_device([*items, *extras])

    widest = extend.narrowed(xp.float64, device.has_float64)
    clouds = _floats("points", items, device, default=widest)
    for cloud in clouds:
        if cloud.ndim != 2 or cloud.shape[1] != 3:
            raise ValueError(
                f"points has shape {cloud.shape}; expected (n, 3) as x, y, z. Pass other columns "
                "as features"
            )
    if features is None:
        return clouds, None
    tables = _floats("features", extras, device, default=clouds[0].dtype)
    tables = [table[:, None] if table.ndim == 1 else table for table in tables]
    for cloud, table in zip(clouds, tables, strict=True):
        if table.ndim != 2 or table.shape != (cloud.shape[0], tables[0].shape[1]):
            raise ValueError(
                f"features has shape {table.shape}; expected a row for each of {cloud.shape[0]} "
                "points, with the same channels throughout a batch"
            )
    return clouds, _joined(tables)


def _is_batch(points: ArrayLike) -> TypeGuard[Sequence[ArrayLike]]:
    return isinstance(points, list | tuple) and len(points) > 0 and _ndim(points[0]) == 2


def _ndim(obj: Any) -> int:
    return obj.ndim if hasattr(obj, "ndim") else np.ndim(obj)


def _floats(name: str, items: Sequence[object], device: Device, default: DType) -> list[Array]:
    arrays = [as_array(item, device) for item in items]
    for array in arrays:
        if array.format != "dense" or array.dtype.kind not in "iuf":
            raise TypeError(f"{name} must be dense real numbers, got {array.format} {array.dtype}")
    floats = [array.dtype for array in arrays if array.dtype.kind == "f"]
    dtype = xp.result_type(xp.float32, *floats) if floats else default
    return [xp.astype(array, dtype, copy=False) for array in arrays]


def _fit_grid(clouds: list[Array], size: tuple[float, ...], bounds: Bounds | None) -> VoxelGrid:
    dtype = clouds[0].dtype
    if bounds is not None:
        return _grid_within(bounds, size, dtype)
    _, least, greatest = zip(*map(finite_bounds, clouds), strict=True)
    lower = tuple(map(min, zip(*least, strict=True)))
    upper = tuple(map(max, zip(*greatest, strict=True)))
    return _grid_around(lower, upper, size, dtype)


def _group_points(clouds: list[Array], grid: VoxelGrid) -> Groups:
    volume = math.prod(grid.extents)
    keys = _joined([quantize(cloud, grid, item * volume) for item, cloud in enumerate(clouds)])
    bound = len(clouds) * volume
    if keys.size == 0 or extrema(keys)[0] != _DROPPED:
        return group_keys(keys, bound)
    kept = places_unlike(keys, _DROPPED)
    voxels = group_keys(take_rows(keys, kept), bound)
    return voxels._replace(order=take_rows(kept, voxels.order))


def _combine(features: Array | None, voxels: Groups, reduce: Pooling, dtype: DType) -> Array:
    if features is None:
        return xp.astype(lengths(voxels.offsets), dtype)[:, None]
    if reduce == "first":
        return take_rows(features, take_rows(voxels.order, voxels.offsets[:-1]))
    rows = take_rows(features, voxels.order)
    if reduce != "mean":
        return reduce_segments(rows, voxels.offsets, reduce)
    counts = xp.astype(lengths(voxels.offsets), features.dtype)
    return reduce_segments(rows, voxels.offsets, "sum") / counts[:, None]


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else xp.concat(parts)


@gradient_of(voxelize)
def _gradient(
    upstream: Array, result: CooArray, points: ArrayLike, features: ArrayLike | None, **options: Any
) -> list[object]:
    """Only the features have a gradient: a point's voxel is a step function of its position."""
    clouds, table = _read_batch(points, features)
    if table is None:
        return []
    grid = _fit_grid(clouds, _as_triple("voxel_size", options["voxel_size"]), options["bounds"])
    _, order, offsets = _group_points(clouds, grid)
    rows = take_rows(table, order)
    shares = unpool_segments(stored_like(upstream, result), rows, offsets, options["reduce"])
    whole = scatter(shares, order, table.shape[0], table.dtype.type(0))
    edges = itertools.accumulate((cloud.shape[0] for cloud in clouds), initial=0)
    items = features if _is_batch(points) and isinstance(features, Sequence) else [features]
    gradients = []
    for item, (start, stop) in zip(items, itertools.pairwise(edges), strict=True):
        given = as_array(item, table.device)
        part = reshaped(whole[start:stop, :], *given.shape)
        gradients.append(gradient_for(given, part) if given.dtype.kind == "f" else None)
    return [None, gradients if _is_batch(points) else gradients[0]]


def _grid_around(least: Triple, greatest: Triple, size: Triple, dtype: DType) -> VoxelGrid:
    """Return the grid that starts at the points' minimum and just holds their maximum."""
    if least[0] > greatest[0]:
        least = greatest = (0.0,) * 3
    step = _rounded("voxel_size", size, dtype)
    with np.errstate(all="ignore"):
        last = np.floor((np.asarray(greatest, dtype) - np.asarray(least, dtype)) / step)
    extents = _extents(last.astype(np.float64) + 1, size)
    return VoxelGrid(least, (math.inf,) * 3, tuple(step.tolist()), extents)


def _grid_within(bounds: Bounds, size: Triple, dtype: DType) -> VoxelGrid:
    """Return the grid that covers a user's ``(lower, upper)``."""
    try:
        lower, upper = (_as_triple("bounds", corner) for corner in bounds)
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (lower, upper), each finite x, y and z, got {bounds!r}"
        ) from None
    if any(low >= high for low, high in zip(lower, upper, strict=True)):
        raise ValueError(f"bounds must have lower below upper on each axis, got {lower}, {upper}")
    with np.errstate(all="ignore"):
        cells = np.subtract(upper, lower) / size
        # 70.4 / 0.05 is a hair over 1408, in float32 too, and must not make a 1409th voxel.
        whole = np.abs(cells - np.rint(cells)) < 1e-6 * cells
    least, beyond = (tuple(_rounded("bounds", each, dtype).tolist()) for each in (lower, upper))
    step = tuple(_rounded("voxel_size", size, dtype).tolist())
    extents = _extents(np.where(whole, np.rint(cells), np.ceil(cells)), size)
    return VoxelGrid(least, beyond, step, extents)


def _as_triple(name: str, value: object) -> Triple:
    """Check an argument that is one finite number, or x, y and z."""
    try:
        host = xp.to_numpy(value) if isinstance(value, Array) else value
        triple = np.broadcast_to(np.asarray(host, np.float64), 3)
    except (TypeError, ValueError):
        triple = None
    if triple is None or not np.isfinite(triple).all():
        raise ValueError(f"{name} must be one finite number or three (x, y, z), got {value!r}")
    return tuple(triple.tolist())


def _rounded(name: str, triple: Triple, dtype: DType) -> HostArray:
    with np.errstate(all="ignore"):
        rounded = np.asarray(triple).astype(dtype)
    if not np.isfinite(rounded).all() or (name == "voxel_size" and not rounded.all()):
        raise ValueError(f"{name} {triple} is beyond the range of the points' dtype, {dtype}")
    return rounded


def _extents(cells: HostArray, size: Triple) -> tuple[int, ...]:
    if not math.prod(cells.tolist()) < 2**62:
        raise ValueError(
            f"voxel_size {size} makes a grid of {tuple(cells.tolist())} voxels, too many for "
            "64-bit keys; use larger voxels, or bounds to leave out stray points"
        )
    return tuple(int(extent) for extent in cells)
