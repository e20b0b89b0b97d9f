"""The bird's-eye picture of a scan and its strongest responses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from array_api.extend import HostArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_scan(
    figure: Figure, points: HostArray, response: HostArray, threshold: float, title: str
) -> None:
    """Draw every point in grey by height, and the strongest over them in colour."""
    axes = figure.add_subplot(aspect="equal", title=title, xlabel="x", ylabel="y")
    x, y, z = points.T
    low, high = np.quantile(z, [0.02, 0.98])
    white = low - 0.6 * (high - low)
    axes.scatter(x, y, c=z, s=0.6, linewidths=0, cmap="Greys", vmin=white, vmax=high)
    strong = np.flatnonzero(response >= threshold)
    strong = strong[np.argsort(response[strong])]
    dots = axes.scatter(
        x[strong], y[strong], c=response[strong], s=1.5, linewidths=0, cmap="plasma"
    )
    figure.colorbar(dots, label="response of the strongest tenth of the sites", shrink=0.6)
    # A few far returns would shrink the rest to a dot.
    for along, set_limits in ((x, axes.set_xlim), (y, axes.set_ylim)):
        first, last = np.quantile(along, [0.002, 0.998])
        margin = 0.05 * (last - first) or 1.0
        set_limits(first - margin, last + margin)
