"""The results as Markdown tables and as a chart."""

from __future__ import annotations

import itertools
import math
from pathlib import Path

from .costs import Cost
from .measure import Row

ROW_HEADER = (
    "| Workload | Device | ms | Fastest peer, ms | Ratio | Target | Of limit | Peak / data, MB |\n"
    "|---|---|--:|---|--:|--:|--:|--:|"
)
COST_HEADER = "| Cost | Measured | Ceiling |\n|---|--:|--:|"


def row_line(row: Row) -> str:
    """Format a row. A target that it misses is marked."""
    peer = ratio = target = "-"
    if row.fastest_peer and row.ratio:
        peer = f"{row.fastest_peer} {_digits(row.peers[row.fastest_peer].seconds * 1e3)}"
        ratio = f"{row.ratio:.2f}"
        if row.target:
            target = f"{row.target:g}" + " missed" * (row.ratio < row.target)
    peak = "-" if row.peak_bytes is None else f"{row.peak_bytes / 1e6:.0f}"
    time = f"{_digits(row.timing.seconds * 1e3)} ±{row.timing.spread / 2:.0%}"
    memory = f"{peak} / {row.data_bytes / 1e6:.0f}"
    cells = row.workload, row.device, time, peer, ratio, target, f"{row.share_of_limit:.0%}", memory
    return f"| {' | '.join(cells)} |"


def cost_line(cost: Cost, measured: float) -> str:
    """Format a cost. A ceiling that it passes is marked."""
    ceiling = f"{cost.ceiling:g}" + " missed" * (measured > cost.ceiling)
    return f"| {cost.name} | {_digits(measured)} {cost.unit} | {ceiling} |"


def summary(rows: list[Row]) -> str:
    """Format the manual's table: a line for each workload, with a time and a ratio per device."""
    devices = list(dict.fromkeys(row.device for row in rows))
    titles = " | ".join(f"`{device}`, ms | Ratio" for device in devices)
    lines = [f"| Workload | Fastest peer | {titles} |", "|---|---|" + "--:|--:|" * len(devices)]
    for name, group in itertools.groupby(rows, key=lambda row: row.workload):
        own = list(group)
        peers = "; ".join(dict.fromkeys(row.fastest_peer or "-" for row in own))
        cells = (f"{_digits(r.timing.seconds * 1e3)} | {r.ratio or math.nan:.2f}" for r in own)
        lines.append(f"| {name} | {peers} | {' | '.join(cells)} |")
    return "\n".join(lines)


def draw_chart(rows: list[Row], title: str, path: Path) -> None:
    """Draw each ratio as a bar from parity, a panel per device."""
    from matplotlib.figure import Figure

    rated = [row for row in rows if row.ratio]
    names = list(dict.fromkeys(row.workload for row in rated))
    devices = list(dict.fromkeys(row.device for row in rated))
    figure = Figure(figsize=(5 + 3.5 * len(devices), 1.3 + 0.21 * len(names)), layout="constrained")
    figure.suptitle(title, fontsize=10)
    panels = figure.subplots(1, len(devices), sharey=True, squeeze=False)[0]
    for device, axes in zip(devices, panels, strict=True):
        for row in (row for row in rated if row.device == device):
            place, ratio = names.index(row.workload), row.ratio or 1
            colour = "#2a78b5" if ratio >= 1 else "#e09a3e"
            axes.barh(place, ratio - 1, left=1, color=colour, height=0.7)
        ticks = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32]
        axes.set(xscale="log", title=device, xlabel="times as fast as the fastest peer")
        axes.set_xticks(ticks, map(str, ticks))
        axes.minorticks_off()
        axes.axvline(1, color="black", linewidth=0.8)
    panels[0].set_yticks(range(len(names)), names, fontsize=8)
    panels[0].set_ylim(len(names), -1)
    figure.savefig(path, dpi=90)


def _digits(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
