"""Errors that say which layer raised them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def blaming(layer: torch.nn.Module | str) -> Iterator[None]:
    """Put a layer's description before the message of an error about its arguments."""
    try:
        yield
    except (TypeError, ValueError) as error:
        name = getattr(layer, "name", None)
        error.args = (f"{name}, a {layer}: {error}" if name else f"{layer}: {error}",)
        raise
