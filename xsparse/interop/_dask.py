"""Tells Dask about our arrays as soon as both are imported, in either order.

A worker imports only what its tasks name, and Dask has no entry point for these tables. The size,
pickling and concatenation of chunks need no registration: they follow Python's and NumPy's
protocols.
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

import array_api as xp
from array_api import Array


def _register_chunks() -> None:
    from dask.array import chunk_types, dispatch

    chunk_types.register_chunk_type(Array)
    dispatch.numel_lookup.register(Array, _count_elements)
    dispatch.divide_lookup.register(Array, _divide)


def _register_shards() -> None:
    """A rechunk between workers sizes shards by the buffer protocol, which ours cannot offer."""
    from dask.core import flatten

    shuffle: Any = sys.modules["distributed.shuffle._core"]
    if (of_buffers := getattr(shuffle, "_mean_shard_size", None)) is None:
        return

    def mean_size(shards: Any) -> Any:
        ours = (each for each in flatten(shards, (tuple, list)) if isinstance(each, Array))
        sizes = [each.nbytes for each in itertools.islice(ours, 10)]
        return sum(sizes) // len(sizes) if sizes else of_buffers(shards)

    shuffle._mean_shard_size = mean_size


def _count_elements(
    x: Array, axis: Any = None, keepdims: bool = False, dtype: Any = np.float64
) -> NDArray[Any]:
    """Count what a mean is over: once, where Dask would count for each element of the result."""
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    rank = x.ndim if keepdims else x.ndim - len(axes)
    return np.full((1,) * rank, math.prod(x.shape[each] for each in axes), dtype)


def _divide(total: Any, count: Any, dtype: Any = None) -> Array:
    """Divide by one count as by a scalar, which keeps a sparse total sparse."""
    if isinstance(count, np.ndarray) and count.size == 1 and count.ndim <= total.ndim:
        count = count.item()
    quotient = xp.divide(total, count)
    return quotient if dtype is None else xp.astype(quotient, dtype, copy=False)


_REGISTRARS = {"dask.array": _register_chunks, "distributed.shuffle._core": _register_shards}


class _AfterImport:
    """A finder that loads those modules as usual and then registers."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _REGISTRARS else None
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_register(module: ModuleType) -> None:
                load(module)
                _REGISTRARS[name]()

            spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec


for _name, _register in _REGISTRARS.items():
    if _name in sys.modules:
        _register()
sys.meta_path.insert(0, _AfterImport())
