"""Searches that dpnp answers differently."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import dpnp


def _place_of_extreme(
    find: Callable[..., dpnp.ndarray], x: dpnp.ndarray, **options: Any
) -> dpnp.ndarray:
    """Return the first NaN, where dpnp returns any of them."""
    place = find(x, **options)
    if x.dtype.kind != "f":
        return place
    missing = dpnp.isnan(x)
    return dpnp.where(missing.any(**options), missing.argmax(**options), place)


def _search(
    find: Callable[..., dpnp.ndarray], x1: dpnp.ndarray, x2: dpnp.ndarray, **options: Any
) -> dpnp.ndarray:
    """Search booleans as bytes. On the SYCL CPU device, dpnp's search of them goes wrong."""
    if x1.dtype.kind == "b":
        x1, x2 = x1.astype(dpnp.uint8), x2.astype(dpnp.uint8)
    return find(x1, x2, **options)


REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "argmax": functools.partial(_place_of_extreme, dpnp.argmax),
    "argmin": functools.partial(_place_of_extreme, dpnp.argmin),
    "isin": functools.partial(_search, dpnp.isin),
    "searchsorted": functools.partial(_search, dpnp.searchsorted),
}
