"""Searches that dpnp answers differently."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import dpnp

from .._stream import Buffer


def _place_of_extreme(find: Callable[..., Buffer], x: Buffer, **options: Any) -> Buffer:
    """Return the first NaN, where dpnp returns any of them."""
    place = find(x, **options)
    if x.dtype.kind != "f":
        return place
    missing = dpnp.isnan(x)
    return dpnp.where(missing.any(**options), missing.argmax(**options), place)


REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "argmax": functools.partial(_place_of_extreme, dpnp.argmax),
    "argmin": functools.partial(_place_of_extreme, dpnp.argmin),
}
