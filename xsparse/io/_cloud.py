"""A point cloud as the readers hand it over: coordinates, and the other columns by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._types import Floats, Stored

AXES = ("x", "y", "z")


class Cloud(NamedTuple):
    """Points ``(n, 3)``, features ``(n, k)``, and the features' names if the file has them."""

    points: Floats
    features: Floats
    names: tuple[str, ...] = ()


def from_table(table: Stored) -> Cloud:
    """Take the first three columns as x, y and z."""
    if table.ndim != 2 or table.shape[1] < 3 or table.dtype.kind not in "iuf":
        raise ValueError(
            f"it holds {table.dtype} of shape {table.shape}; expected real numbers, a row per "
            "point, that start with x, y and z"
        )
    dtype = _float_for([table])
    return Cloud(table[:, :3].astype(dtype, "C"), table[:, 3:].astype(dtype, "C"))


def from_fields(fields: Sequence[tuple[str, Stored]]) -> Cloud:
    """Find x, y and z by name, and keep the other columns in their order."""
    for name, column in fields:
        if column.ndim != 1 or column.dtype.kind not in "biuf":
            raise ValueError(f"the field {name!r} does not hold one real number per point")
    names = [name.lower() for name, _ in fields]
    if any(names.count(axis) != 1 for axis in AXES):
        listed = ", ".join(name for name, _ in fields) or "none"
        raise ValueError(f"its fields are {listed}; expected x, y and z, once each")
    points = [fields[names.index(axis)][1] for axis in AXES]
    others = [(name, column) for name, column in fields if name.lower() not in AXES]
    count = len(points[0])
    features = _side_by_side([column for _, column in others], count)
    return Cloud(_side_by_side(points, count), features, tuple(name for name, _ in others))


def _side_by_side(columns: list[Stored], count: int) -> Floats:
    table = np.empty((count, len(columns)), _float_for(columns))
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN.
        for place, column in enumerate(columns):
            table[:, place] = column
    return table


def _float_for(arrays: list[Stored]) -> type[np.floating]:
    """Return float32 if it holds every value of these dtypes exactly, else float64."""
    return np.float32 if all(np.can_cast(each.dtype, np.float32) for each in arrays) else np.float64
