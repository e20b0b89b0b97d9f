"""Errors that say which layer raised them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def name_source(error: Exception, layer: torch.nn.Module | str) -> None:
    """Put a layer's description before the message of an error."""
    name = getattr(layer, "name", None)
    error.args = (f"{name}, a {layer}: {error}" if name else f"{layer}: {error}",)


@contextmanager
def error_context(layer: torch.nn.Module | str) -> Iterator[None]:
    """Do `name_source` for an error about the arguments."""
    try:
        yield
    except (TypeError, ValueError) as error:
        name_source(error, layer)
        raise
