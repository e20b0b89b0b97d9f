"""Sparse arrays made from nothing: constant, identity and random."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

import array_api as xp
from array_api import Device, extend
from array_api.extend import DeviceLike, DType, DTypeLike, HostArray, handles, recorded

from ._arrays import SparseArray, assemble, cast_fill
from ._layout import sparse_axes
from ._pattern import CooPattern, CsrPattern, Pattern, check_csr_shape, check_grid


@recorded
def random_sparse(
    shape: int | Sequence[int],
    density: float | None = None,
    *,
    nnz: int | None = None,
    format: str = "coo",
    dtype: DTypeLike | None = None,
    seed: int | np.random.Generator | None = None,
    device: DeviceLike | None = None,
) -> SparseArray:
    """Make a sparse array with entries at uniformly random places. None of them is zero.

    The numbers are drawn on the host, so a seed gives the same array on every device.

    Parameters
    ----------
    shape
        The extent of every axis.
    density, nnz
        The share of the elements to store, or their number. Give one of the two.
    format
        ``"coo"`` or ``"csr"``.
    dtype
        By default the device's float. Floats lie in (0, 1], and integers in [1, 100].
    seed
        Anything that `numpy.random.default_rng` takes.
    device
        Where to put it.

    Returns
    -------
    SparseArray
        With fill value zero, and `nnz` entries or `density` times the size, rounded.

    Raises
    ------
    ValueError
        If both or neither of `density` and `nnz` are given, one is out of range, or `format` is
        unknown or cannot hold `shape`.
    MemoryError
        If the entries cannot be allocated.

    Notes
    -----
    It takes a sort of the entries on the host. Memory follows the entries and the rows of CSR, but
    above a density of 5% NumPy's sampling takes 8 bytes for each element.

    Examples
    --------
    >>> xs.random_sparse((100, 200), 0.01, format="csr", seed=0).nnz
    200
    """
    shape = check_grid(extend.as_shape(shape))
    kind, size = _kind(format, shape), math.prod(shape)
    if (density is None) == (nnz is None):
        raise ValueError(f"give either density or nnz, got density={density} and nnz={nnz}")
    if density is not None and not 0 <= density <= 1:
        raise ValueError(f"density must be from 0 to 1, got {density}")
    count = extend.as_integer(nnz, "nnz") if density is None else min(round(density * size), size)
    if not 0 <= count <= size:
        raise ValueError(f"nnz must be from 0 to {size} for shape {shape}, got {count}")
    # Allocated first, so that a count too large fails before any number is drawn.
    values = xp.empty(count, dtype=dtype, device=device)
    rng = np.random.default_rng(seed)
    keys = np.sort(rng.choice(size, count, replace=False, shuffle=False)).astype(np.int64)
    values[...] = xp.asarray(_draw(rng, count, values.dtype), device=values.device)
    pattern = kind.from_keys(xp.asarray(keys, device=values.device), shape)
    return assemble(pattern, values, values.dtype.type(0))


def _draw(rng: np.random.Generator, count: int, dtype: DType) -> HostArray:
    if dtype.kind not in "fc":
        return rng.integers(1, 100, count, endpoint=True).astype(dtype)
    real: HostArray = np.maximum(1 - rng.random(count), np.finfo(dtype).tiny)
    return (real + 1j * rng.random(count) if dtype.kind == "c" else real).astype(dtype)


@handles("zeros")
def _zeros(shape: tuple[int, ...], *, dtype: DType, device: Device, format: str) -> SparseArray:
    return without_entries(_kind(format, shape), shape, len(shape), cast_fill(0, dtype), device)


@handles("zeros_of_shape")
def _zeros_of_shape(x: SparseArray, shape: tuple[int, ...]) -> SparseArray:
    format = x.format if len(shape) in (2, 3) else "coo"
    return _zeros(shape, dtype=x.dtype, device=x.device, format=format)


@handles("eye")
def _eye(
    rows: int, columns: int, *, k: int, dtype: DType, device: Device, format: str
) -> SparseArray:
    grid = check_grid((rows, columns))
    kind, count = _kind(format, grid), max(min(rows + min(k, 0), columns - max(k, 0)), 0)
    first = 0 if count == 0 else k if k >= 0 else -k * columns
    keys = xp.arange(count, dtype=xp.int64, device=device) * (columns + 1) + first
    ones = xp.ones(count, dtype=dtype, device=device)
    return assemble(kind.from_keys(keys, grid), ones, dtype.type(0))


@handles("full_like")
def _full_like(x: SparseArray, fill: complex, *, dtype: DType, device: Device) -> SparseArray:
    return without_entries(
        type(x._pattern), x.shape, sparse_axes(x), cast_fill(fill, dtype), device
    )


for _name, _fill in (("empty_like", 0), ("zeros_like", 0), ("ones_like", 1)):
    handles(_name)(functools.partial(_full_like, fill=_fill))


def without_entries(
    kind: type[Pattern], shape: tuple[int, ...], sparse_dim: int, fill: np.generic, device: Device
) -> SparseArray:
    """Make an array whose every element is `fill`."""
    keys = xp.empty(0, dtype=xp.int64, device=device)
    values = xp.empty((0, *shape[sparse_dim:]), dtype=fill.dtype, device=device)
    return assemble(kind.from_keys(keys, check_grid(shape)[:sparse_dim]), values, fill)


def _kind(format: str, shape: tuple[int, ...]) -> type[Pattern]:
    extend.check_choice(format, "a sparse format", "coo", "csr")
    if format == "coo":
        return CooPattern
    check_csr_shape(shape)
    return CsrPattern
