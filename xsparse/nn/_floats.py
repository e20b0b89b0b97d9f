"""The floats that layers take, and the precision that they compute in."""

from __future__ import annotations

import math
import numbers
from typing import Literal, TypeAlias, cast

import array_api as xp
from array_api import Array
from array_api.extend import DType, as_array, check_same_device

from ..ops.channels import convert_halves, widen_halves
from ..sparse import CooArray
from ..sparse.internal import CooPattern, assemble
from ._geometry import check_sites

Activation: TypeAlias = Literal["relu", "leaky_relu"] | None

LINEAR = 1.0
"""The slope below zero of no activation at all."""


def check_input(x: Array, rank: int | None = None) -> CooArray:
    """Return `x`, or raise unless it is a batch of sparse grids with channels of floats."""
    x = check_sites(x, rank)
    check_float("x", x)
    if x.shape[-1] == 0:
        raise ValueError(f"x has shape {x.shape}; a layer needs at least one channel")
    return x


def parameter(name: str, obj: object, like: Array) -> Array:
    """Return a layer's parameter as dense floats on the device of `like`."""
    if isinstance(obj, list | tuple):
        obj = xp.asarray(obj, dtype=like.dtype, device=like.device)
    array = as_array(obj, like.device)
    check_same_device(like.device, array.device)
    if array.format != "dense":
        raise TypeError(f"{name} must be dense, got {array.format}; call xs.to_dense on it")
    check_float(name, array)
    return array


def per_channel(name: str, obj: object, like: Array) -> Array | None:
    """Check an optional parameter with a value for each place on the last axis of `like`."""
    if obj is None:
        return None
    array = parameter(name, obj, like)
    if array.shape != like.shape[-1:]:
        raise ValueError(
            f"{name} has shape {array.shape}; expected {like.shape[-1:]}, one per channel"
        )
    return array


def slope_of(activation: Activation, negative_slope: float) -> float:
    """Return what an activation multiplies negative numbers by."""
    if activation not in (None, "relu", "leaky_relu"):
        raise ValueError(f"activation is {activation!r}; expected 'relu', 'leaky_relu' or None")
    if activation == "leaky_relu":
        return not_negative("negative_slope", negative_slope)
    return 0.0 if activation else LINEAR


def not_negative(name: str, value: float) -> float:
    """Check a setting that is a finite number from zero up."""
    if not (isinstance(value, numbers.Real) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be a finite number that is not negative, got {value!r}")
    return float(value)


def as_float(values: Array, dtype: DType) -> Array:
    """Return dense floats, or the bits of bfloat16, in `dtype`: themselves if they have it."""
    if (own := values.dtype) == dtype:
        return values
    if own.itemsize == 2:
        return as_float(widen_halves(values), dtype)
    is_rounded = own == xp.float32 and dtype == xp.float16
    return convert_halves(values) if is_rounded else xp.astype(values, dtype)


def widened(values: Array) -> Array:
    """Return dense floats in the dtype that they are computed in: float32 for halves."""
    return widen_halves(values) if values.dtype.itemsize == 2 else values


def on_sites(sites: CooPattern, values: Array, dtype: DType) -> CooArray:
    """Store a layer's result, a row per site."""
    return cast("CooArray", assemble(sites, as_float(values, dtype), dtype.type(0)))


def check_float(name: str, array: Array) -> None:
    """Raise unless an array holds real floats."""
    if array.dtype.kind != "f":
        raise TypeError(
            f"{name} must be float16, float32 or float64, got {array.dtype}; use xs.astype"
        )
