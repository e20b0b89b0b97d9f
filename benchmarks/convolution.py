"""Voxelisation and single convolutions, on an outdoor and an indoor scan."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from types import ModuleType

import numpy as np

import xsparse as xs

from .data import Data, Layer, Voxels, layer
from .libraries import give
from .workload import Calls, PeerObject, Workload


def _keeping_pairs(_: ModuleType, x: PeerObject, module: PeerObject) -> object:
    y = module(x)
    x.indice_dict = y.indice_dict
    return y


_SUBM: Calls = {
    "xsparse": lambda xs, x, weight: xs.nn.subm_conv3d(x, weight),
    "spconv": _keeping_pairs,
}
_STRIDED = _SUBM | {"xsparse": lambda xs, x, weight: xs.nn.conv3d(x, weight, stride=2, padding=1)}


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the point-cloud rows."""
    for kind in ("outdoor", "indoor"):

        def row(name: str, channels: int, stride: int, target: float, kind: str = kind) -> Workload:
            return Workload(
                f"{name}, {channels} channels, {data.source(kind)}",
                lambda: (data.voxels(kind, channels), layer(channels, stride)),
                _SUBM if stride == 1 else _STRIDED,
                target,
                _flops,
                fresh="reused" not in name,
            )

        yield row("subm_conv3d", 16, 1, 5)
        yield row("subm_conv3d, rulebook reused", 16, 1, 2.5)
        yield row("conv3d, stride 2", 16, 2, 4)
        yield row("subm_conv3d", 64, 1, 2.5)
        yield row("subm_conv3d", 4 if kind == "outdoor" else 128, 1, 1.5)
        yield Workload(
            f"voxelize, {data.source(kind)}", functools.partial(_cloud, data, kind), _VOXELIZE, 1.5
        )


def _flops(voxels: Voxels, conv: Layer) -> float:
    x = give("xsparse", voxels, xs.devices()[0])
    book = xs.nn.build_rulebook(x, 3, stride=conv.stride, padding=1, submanifold=conv.stride == 1)
    return 2.0 * int(xs.sum(book.counts)) * int(conv.weight[0, 0, 0].size)


# A power of two, so that every library finds the same voxel however it divides.
_VOXEL = 1 / 16


def _cloud(data: Data, kind: str) -> tuple[object, ...]:
    points = data.scan(kind)
    points -= np.floor(points.min(axis=0))
    return points, (0.0, 0.0, 0.0), tuple((np.floor(points.max(axis=0)) + 1).tolist())


@functools.lru_cache(maxsize=1)
def _generator(lower: tuple[float, ...], upper: tuple[float, ...], count: int) -> PeerObject:
    utils = importlib.import_module("spconv.pytorch.utils")
    return utils.PointToVoxel([_VOXEL] * 3, [*lower, *upper], 3, count, 1)


def _spconv_voxelize(
    _: ModuleType, points: PeerObject, lower: tuple[float, ...], upper: tuple[float, ...]
) -> Voxels:
    """Its table of the whole grid is built once, outside the timing. Its sites are not sorted."""
    voxels, sites, _counts = _generator(lower, upper, len(points))(points)
    return Voxels(np.pad(sites.numpy().T, ((1, 0), (0, 0))), voxels.numpy()[:, 0], ())


_VOXELIZE: Calls = {
    "xsparse": lambda xs, points, *bounds: xs.nn.voxelize(
        points, points, voxel_size=_VOXEL, bounds=bounds, reduce="first"
    ),
    "spconv": _spconv_voxelize,
}
