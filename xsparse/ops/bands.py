"""A matrix kept as a few whole diagonals, whose product with a vector reads no column numbers.

Values are float32, float64, complex64 or complex128.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation

from .ordering import search_sorted
from .segments import segment_numbers


@operation
def to_bands(rows: Segments[Array], values: Array, width: int, most: int) -> tuple[Array, Array]:
    """Lay compressed rows out by diagonals, if they have few.

    Parameters
    ----------
    rows
        At least one run. Keys are below `width`, and increase within a run.
    values
        1-D, one per key.
    width
        The number of columns.
    most
        How many diagonals may have entries. If more do, none is returned.

    Returns
    -------
    offsets : Array
        ``(k,)`` int64 and increasing: how far above the main diagonal each lies.
    bands : Array
        ``(k, runs)``, with each row's entry on each diagonal, or zero.
    """
    row = segment_numbers(rows.offsets)
    above = rows.keys - row
    offsets = xp.unique_values(above)
    offsets = offsets if offsets.size <= most else offsets[:0]
    bands = xp.zeros((offsets.size, rows.offsets.size - 1), dtype=values.dtype, device=row.device)
    if offsets.size:
        bands[search_sorted(offsets, above), row] = values
    return offsets, bands


@operation
def bands_times_vector(bands: Array, offsets: Array, vector: Array) -> Array:
    """Multiply a matrix of diagonals by a vector.

    Parameters
    ----------
    bands, offsets
        As `to_bands` gives them. What lies outside the matrix is not read.
    vector
        ``(width,)``, of the dtype of `bands`.

    Returns
    -------
    Array
        ``(runs,)``.
    """
    out = xp.zeros(bands.shape[1], dtype=bands.dtype, device=bands.device)
    for band, offset in zip(bands, xp.to_numpy(offsets).tolist(), strict=True):
        start, stop = max(-offset, 0), min(out.size, vector.size - offset)
        out[start:stop] += band[start:stop] * vector[start + offset : stop + offset]
    return out
