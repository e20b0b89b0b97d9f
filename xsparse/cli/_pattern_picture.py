"""Pictures of where a file's entries or points lie, at a cost that follows their number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import xsparse as xs
from array_api.extend import HostArray, Shape

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Box: TypeAlias = Sequence[tuple[float, float]] | None
_MAX_CELLS = 400


def draw_pattern(figure: Figure, x: xs.Array, title: str) -> None:
    """Count the stored or non-zero entries along the two longest sparse axes."""
    entries = xs.to_coo(x)
    indices = xs.to_numpy(entries.indices)
    longest = sorted(sorted(range(entries.sparse_dim), key=lambda axis: -x.shape[axis])[:2])
    missing = 2 - len(longest)
    rows, columns = [np.zeros(entries.nnz)] * missing + [indices[axis] for axis in longest]
    height, width = [1] * missing + [max(x.shape[axis], 1) for axis in longest]
    cells = (min(height, _MAX_CELLS), min(width, _MAX_CELLS))
    bounds = ((-0.5, height - 0.5), (-0.5, width - 0.5))
    axes = _draw_counts(figure, rows, columns, cells, bounds, "entries")
    axes.invert_yaxis()
    axes.set_box_aspect(min(max(height / width, 0.25), 4))
    axes.locator_params(integer=True, nbins=6, min_n_ticks=1)
    labels = [""] * missing + [f"axis {axis}" for axis in longest]
    axes.set(ylabel=labels[0], xlabel=labels[1])
    axes.set_title(f"{title}: {entries.nnz:,} entries", parse_math=False)


def draw_cloud(figure: Figure, points: HostArray, title: str) -> None:
    """Count the points as seen from above."""
    x, y = points[np.isfinite(points).all(axis=1), :2].T.astype(np.float64)
    axes = _draw_counts(figure, y, x, (_MAX_CELLS, _MAX_CELLS), None, "points")
    axes.set(xlabel="x", ylabel="y", aspect="equal")
    axes.set_title(f"{title}: {len(x):,} points", parse_math=False)


def _draw_counts(
    figure: Figure, y: HostArray, x: HostArray, cells: Shape, bounds: _Box, unit: str
) -> Axes:
    from matplotlib.colors import LogNorm
    from matplotlib.ticker import LogFormatter

    counts, rows, columns = np.histogram2d(y, x, cells, bounds)
    axes = figure.subplots()
    image = axes.imshow(
        np.where(counts > 0, counts, np.nan),
        norm=LogNorm(1, max(counts.max(), 2)),
        extent=(columns[0], columns[-1], rows[0], rows[-1]),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    if counts.max() > 1:
        bar = figure.colorbar(image, label=f"{unit} per cell", format="%g")
        bar.ax.yaxis.set_minor_formatter(LogFormatter())
    return axes
