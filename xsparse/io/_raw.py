"""Raw little-endian float32 points, as KITTI, nuScenes and ScanNet store them."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WIDTHS = range(3, 17)
_SAMPLE = 1 << 15


def read_table(path: Path, columns: int | None) -> NDArray[Any]:
    """Return the file's rows, having checked that its values fall into that many columns."""
    width = columns or (5 if path.name.lower().endswith(".pcd.bin") else 4)
    size = path.stat().st_size
    if size % (4 * width):
        raise ValueError(
            f"its {size:,} bytes are not whole points of {width} float32 columns: "
            "it is truncated, or needs another value of columns"
        )
    values = np.fromfile(path, "<f4")
    likely = _likelier_width(values, width)
    if likely:
        doubt = f"its values repeat in a pattern of {likely} columns, not {width}"
        if columns is None:
            raise ValueError(f"{doubt}: set columns to {likely}, or to {width} to insist")
        warnings.warn(f"{path}: {doubt}", stacklevel=3)
    return values.reshape(-1, width)


def _likelier_width(values: NDArray[Any], width: int) -> int | None:
    """Return a width that explains the values much better than `width`, if there is one."""
    sample = values[:_SAMPLE]
    ranks = np.searchsorted(np.sort(sample), sample).astype(np.float64)
    if len(sample) < 600 or not ranks.any():
        return None
    ranks = (ranks - ranks.mean()) / ranks.std()

    def explained(count: int) -> float:
        return float(ranks[: len(ranks) // count * count].reshape(-1, count).mean(0).var())

    scores = {count: explained(count) for count in _WIDTHS if len(values) % count == 0}
    best = max(scores.values(), default=0.0)
    if best < explained(width) + 0.1:
        return None
    return next(count for count, score in scores.items() if score > best - 0.02)
