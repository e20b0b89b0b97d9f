"""Run the 12-layer sparse encoder of SECOND on a LiDAR scan, as far as its bird's-eye view.

python examples/second_encoder.py [SCAN] [--checkpoint FILE] [--device xpu]
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

import xsparse as xs
import xsparse.torch

# The part of a KITTI scan that SECOND looks at, as x, y, z in metres.
BOUNDS = (0.0, -40.0, -3.0), (70.4, 40.0, 1.1)


def build_encoder(spconv: Any = xsparse.torch, channels: int = 4) -> torch.nn.Module:
    """Build the encoder from `xsparse.torch`, or the same one from ``spconv.pytorch``."""

    def block(layer: Any) -> Any:
        norm = torch.nn.BatchNorm1d(layer.out_channels, eps=1e-3, momentum=0.01)
        return spconv.SparseSequential(layer, norm, torch.nn.ReLU())

    def same(inputs: int, outputs: int, key: str) -> Any:
        return block(spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=key))

    def down(inputs: int, outputs: int, size: Any, stride: Any, padding: Any) -> Any:
        return block(spconv.SparseConv3d(inputs, outputs, size, stride, padding, bias=False))

    def stage(inputs: int, outputs: int, padding: Any, key: str) -> Any:
        first = down(inputs, outputs, 3, 2, padding)
        return spconv.SparseSequential(first, *(same(outputs, outputs, key) for _ in range(2)))

    encoder: torch.nn.Module = spconv.SparseSequential(
        conv_input=same(channels, 16, "subm1"),
        conv1=spconv.SparseSequential(same(16, 16, "subm1")),
        conv2=stage(16, 32, 1, "subm2"),
        conv3=stage(32, 64, 1, "subm3"),
        conv4=stage(64, 64, (0, 1, 1), "subm4"),
        conv_out=down(64, 128, (3, 1, 1), (2, 1, 1), 0),
    )
    return encoder


def main(
    scan: Annotated[
        Path | None, typer.Argument(exists=True, help="A point cloud. Default: a generated street.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(exists=True, help="A state dict saved from spconv 2 or from here."),
    ] = None,
    device: Annotated[str, typer.Option(help="Where the kernels run.")] = "cpu",
) -> None:
    """Encode a scan. Without a checkpoint the weights are random."""
    points, extras = xs.nn.street_scene()[:2] if scan is None else xs.io.read_points(scan)
    has_reflectance = extras is not None and extras.shape[1] > 0
    reflectance = extras[:, 0] if has_reflectance else np.zeros(len(points))
    features = np.column_stack([points, reflectance]).astype(np.float32)
    with xs.default_device(device):
        grid = xs.nn.voxelize(
            features[:, :3], features, voxel_size=(0.05, 0.05, 0.1), bounds=BOUNDS
        )

    encoder = build_encoder().eval()
    if checkpoint is not None:
        encoder.load_state_dict(torch.load(checkpoint, weights_only=True))
    start = time.perf_counter()
    with torch.no_grad():
        encoded = encoder(xsparse.torch.SparseConvTensor.from_coo(grid))
    seconds = time.perf_counter() - start
    view = encoded.dense().flatten(1, 2)
    print(f"{len(points):,} points, {grid.nnz:,} voxels, {len(encoded.features):,} encoded sites")
    print(f"bird's-eye view {tuple(view.shape)}; {seconds:.2f} s, with the loading of kernels")


if __name__ == "__main__":
    typer.run(main)
