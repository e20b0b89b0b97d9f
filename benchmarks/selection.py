"""Selection by mask, by count and by index."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from array_api.extend import DTypeLike, HostArray

from .data import Data, floats
from .workload import Calls, Workload

_MASKED: Calls = {
    "xsparse": lambda xs, x, mask: xs.masked_select(x, mask),
    "numpy compress": lambda np, x, mask: np.compress(mask, x),
    "numpy x[mask]": lambda np, x, mask: x[mask],
    "torch": lambda torch, x, mask: torch.masked_select(x, mask),
    "paddle": lambda paddle, x, mask: paddle.masked_select(x, mask),
    "dpnp": lambda dpnp, x, mask: x[mask],
}
_REPEATED: Calls = {
    "xsparse": lambda xs, x, counts: xs.repeat_interleave(x, counts, 0),
    "numpy": lambda np, x, counts: np.repeat(x, counts, 0),
    "torch": lambda torch, x, counts: torch.repeat_interleave(x, counts, 0),
    "paddle": lambda paddle, x, counts: paddle.repeat_interleave(x, counts, 0),
    "dpnp": lambda dpnp, x, counts: dpnp.repeat(x, counts, 0),
}
_INDEXED: Calls = {
    "xsparse": lambda xs, x, index: xs.index_select(x, index),
    "numpy": lambda np, x, index: np.take(x, index, 0),
    "torch": lambda torch, x, index: torch.index_select(x, 0, index),
    "paddle": lambda paddle, x, index: paddle.index_select(x, index),
    "dpnp": lambda dpnp, x, index: dpnp.take(x, index, axis=0),
}


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the selection rows."""
    for share, target in ((0.01, 2), (0.5, 3), (0.99, 1.5)):
        name = f"masked_select, 2^24 float32, {share:.0%} true"
        yield Workload(name, partial(_masked, share, 1, np.float32), _MASKED, target)
    name = "masked_select, 2^24 float32, 50% true in runs of 1,024"
    yield Workload(name, partial(_masked, 0.5, 1024, np.float32), _MASKED, 1.5)
    name = "masked_select, 2^24 int64, 50% true"
    yield Workload(name, partial(_masked, 0.5, 1, np.int64), _MASKED, 1.5)

    name = "repeat_interleave, 2^22 float32, counts 0 to 7"
    yield Workload(name, partial(_repeated, 2**22, 8, np.float32), _REPEATED, 3)
    name = "repeat_interleave, 2^18 int64, counts 0 to 63"
    yield Workload(name, partial(_repeated, 2**18, 64, np.int64), _REPEATED, 1.5)

    name = "index_select, 2^18 rows of 64 float32"
    yield Workload(name, partial(_indexed, (2**18, 64), np.float32), _INDEXED, 1.3)
    name = "index_select, 2^22 int64"
    yield Workload(name, partial(_indexed, (2**22,), np.int64), _INDEXED, 1.3)


def _values(shape: tuple[int, ...], dtype: DTypeLike) -> HostArray:
    return (floats(*shape) * 2**20).astype(dtype)


def _masked(share: float, run: int, dtype: DTypeLike) -> tuple[HostArray, HostArray]:
    mask = np.random.default_rng(1).random(2**24 // run, np.float32) < share
    return _values((2**24,), dtype), np.repeat(mask, run)


def _repeated(size: int, below: int, dtype: DTypeLike) -> tuple[HostArray, HostArray]:
    return _values((size,), dtype), np.random.default_rng(1).integers(0, below, size)


def _indexed(shape: tuple[int, ...], dtype: DTypeLike) -> tuple[HostArray, HostArray]:
    return _values(shape, dtype), np.random.default_rng(1).integers(0, shape[0], shape[0])
