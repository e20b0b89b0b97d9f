"""Refusing the layers that mix sites where an array holds only some of them, as a tile does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._geometry import Geometry

_refusal: ContextVar[str | None] = ContextVar("refusal", default=None)


@contextmanager
def site_by_site(reason: str) -> Iterator[None]:
    """Make this thread's layers raise with `reason` if they mix sites."""
    token = _refusal.set(reason)
    try:
        yield
    finally:
        _refusal.reset(token)


def check_may_mix(what: str | Geometry) -> None:
    """Raise within `site_by_site`, unless it is a pointwise kernel."""
    if (reason := _refusal.get()) is not None and (isinstance(what, str) or not what.is_pointwise):
        name = what if isinstance(what, str) else f"a {what}"
        raise ValueError(f"{name} mixes sites, but {reason}")
