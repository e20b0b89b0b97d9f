"""Raw little-endian float32 points, as KITTI, nuScenes and ScanNet store them.

Such a file has no header, so its values are the only evidence that it is being read rightly.
"""

from __future__ import annotations

import re

import numpy as np

from ._cloud import Cloud, from_table
from ._source import Source, read_up_to
from ._types import Floats

_WIDTHS = range(3, 17)
_SAMPLE = 1 << 15
_TOO_FEW_TO_JUDGE = 600


def read_cloud(source: Source, columns: int | None) -> Cloud:
    """Read the points. A doubt is an error, or a warning if the caller gave `columns`."""
    width = columns or (5 if ".pcd.bin" in source.path.name.lower() else 4)
    if re.fullmatch(rb"[\t\r\n -~]{16,}", head := source.head[:1024]) and b"\n" in head:
        raise ValueError("it is named .bin, but its content is text; rename it to end in .txt")
    data = read_up_to(source.stream, source.capacity + 1)
    values = np.frombuffer(data, "<f4", len(data) // 4)
    likely = _likelier_width(values, width)
    if len(data) % (4 * width):
        # No number of columns would help if the last float is cut.
        advice = "" if len(data) % 4 else f", or needs columns set to {likely or 'another number'}"
        raise ValueError(
            f"its {len(data):,} bytes are not whole points of {width} float32 columns: it is "
            f"truncated{advice}"
        )
    table = values.reshape(-1, width)
    if _has_absurd_coordinates(table):
        doubt = "its coordinates are absurd as little-endian float32: convert it from its own type"
    elif likely:
        doubt = f"its values fall into {likely} columns, not {width}: set columns to {likely}"
    else:
        return from_table(table)
    if columns is None:
        raise ValueError(f"{doubt}, or set columns to {width} to insist")
    source.warnings.append(doubt)
    return from_table(table)


def _has_absurd_coordinates(table: Floats) -> bool:
    """Tell whether the exponents look like the random low bits of some other type."""
    sample = np.abs(table[:_SAMPLE, :3])
    # Some sensors mark a missing return with the greatest float.
    return bool(np.count_nonzero((sample > 1e15) & (sample < 1e38)) > 0.03 * sample.size)


def _likelier_width(values: Floats, width: int) -> int | None:
    """Return a width at which a value resembles the one below it much more than at `width`."""
    sample = values[:_SAMPLE]
    # Ranks, so that no one column's scale or outliers decide.
    ranks = np.searchsorted(np.sort(sample), sample).astype(np.float64)
    if len(sample) < max(_TOO_FEW_TO_JUDGE, 2 * width) or not ranks.any():
        return None
    ranks = (ranks - ranks.mean()) / ranks.std()

    def resemblance(count: int) -> float:
        return float((ranks[:-count] * ranks[count:]).mean())

    def contrast(count: int) -> float:
        return float(ranks[: len(ranks) // count * count].reshape(-1, count).mean(0).var())

    margin = 0.1 + 6 / len(ranks) ** 0.5
    scores = {
        count: resemblance(count)
        for count in _WIDTHS
        # Interleaved beams resemble each other at a multiple of the true width, so a multiple
        # must also have columns that differ more.
        if len(values) % count == 0 and (count % width or contrast(count) > contrast(width) + 0.1)
    }
    best = max(scores.values(), default=-1.0)
    if best < resemblance(width) + margin:
        return None
    return next(count for count, score in scores.items() if score > best - margin / 2)
