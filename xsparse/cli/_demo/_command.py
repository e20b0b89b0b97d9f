"""The demo's options and its report."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console

import xsparse as xs
from array_api.extend import HostArray, resolve_device

from ...nn import street_scene
from .._devices import print_missing, survey
from .._figure import new_figure
from .._file_options import ColumnsOption
from .._output import JsonFlag, print_json, print_table
from ._agreement import TOLERANCE, Answer, differences
from ._picture import draw_scan
from ._pipeline import Run, Stage, run_pipeline


def demo(
    scan: Annotated[
        Path | None, typer.Argument(help="A point cloud. Default: a generated street scene.")
    ] = None,
    device: Annotated[
        list[str] | None, typer.Option(help="Run on this device; may be repeated. Default: all.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Save a bird's-eye picture here.")] = None,
    voxel_size: Annotated[float, typer.Option(help="A voxel's edge, in the scan's unit.")] = 0.05,
    columns: ColumnsOption = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the layers on this Dask cluster, or on 'local'."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Run a point cloud through a sparse convolution pipeline, and compare the devices."""
    figure = None if plot is None else new_figure(plot, size=(11, 8))
    points, features = _load(scan, columns)
    devices, missing = (list(map(resolve_device, device)), {}) if device else survey()
    source = "generated street scene" if scan is None else str(scan)
    if not json:
        print(f"{source}: {len(points):,} points, voxels of {voxel_size:g}")

    reports, answers = [], []
    with _pipeline_on(scheduler, devices) as pipeline:
        for each in dict.fromkeys(devices):
            job = functools.partial(pipeline, points, features, voxel_size, each)
            report, answer = _run_on(each, job, spinner=scheduler is None, show=not json)
            reports.append(report)
            answers.append(answer)
    compared = "devices"
    if scheduler is not None:
        answers.insert(0, _answer(run_pipeline(points, features, voxel_size, devices[0])))
        compared = "cluster and one process"

    gaps = [gap for other in answers[1:] for gap in differences(answers[0], other).items()]
    worst, gap = max(gaps, key=lambda named: named[1], default=("", 0.0))
    if json:
        agreement = {"agree": gap <= TOLERANCE, "difference": gap if math.isfinite(gap) else None}
        scan_report = {"source": source, "points": len(points), "voxel_size": voxel_size}
        verdict = agreement if gaps else dict.fromkeys(agreement)
        runs = {"scheduler": scheduler, "runs": reports, "missing": missing}
        print_json({**scan_report, **runs, **verdict})
    else:
        print_missing(missing)
    if gap > TOLERANCE:
        raise RuntimeError(
            f"the {compared} disagree: {worst} differs by {gap:.1e} of its largest value"
        )
    if gaps and not json:
        print(
            f"\nThe {compared} agree: the same sites, and values within {gap:.1e} of the largest."
        )
    if figure is not None and plot is not None:
        response = answers[0].results["point response"]
        draw_scan(figure, points, response, answers[0].threshold, Path(source).name)
        figure.savefig(plot, bbox_inches="tight")
        if not json:
            print(f"Saved {plot}")


def _load(scan: Path | None, columns: int | None) -> tuple[HostArray, HostArray]:
    """Return float32 points, and features of at most 1: a constant, then the scan's own."""
    points, extra = street_scene()[:2] if scan is None else xs.io.read_points(scan, columns=columns)
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        raise ValueError(f"{scan}: the scan has no finite points")
    if dropped := np.count_nonzero(~finite):
        warnings.warn(f"dropped {dropped:,} points that are not finite", stacklevel=1)
    points, extra = points[finite], np.nan_to_num(extra[finite], posinf=0, neginf=0)
    if points.dtype != np.float32:
        # Surveyed coordinates are millions of metres, where float32 cannot tell voxels apart.
        is_far = np.abs(points).min(axis=0) > 1000
        points = points - np.floor(points.min(axis=0) / 1000) * 1000 * is_far
    scale = np.abs(extra).max(axis=0)
    features = np.c_[np.ones(len(points)), extra / np.where(scale > 0, scale, 1)]
    return points.astype(np.float32), features.astype(np.float32)


@contextmanager
def _pipeline_on(scheduler: str | None, devices: list[xs.Device]) -> Iterator[Callable[..., Run]]:
    if scheduler is None:
        yield run_pipeline
        return
    importlib.import_module("xsparse.dask")  # It says how to install Dask, if that is missing.
    from ._cluster import connected

    with connected(scheduler) as runner:
        for device in devices:
            runner.check(device)
        yield functools.partial(run_pipeline, on=runner)


def _run_on(
    device: xs.Device, job: Callable[[], Run], spinner: bool, show: bool
) -> tuple[dict[str, object], Answer]:
    """Run twice: the first run loads or compiles the kernels, and the second is timed."""
    start = time.perf_counter()
    loading = Console(stderr=True).status(f"Loading the kernels for {device}")
    with loading if spinner else nullcontext():
        job()
    first_run = time.perf_counter() - start
    run = job()
    report = {
        "device": str(device),
        "name": device.name,
        "first_run_seconds": first_run,
        "seconds": sum(stage.seconds for stage in run.stages),
        "stages": [dataclasses.asdict(stage) for stage in run.stages],
    }
    if show:
        _print_run(device, run, first_run)
    return report, _answer(run)


def _answer(run: Run) -> Answer:
    return Answer({name: xs.to_numpy(x) for name, x in run.results.items()}, run.threshold)


def _print_run(device: xs.Device, run: Run, first_run: float) -> None:
    print(f"\n{device}: {device.name}")
    rows = [(s.name, f"{s.seconds * 1e3:.1f}", _engines(s), s.result) for s in run.stages]
    total = sum(stage.seconds for stage in run.stages)
    rows.append(("total", f"{total * 1e3:.1f}", "", f"first run {first_run:.1f} s"))
    print_table(("stage", ">ms", "ran on", "result"), rows)


def _engines(stage: Stage) -> str:
    return " + ".join(dict.fromkeys(step.partition(":")[0] for step in stage.implementations))
