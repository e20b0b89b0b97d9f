"""Train a small sparse U-Net to tell ground from objects, and try it on a street it has not seen.

The network is told only which voxels are occupied, so it has to learn from their shape.

    python examples/ground_unet.py [--steps 60] [--plot ground.png] [--device xpu]
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import typer
from matplotlib.figure import Figure
from rich.progress import Progress

import xsparse as xs
import xsparse.torch as spconv

_TRAINING_STREETS, _UNSEEN_STREET = range(4), 100


def _block(layer: spconv.SparseConvolution) -> spconv.SparseSequential:
    return spconv.SparseSequential(layer, torch.nn.BatchNorm1d(layer.out_channels), torch.nn.ReLU())


class Level(spconv.SparseModule):
    """Go down to half the resolution and back, and join that with what came in."""

    def __init__(self, channels: int, *deeper: int) -> None:
        super().__init__()
        inner, key = deeper[0], f"down{len(deeper)}"
        self.detour = spconv.SparseSequential(
            _block(spconv.SparseConv3d(channels, inner, 2, 2, bias=False, indice_key=key)),
            _block(spconv.SubMConv3d(inner, inner, 3, bias=False)),
            *([Level(*deeper)] if len(deeper) > 1 else []),
            _block(spconv.SparseInverseConv3d(inner, channels, 2, key, bias=False)),
        )
        self.join = spconv.JoinTable()
        self.mix = _block(spconv.SubMConv3d(2 * channels, channels, 3, bias=False))

    def forward(self, x: spconv.SparseConvTensor) -> Any:
        """Return new features on the sites of `x`."""
        return self.mix(self.join([x, self.detour(x)]))


def build_unet() -> torch.nn.Module:
    """Return a network that gives each site a score, positive for ground."""
    stem = _block(spconv.SubMConv3d(1, 16, 3, bias=False))
    return spconv.SparseSequential(stem, Level(16, 32, 32), spconv.SubMConv3d(16, 1, 1))


class Street(NamedTuple):
    """A labelled scan, with its voxels, each voxel's share of ground and each point's voxel."""

    points: Any
    is_ground: Any
    voxels: spconv.SparseConvTensor
    shares: torch.Tensor
    sites: xs.Array


def scan_street(seed: int, headings: int) -> Street:
    """Generate a street and voxelise it."""
    points, _, is_ground = xs.nn.street_scene(seed, headings)
    labels = is_ground.astype(np.float32)
    grid, sites = xs.nn.voxelize(points, labels, voxel_size=0.2, return_inverse=True)
    labelled = spconv.SparseConvTensor.from_coo(grid)
    occupied = labelled.replace_feature(torch.ones_like(labelled.features))
    return Street(points, is_ground, occupied, labelled.features, sites)


def train(model: torch.nn.Module, streets: list[Street], steps: int) -> list[float]:
    """Fit the model, a street at a time, and return each step's loss."""
    optimizer, losses = torch.optim.Adam(model.train().parameters(), lr=0.01), []
    with Progress() as progress:
        bar = progress.add_task("training", total=steps)
        for step in range(steps):
            street = streets[step % len(streets)]
            scores = model(street.voxels).features
            loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, street.shares)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            losses.append(loss.item())
            progress.update(bar, advance=1, description=f"training, loss {losses[-1]:.3f}")
    return losses


def predict(model: torch.nn.Module, street: Street) -> Any:
    """Tell, for each point, whether the model takes it for ground."""
    with torch.no_grad():
        scores = model.eval()(street.voxels).to_coo()
    return xs.to_numpy(xs.nn.devoxelize(scores, street.sites))[:, 0] > 0


def draw(street: Street, found: Any, losses: list[float], path: Path) -> None:
    """Save the labelled street from above, beside the loss."""
    figure = Figure(figsize=(11, 4), dpi=130, layout="constrained")
    above, curve = figure.subplots(1, 2, width_ratios=(3, 1))
    right = found == street.is_ground
    for name, colour, chosen in (
        ("ground", "#c9b899", right & found),
        ("object", "#1f6fb2", right & ~found),
        ("wrong", "#d62728", ~right),
    ):
        above.scatter(*street.points[chosen, :2].T, s=1, c=colour, linewidths=0, label=name)
    above.set(xlim=(-40, 40), ylim=(-17, 17), aspect="equal", xlabel="x (m)", ylabel="y (m)")
    above.set_title(f"An unseen street: {right.mean():.1%} of points right")
    above.legend(markerscale=6, loc="upper right")
    curve.plot(losses)
    curve.set(title="Training loss", xlabel="step", yscale="log")
    figure.savefig(path)


def main(
    steps: Annotated[int, typer.Option(min=1, help="Steps of training.")] = 60,
    headings: Annotated[int, typer.Option(min=10, help="Firings in a turn of the LiDAR.")] = 1900,
    plot: Annotated[Path, typer.Option(help="Where to save the picture.")] = Path("ground.png"),
    device: Annotated[str, typer.Option(help="Where the kernels run.")] = "cpu",
) -> None:
    """Train, test and draw."""
    torch.manual_seed(0)
    with xs.default_device(device):
        *seen, unseen = (scan_street(n, headings) for n in (*_TRAINING_STREETS, _UNSEEN_STREET))
    model = build_unet()
    losses = train(model, seen, steps)
    found, ground = predict(model, unseen), unseen.is_ground.mean()
    draw(unseen, found, losses, plot)
    print(f"loss: {losses[0]:.3f} at first, {losses[-1]:.3f} at last")
    print(
        f"unseen street: {np.mean(found == unseen.is_ground):.1%} of points right, against "
        f"{max(ground, 1 - ground):.1%} for the majority class; see {plot}"
    )


if __name__ == "__main__":
    typer.run(main)
