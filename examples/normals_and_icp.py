"""Estimate normals, and align two LiDAR scans by iterative closest points (Besl and McKay, 1992).

python examples/normals_and_icp.py [SOURCE TARGET] [--device xpu]
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import xsparse as xs

NEIGHBOURS, SAMPLES, STEPS = 20, 4096, 40
MAX_GAP = 1.0  # In metres. A point with no partner so near was seen by one scan only.
TURN, SHIFT = Rotation.from_euler("zx", [2, 0.5], degrees=True), np.array([0.4, -0.2, 0.05])


def two_scans(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Take different points of one street for each, and move the first by a known motion."""
    street = np.random.default_rng(0).permutation(xs.nn.street_scene(steps=4000).points)
    source, target = street[0::2][:count], street[1::2][:count]
    return TURN.inv().apply(source - SHIFT).astype(np.float32), target


def normals(points: xs.Array) -> xs.Array:
    """Return the direction in which each point's neighbours spread least."""
    _, indices = xs.spatial.knn(points, k=NEIGHBOURS)
    spokes = points[indices] - points[:, None, :]
    spokes -= xs.mean(spokes, axis=1, keepdims=True)
    spread = xs.sum(spokes[:, :, :, None] * spokes[:, :, None, :], axis=1)
    # Those of the adjugate are the eigenvectors in reverse order, so its powers tend to the normal.
    matrix = xs.linalg.cross(spread[:, [1, 2, 0], :], spread[:, [2, 0, 1], :])
    for _ in range(10):
        matrix /= xs.max(abs(matrix), axis=(1, 2), keepdims=True) + 1e-30
        matrix = xs.sum(matrix[:, :, :, None] * matrix[:, None, :, :], axis=2)
    longest = xs.argmax(xs.linalg.diagonal(matrix), axis=1)
    found = matrix[xs.arange(points.shape[0], device=points.device), longest]
    return found / (xs.linalg.vector_norm(found, axis=1, keepdims=True) + 1e-30)


def align(source: xs.Array, target: xs.Array) -> tuple[xs.Array, xs.Array]:
    """Return the rotation and shift that minimise the Euclidean distances to the target."""
    moved = source
    for _ in range(STEPS):
        gaps, partners = xs.spatial.knn(target, moved, k=1)
        is_seen = gaps[:, 0] < MAX_GAP
        own, other = source[is_seen], target[partners[:, 0][is_seen]]
        own_centre, other_centre = xs.mean(own, axis=0), xs.mean(other, axis=0)
        left, _, right = xs.linalg.svd((other - other_centre).T @ (own - own_centre))
        left[:, 2] *= xs.linalg.det(left @ right)  # A mirror image is no motion.
        rotation = left @ right
        shift = other_centre - rotation @ own_centre
        moved = source @ rotation.T + shift
    return rotation, shift


def with_scipy(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, Rotation, np.ndarray]:
    """Find the target's normals and the motion with SciPy and NumPy alone, in float64."""
    source, target, tree = source.astype(float), target.astype(float), cKDTree(target)
    around = target[tree.query(target, NEIGHBOURS)[1]]
    around -= around.mean(axis=1, keepdims=True)
    turn, shift = Rotation.identity(), np.zeros(3)
    for _ in range(STEPS):
        gaps, partners = tree.query(turn.apply(source) + shift)
        own, other = source[gaps < MAX_GAP], target[partners[gaps < MAX_GAP]]
        turn, _ = Rotation.align_vectors(other - other.mean(axis=0), own - own.mean(axis=0))
        shift = other.mean(axis=0) - turn.apply(own.mean(axis=0))
    return np.linalg.eigh(around.mT @ around).eigenvectors[:, :, 0], turn, shift


def main(
    scans: Annotated[
        list[Path] | None, typer.Argument(help="Two overlapping scans. Default: generated ones.")
    ] = None,
    points: Annotated[int, typer.Option(min=1000, help="In a generated scan.")] = 120_000,
    device: Annotated[str, typer.Option(help="Where the arrays live.")] = "cpu",
) -> dict[str, float]:
    """Align an even sample of the first scan with the second, and compare with SciPy."""
    if scans and len(scans) != 2:
        raise typer.BadParameter(f"give two scans or none, not {len(scans)}")
    clouds = [xs.io.read_points(path)[0] for path in scans] if scans else two_scans(points)
    source, target = (xs.asarray(cloud, dtype=xs.float32, device=device) for cloud in clouds)
    sample = source[xs.spatial.farthest_points(source, min(SAMPLES, source.shape[0]))]
    found, rotation, shift = map(xs.to_numpy, (normals(target), *align(sample, target)))

    expected, their_turn, their_shift = with_scipy(xs.to_numpy(sample), xs.to_numpy(target))
    turn = Rotation.from_matrix(rotation)
    report = {
        "points": target.shape[0],
        "share of normals within 1° of SciPy's": np.mean(abs(np.vecdot(found, expected)) > 0.99985),
        "degrees turned": np.degrees(turn.magnitude()),
        "metres moved": np.linalg.norm(shift),
        "degrees from SciPy's": np.degrees((turn * their_turn.inv()).magnitude()),
        "metres from SciPy's": np.linalg.norm(shift - their_shift),
    }
    if not scans:
        report["degrees from the truth"] = np.degrees((turn * TURN.inv()).magnitude())
        report["metres from the truth"] = np.linalg.norm(shift - SHIFT)
    for name, figure in report.items():
        print(f"{name:40}{figure:,.6g}")
    return report


if __name__ == "__main__":
    typer.run(main)
