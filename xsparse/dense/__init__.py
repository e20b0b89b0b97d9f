"""The irregular functions of dense arrays, written once on the operations."""

from . import _scattering, _selection, _sorting  # noqa: F401 (they register with the router)
from ._indexing import linear_keys, select

__all__ = ["linear_keys", "select"]
