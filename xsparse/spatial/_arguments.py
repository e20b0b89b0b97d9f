"""Checks of points, batches and numbers, made before any kernel reads them."""

from __future__ import annotations

import math
import numbers

import numpy as np
from numpy.typing import NDArray

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, as_array, infer_device, integers, resolve_device

from ..ops.batches import Offsets
from ..ops.selection import positions

MAX_ROWS = 2**31 - 1


def float_arrays(**named: ArrayLike) -> list[Array]:
    """Return dense arrays on one device, in the float32 or float64 that holds them all."""
    device = infer_device(named.values())
    arrays = [as_array(each, device) for each in named.values()]
    for name, array in zip(named, arrays, strict=True):
        if array.format != "dense":
            raise TypeError(f"{name} must be dense, got {array.format}; call xs.to_dense on it")
        if array.dtype.kind not in "fiu":
            raise TypeError(f"{name} must hold real numbers, got {array.dtype}")
    dtype = np.result_type(np.float32, *(array.dtype for array in arrays))
    return [xp.astype(a, dtype if device.has_float64 else xp.float32, copy=False) for a in arrays]


def check_rows(rows: Array, name: str, width: int | None = None, meaning: str = "") -> float:
    """Raise unless `rows` is a finite matrix, and return its greatest magnitude."""
    if rows.ndim != 2 or not rows.shape[1] or width not in (None, rows.shape[1]):
        advice = "; join a batch's items into one array, with offsets" * (rows.ndim == 3)
        raise ValueError(
            f"{name} must have shape (n, {width or 'd'}){meaning}, got {rows.shape}{advice}"
        )
    if rows.shape[0] > MAX_ROWS:
        raise ValueError(f"{name} has {rows.shape[0]:,} rows, but the most is {MAX_ROWS:,}")
    magnitude = float(xp.max(xp.abs(rows))) if rows.size else 0.0
    if not math.isfinite(magnitude):
        raise bad_row(rows, name, ~xp.isfinite(rows), "is not finite")
    return magnitude


def bad_row(rows: Array, name: str, is_bad: Array, problem: str) -> ValueError:
    """Make the error that names the first row with a bad number."""
    row = int(positions(xp.any(is_bad, axis=1))[0])
    shown = np.array2string(xp.to_numpy(rows[row, :]), threshold=8, separator=", ")
    return ValueError(f"{name}[{row}] {problem}: {shown}")


def host_integers(given: ArrayLike, name: str) -> NDArray[np.int64]:
    """Bring an argument that has an integer for each item to the host."""
    device = given.device if isinstance(given, Array) else resolve_device("cpu")
    return xp.to_numpy(integers(given, device, name, ValueError)).astype(np.int64)


def checked_offsets(given: ArrayLike | None, name: str, rows: int) -> Offsets:
    """Return a batch's offsets. Without any, all the rows are one item."""
    if given is None:
        return np.array([0, rows], np.int64)
    offsets = host_integers(given, name)
    if offsets.ndim != 1 or not offsets.size:
        raise ValueError(f"{name} must have shape (items + 1,), got {offsets.shape}")
    if offsets[0] != 0:
        raise ValueError(f"{name} must start at 0, as an indptr does, got {offsets[0]}")
    if (falls := np.flatnonzero(offsets[1:] < offsets[:-1])).size:
        place = falls[0] + 1
        raise ValueError(
            f"{name} must not decrease, but {name}[{place}] is {offsets[place]}, after "
            f"{offsets[place - 1]}"
        )
    if offsets[-1] != rows:
        raise ValueError(f"{name} must end at the number of rows, {rows}, got {offsets[-1]}")
    return offsets


def paired_offsets(**named: tuple[ArrayLike | None, int]) -> tuple[Offsets, Offsets]:
    """Return the offsets of two batches with the same items, given each with its count of rows."""
    first, second = (checked_offsets(given, name, rows) for name, (given, rows) in named.items())
    if first.size != second.size:
        raise ValueError(
            f"{' and '.join(named)} must describe the same items, but they have {first.size - 1} "
            f"and {second.size - 1}; a batch needs both"
        )
    return first, second


def not_negative(value: object, name: str) -> float:
    """Return an argument that must be a real number, from zero up."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value  # type: ignore[attr-defined]
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if not float(number) >= 0:
        raise ValueError(f"{name} must be zero or more, got {number}")
    return float(number)
