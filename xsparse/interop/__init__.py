"""Conversions to and from other libraries, each of which is imported only to convert to it."""

from . import _dask, _pydata  # noqa: F401  (each registers itself)
from ._scipy import to_scipy
from ._torch import to_torch

__all__ = ["to_scipy", "to_torch"]
