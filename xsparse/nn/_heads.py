"""The ways out of a sparse grid: to a dense bird's-eye view, and back to the points."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import integers, recorded, reshaped

from ..ops.gathering import scatter, take_rows
from ..ops.keys import regrid
from ..ops.reductions import scatter_reduce
from ..ops.scans import extrema
from ..sparse import CooArray, to_dense
from ._floats import widened
from ._geometry import check_sites
from ._vjp import gradient_for, gradient_of


@recorded
def birds_eye_view(x: CooArray) -> Array:
    """Flatten ``(N, D, H, W, C)`` into a dense ``(N, H, W, C * D)``, for a 2-D detection head.

    Channel ``c`` at height ``d`` becomes channel ``c * D + d``, as in SECOND.

    Parameters
    ----------
    x
        COO of shape ``(N, D, H, W, C)`` with ``sparse_dim`` 4.

    Returns
    -------
    Array
        Of the dtype of `x`, with zeros at absent sites.

    Raises
    ------
    TypeError
        If `x` is not COO.
    ValueError
        If `x` has another layout or a fill value that is not zero.
    MemoryError
        If the result cannot be allocated.

    Notes
    -----
    Time and memory follow the whole shape: at the peak, twice the result.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [0], [0]], [[5.0, 7.0]], (1, 2, 1, 1, 2))
    >>> xs.to_numpy(xs.nn.birds_eye_view(x))
    array([[[[0., 5., 0., 7.]]]])
    """
    items, depth, height, width, channels = check_sites(x, 3).shape
    cells = items * height * width
    columns = scatter(x._values, _column_keys(x), cells * depth, x.fill_value)
    turned = xp.permute_dims(reshaped(columns, cells, depth, channels), (0, 2, 1))
    return reshaped(turned, items, height, width, channels * depth)


@recorded
def devoxelize(x: CooArray, sites: Array) -> Array:
    """Give each point the channels of its site: a dense ``(points, C)``.

    Parameters
    ----------
    x
        A grid on the sites that `voxelize` made.
    sites
        What ``voxelize(..., return_inverse=True)`` returned. A dropped point, -1, gets zeros.

    Returns
    -------
    Array
        A copy, of the dtype of `x`.

    Raises
    ------
    IndexError
        If a site is below -1, or `x` has too few.
    TypeError
        If `x` is not COO, or `sites` is not dense integers.
    ValueError
        If `x` has another layout or a fill value that is not zero, or `sites` is not 1-D or is on
        another device.

    Notes
    -----
    Time and memory follow the result.

    Examples
    --------
    >>> points = [[0.0, 0.0, 0.0], [2.5, 0.0, 0.0], [0.5, 0.5, 0.5]]
    >>> x, sites = xs.nn.voxelize(points, voxel_size=1, return_inverse=True)
    >>> xs.to_numpy(xs.nn.devoxelize(x, sites)).T
    array([[2., 1., 2.]])
    """
    sites = integers(sites, check_sites(x).device, "sites", IndexError)
    if sites.ndim != 1:
        raise ValueError(f"sites must be 1-D, with an entry per point, got shape {sites.shape}")
    for site in extrema(sites) if sites.size else ():
        if not -1 <= site < x.nnz:
            raise IndexError(
                f"site {site} is out of range for x, which has {x.nnz}; x must be on the sites "
                "that voxelize made"
            )
    return take_rows(x._values, sites, x.fill_value)


def _column_keys(x: CooArray) -> Array:
    """Return each site's key in (N, H, W, D)."""
    _, depth, _, width = grid = x._pattern.grid
    return regrid(x._pattern.keys(), grid, (math.prod(grid[1:]), 1, width * depth, depth))


@gradient_of(birds_eye_view)
def _view_gradient(upstream: Array, result: Array, x: CooArray) -> list[Array]:
    cells, depth, channels = math.prod(result.shape[:3]), x.shape[1], x.shape[4]
    columns = xp.permute_dims(reshaped(to_dense(upstream), cells, channels, depth), (0, 2, 1))
    return [gradient_for(x, take_rows(reshaped(columns, cells * depth, channels), _column_keys(x)))]


@gradient_of(devoxelize)
def _points_gradient(upstream: Array, result: Array, x: CooArray, sites: Array) -> list[Array]:
    # Dropped points are summed into a row of their own.
    places = integers(sites, x.device, "sites", IndexError) + 1
    sums = scatter_reduce(widened(to_dense(upstream)), places, x.nnz + 1, "sum")
    return [gradient_for(x, sums[1:, :])]
