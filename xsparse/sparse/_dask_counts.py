"""Counts the elements of a sparse chunk for Dask's ``mean``, at no cost per element of the result.

Dask's own count is as large as a dense result. It looks for a better one in ``numel_lookup`` before
it calls anything of the chunk's, and a worker imports only what its tasks name. So a process
registers ours as it makes a sparse array, if it has imported ``dask.array``.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from array_api import Array


@functools.cache
def register(*chunk_types: type[Array]) -> None:
    """Have Dask count chunks of these types with `_count_elements`."""
    from dask.array.dispatch import numel_lookup

    numel_lookup.register(chunk_types, _count_elements)


def _count_elements(
    x: Array,
    axis: tuple[int, ...] | None = None,
    keepdims: bool = False,
    dtype: DTypeLike = np.float64,
) -> _Count:
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    rank = x.ndim if keepdims else x.ndim - len(axes)
    return np.full((1,) * rank, math.prod(x.shape[each] for each in axes), dtype).view(_Count)


class _Count(np.ndarray[Any, Any]):
    """A count that stands for a whole result. It broadcasts when it is joined to one of Dask's own,
    which dense chunks get."""

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        args: Iterable[Any],
        options: Mapping[str, Any],
    ) -> object:
        if function is np.concatenate:
            return _joined(*args, **options)
        return super().__array_function__(function, types, args, options)


def _joined(counts: Sequence[NDArray[np.generic]], axis: int = 0) -> _Count:
    lines = [np.moveaxis(np.asarray(count), axis, 0) for count in counts]
    slices = np.broadcast_arrays(*(each for line in lines for each in line))
    return np.stack(slices, axis).view(_Count)
