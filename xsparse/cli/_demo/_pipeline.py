"""The demo's stages. Nothing here depends on the device or the cluster that they run on."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

import xsparse as xs
from array_api.extend import HostArray

# A `CooArray`, or on a cluster a `TiledArray`, which cannot be imported without Dask.
Grid: TypeAlias = Any

CHANNELS = 16
STRONGEST_SHARE = 0.1
_KERNEL_SIZES = 3, 3, 2, 3


@dataclass
class Stage:
    """What one stage took and ran, and the size of what it made."""

    name: str
    seconds: float = 0.0
    implementations: list[str] = field(default_factory=list)
    host_bytes: int = 0
    result: str = ""


@dataclass
class Run:
    """The stages of one run, and its results, still on the device."""

    stages: list[Stage] = field(default_factory=list)
    results: dict[str, xs.Array] = field(default_factory=dict)
    threshold: float = 0.0

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        """Profile the calls of a block as one stage."""
        stage = Stage(name)
        with xs.profile() as calls:
            yield stage
        stage.seconds += sum(call.seconds for call in calls)
        stage.host_bytes = sum(call.host_bytes for call in calls)
        stage.implementations += list(dict.fromkeys(s for call in calls for s in call.steps))
        self.stages.append(stage)


class Runner:
    """Where the layers run. This one keeps whole arrays in this process."""

    nn: ModuleType = xs.nn

    def spread(self, x: xs.CooArray) -> Grid:
        """Return `x` in the form that the layers take."""
        return x

    def map(self, function: Callable[..., xs.SparseArray], x: Grid, *others: Grid) -> Grid:
        """Apply a function that acts on each site by itself."""
        return function(x, *others)

    def finish(self, x: Grid, stage: Stage) -> Grid:
        """Return `x` once it is computed, having added to `stage` what a profile cannot see."""
        return x

    def count(self, x: Grid) -> int:
        """Return the number of sites."""
        return int(x.nnz)

    def collect(self, x: Grid) -> Grid:
        """Undo `spread`."""
        return x


def run_pipeline(
    points: HostArray,
    features: HostArray,
    voxel_size: float,
    device: xs.Device,
    on: Runner | None = None,
) -> Run:
    """Voxelise, convolve, and give each point the response of its part of the scene.

    The weights are seeded random numbers, so a response measures local structure and nothing more.
    """
    stem, block, down, head = _weights(features.shape[1], device)
    cloud, channels = (xs.asarray(table, device=device) for table in (points, features))
    run, on = Run(), on or Runner()

    with run.stage("voxelize") as stage:
        voxels, site = xs.nn.voxelize(cloud, channels, voxel_size=voxel_size, return_inverse=True)
        stage.result = f"{voxels.nnz:,} sites"
    with run.stage("subm_conv3d") as stage:
        fine = on.finish(on.nn.subm_conv3d(on.spread(voxels), stem, activation="relu"), stage)
        stage.result = f"{CHANNELS} channels"
    with run.stage("subm_conv3d, same sites") as stage:
        branch = on.finish(on.nn.subm_conv3d(fine, block), stage)
        stage.result = f"{CHANNELS} channels"
    with run.stage("residual add") as stage:
        fine = on.finish(on.map(_residual, fine, branch), stage)
        stage.result = f"{on.count(fine):,} sites"
    with run.stage("conv3d, stride 2") as stage:
        # An even extent lets each 2 x 2 x 2 window tile the grid: a site then has one parent.
        padding = [extent % 2 for extent in voxels.shape[1:4]]
        coarse = on.nn.conv3d(fine, down, stride=2, padding=padding, activation="relu")
        coarse = on.finish(coarse, stage)
        stage.result = f"{on.count(coarse):,} sites"
    with run.stage("subm_conv3d, response") as stage:
        heads = on.collect(on.finish(on.nn.subm_conv3d(coarse, head), stage))
        response = xs.abs(heads.values[:, 0])
        stage.result = "1 channel"
    with run.stage("masked_select") as stage:
        sample = xs.to_numpy(response[:: max(response.size // 1024, 1)])
        run.threshold = float(np.quantile(sample, 1 - STRONGEST_SHARE))
        strongest = xs.masked_select(response, response >= run.threshold)
        stage.result = f"{strongest.size:,} strongest sites"
    with run.stage("gather to points") as stage:
        _, children, parents = xs.nn.build_rulebook(voxels, 2, stride=2, padding=padding).pairs
        parent = xs.coo(children[None, :], parents, (voxels.nnz,)).values
        at_points = xs.index_select(response, xs.index_select(parent, site))
        stage.result = f"{at_points.size:,} points"

    coarse = on.collect(coarse)
    run.results = {
        "sites": voxels.indices,
        "coarse sites": coarse.indices,
        "features": coarse.values,
        "response": response,
        "strongest": strongest,
        "point response": at_points,
    }
    return run


def _residual(x: xs.CooArray, branch: xs.CooArray) -> xs.SparseArray:
    # A sum drops the sites that cancel to zero. The mask keeps every site, and so its number.
    total = xs.sparse_mask(x + branch, x)
    return total.with_values(xs.maximum(total.values, 0.0))


def _weights(inputs: int, device: xs.Device) -> Iterator[xs.Array]:
    rng = np.random.default_rng(0)
    channels = itertools.pairwise((inputs, CHANNELS, CHANNELS, 2 * CHANNELS, 1))
    for size, (before, after) in zip(_KERNEL_SIZES, channels, strict=True):
        weight = rng.standard_normal((size, size, size, before, after), np.float32)
        yield xs.asarray(weight * np.float32((size * before) ** -0.5), device=device)
