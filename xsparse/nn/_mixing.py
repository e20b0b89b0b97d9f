"""Refusing the layers that mix sites where an array holds only some of them, as a tile does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_refusal: ContextVar[str | None] = ContextVar("refusal", default=None)


@contextmanager
def site_by_site(reason: str) -> Iterator[None]:
    """Make this thread's layers raise with `reason` if they mix sites."""
    token = _refusal.set(reason)
    try:
        yield
    finally:
        _refusal.reset(token)


def check_may_mix(what: object) -> None:
    """Raise within `site_by_site`."""
    if (reason := _refusal.get()) is not None:
        raise ValueError(f"{what} mixes sites, but {reason}")
