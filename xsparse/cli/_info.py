"""``xsparse info``."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.filesize import decimal

import xsparse as xs

from ..io.internal import Cloud, read_either
from ._figure import new_figure
from ._file_options import ColumnsOption, NameOption
from ._output import JsonFlag, print_json
from ._pattern_picture import draw_cloud, draw_pattern


def info(
    file: Annotated[Path, typer.Argument(help="An array or a point cloud.")],
    plot: Annotated[Path | None, typer.Option(help="Save a picture of the pattern here.")] = None,
    columns: ColumnsOption = None,
    name: NameOption = None,
    json: JsonFlag = False,
) -> None:
    """Show a file's shape, dtype, format, entries and memory."""
    figure = None if plot is None else new_figure(plot, (7, 6))
    file_format, x = read_either(file, columns, name)
    facts = _describe_cloud(x) if isinstance(x, Cloud) else describe(x)
    report = {"file": str(file), "file_format": file_format, **facts}
    if figure is not None and plot is not None:
        if isinstance(x, Cloud):
            draw_cloud(figure, x.points, file.name)
        else:
            draw_pattern(figure, x, file.name)
        figure.savefig(plot, bbox_inches="tight")
        report["plot"] = str(plot)
    if json:
        print_json(report)
        return
    for key, value in report.items():
        if value is not None:
            print(f"{key.removesuffix('_bytes').replace('_', ' '):<14}{_for_people(key, value)}")


def describe(x: xs.Array) -> dict[str, Any]:
    """Return what is worth knowing of an array, in types that JSON has."""
    size = math.prod(x.shape)
    report: dict[str, Any] = {"shape": x.shape, "dtype": str(x.dtype), "format": x.format}
    if not isinstance(x, xs.SparseArray):
        return {**report, "entries": size, "memory_bytes": size * x.dtype.itemsize}
    if isinstance(x, xs.CooArray):
        report["sparse_dim"] = x.sparse_dim
    fill = x.fill_value.item()
    parts = (x.values, *x._pattern.segments())
    return {
        **report,
        "entries": x.nnz,
        "density": x.values.size / size if size else None,
        "fill_value": fill if not isinstance(fill, complex) and math.isfinite(fill) else str(fill),
        "memory_bytes": sum(part.size * part.dtype.itemsize for part in parts),
        "dense_memory_bytes": size * x.dtype.itemsize,
    }


def _describe_cloud(cloud: Cloud) -> dict[str, Any]:
    points, features, names = cloud
    finite = points[np.isfinite(points).all(axis=1)]
    return {
        "points": len(points),
        "not_finite": len(points) - len(finite),
        "dtype": str(points.dtype),
        "features": list(names or (f"column {n + 4}" for n in range(features.shape[1]))),
        "lower": finite.min(axis=0).tolist() if len(finite) else None,
        "upper": finite.max(axis=0).tolist() if len(finite) else None,
        "memory_bytes": points.nbytes + features.nbytes,
    }


def _for_people(key: str, value: Any) -> str:
    if key.endswith("_bytes"):
        return decimal(value) if value < 10**27 else f"10^{math.log10(value):.0f} bytes"
    if key == "shape":
        return " x ".join(f"{extent:,}" for extent in value) or "()"
    if key == "density":
        return f"{100 * value:.3g}%"
    if key in ("lower", "upper"):
        return ", ".join(f"{bound:.3f}" for bound in value)
    if key == "features":
        return ", ".join(value) or "none"
    return f"{value:,}" if type(value) is int else str(value)
