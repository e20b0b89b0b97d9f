"""Reading a point cloud, whatever its format."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _raw


def read_points(
    path: str | os.PathLike[str], *, columns: int | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a scan's points, of shape ``(n, 3)``, and their features, of shape ``(n, k)``."""
    path = Path(path)
    try:
        is_npy = path.suffix.lower() == ".npy"
        table = np.load(path, allow_pickle=False) if is_npy else _raw.read_table(path, columns)
        if table.ndim != 2 or table.shape[1] < 3:
            raise ValueError(f"expected rows of x, y, z and any features, not shape {table.shape}")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return np.ascontiguousarray(table[:, :3]), np.ascontiguousarray(table[:, 3:])
