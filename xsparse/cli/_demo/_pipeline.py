"""The demo's stages. Nothing here depends on the device that they run on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import xsparse as xs

CHANNELS = 16
STRONGEST_SHARE = 0.1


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
        stage.seconds = sum(call.seconds for call in calls)
        stage.host_bytes = sum(call.host_bytes for call in calls)
        stage.implementations = list(dict.fromkeys(s for call in calls for s in call.steps))
        self.stages.append(stage)


def run_pipeline(
    points: NDArray[Any], features: NDArray[Any], voxel_size: float, device: xs.Device
) -> Run:
    """Voxelise, convolve, and give each point the response of its part of the scene.

    The weights are seeded random numbers, so a response measures local structure and nothing more.
    """
    shapes = [
        (3, features.shape[1], CHANNELS),
        (3, CHANNELS, CHANNELS),
        (2, CHANNELS, 2 * CHANNELS),
    ]
    stem, block, down, head = (
        xs.asarray(weight, device=device) for weight in _weights([*shapes, (3, 2 * CHANNELS, 1)])
    )
    cloud, channels = (xs.asarray(table, device=device) for table in (points, features))
    run = Run()

    with run.stage("voxelize") as stage:
        voxels, site = xs.nn.voxelize(cloud, channels, voxel_size=voxel_size, return_inverse=True)
        stage.result = f"{voxels.nnz:,} sites"
    with run.stage("subm_conv3d") as stage:
        fine = _relu(xs.nn.subm_conv3d(voxels, stem))
        stage.result = f"{CHANNELS} channels"
    with run.stage("subm_conv3d, same sites") as stage:
        branch = xs.nn.subm_conv3d(fine, block)
        stage.result = f"{CHANNELS} channels"
    with run.stage("residual add") as stage:
        # A sum drops the sites that cancel to zero. The mask keeps every site, and so its number.
        fine = _relu(xs.sparse_mask(fine + branch, fine))
        stage.result = f"{fine.nnz:,} sites"
    with run.stage("conv3d, stride 2") as stage:
        # An even extent lets each 2 x 2 x 2 window tile the grid: a site then has one parent.
        padding = [extent % 2 for extent in voxels.shape[1:4]]
        book = xs.nn.build_rulebook(fine, 2, stride=2, padding=padding)
        coarse = _relu(xs.nn.conv3d(fine, down, stride=2, padding=padding, rulebook=book))
        stage.result = f"{coarse.nnz:,} sites"
    with run.stage("subm_conv3d, response") as stage:
        response = xs.abs(xs.nn.subm_conv3d(coarse, head).values[:, 0])
        stage.result = "1 channel"
    with run.stage("masked_select") as stage:
        sample = xs.to_numpy(response[:: max(response.size // 1024, 1)])
        run.threshold = float(np.quantile(sample, 1 - STRONGEST_SHARE))
        strongest = xs.masked_select(response, response >= run.threshold)
        stage.result = f"{strongest.size:,} strongest sites"
    with run.stage("gather to points") as stage:
        _, children, parents = book.pairs
        parent = xs.coo(children[None, :], parents, (voxels.nnz,)).values
        at_points = xs.index_select(response, xs.index_select(parent, site))
        stage.result = f"{at_points.size:,} points"

    run.results = {
        "sites": voxels.indices,
        "coarse sites": coarse.indices,
        "features": coarse.values,
        "response": response,
        "strongest": strongest,
        "point response": at_points,
    }
    return run


def _relu(x: Any) -> Any:
    return x.with_values(xs.maximum(x.values, 0.0))


def _weights(layers: list[tuple[int, int, int]]) -> Iterator[NDArray[np.float32]]:
    rng = np.random.default_rng(0)
    for size, inputs, outputs in layers:
        shape = (size, size, size, inputs, outputs)
        yield rng.standard_normal(shape, np.float32) * np.float32((size * inputs) ** -0.5)
