"""The benchmark's command line."""

from __future__ import annotations

import dataclasses
import json
import re
import warnings
from pathlib import Path
from typing import Annotated

import typer

import xsparse as xs
from array_api.extend import resolve_device

from . import (
    array_programs,
    convolution,
    files,
    graphs,
    machine,
    matrices,
    minkunet,
    networks,
    programs,
    report,
    selection,
    solvers,
    spatial,
)
from .costs import costs
from .data import Data
from .measure import Row, measure

_GROUPS = (
    selection,
    matrices,
    solvers,
    convolution,
    networks,
    minkunet,
    spatial,
    graphs,
    programs,
    array_programs,
    files,
)


def main(
    pattern: Annotated[
        str, typer.Option("--filter", "-k", help="Run the rows that this regular expression finds.")
    ] = "",
    device: Annotated[
        list[str] | None, typer.Option(help="Run on this device; may be repeated. Default: all.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder of real scans and matrices."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Turns that each contender gets.")] = 5,
    json_path: Annotated[
        Path | None, typer.Option("--json", help="Write the results here.")
    ] = None,
    chart: Annotated[Path | None, typer.Option(help="Draw the ratios here.")] = None,
) -> None:
    """Time xsparse beside every installed peer, and print the ratios as Markdown."""
    warnings.simplefilter("ignore")  # The peers announce that their sparse support is in beta.
    devices = list(map(resolve_device, device)) if device else list(xs.devices())
    every = (row for group in _GROUPS for row in group.workloads(Data(data)))
    workloads = [row for row in every if re.search(pattern, row.name)]
    every_cost = *costs(devices), *spatial.costs(Data(data), devices)
    ceilings = [cost for cost in every_cost if re.search(pattern, cost.name)]
    if not workloads and not ceilings:
        raise typer.BadParameter(f"no row matches {pattern!r}")

    hardware = f"{machine.describe()}, {machine.threads()} threads"
    limits = {each: machine.measure_limits(each) for each in devices}
    print(hardware)
    for each, (bandwidth, flops) in limits.items():
        print(f"{each}: {each.name}; limits {bandwidth / 1e9:.1f} GB/s, {flops / 1e9:.0f} GFLOP/s")

    rows: list[Row] = []
    skipped: dict[str, str] = {}
    if workloads:
        print(f"\n{report.ROW_HEADER}")
    for workload in workloads:
        for row in measure(workload, limits, rounds, skipped):
            rows.append(row)
            print(report.row_line(row), flush=True)
    if rows:
        print(f"\n{report.summary(rows)}")
    measured = {}
    if ceilings:
        print(f"\n{report.COST_HEADER}")
    for cost in ceilings:
        measured[cost.name] = cost.measure()
        print(report.cost_line(cost, measured[cost.name]), flush=True)
    for library, reason in skipped.items():
        print(f"\nSkipped {library}: {reason}")

    if json_path:
        results = {
            "version": xs.__version__,
            "hardware": hardware,
            "devices": {str(d): {"name": d.name, **each._asdict()} for d, each in limits.items()},
            "rows": [dataclasses.asdict(row) for row in rows],
            "costs": measured,
            "skipped": skipped,
        }
        json_path.write_text(json.dumps(results, indent=1))
    if chart and any(row.ratio for row in rows):
        report.draw_chart(rows, hardware, chart)


if __name__ == "__main__":
    typer.run(main)
