"""The launch that makes random bits."""

from __future__ import annotations

import numpy as np

from array_api import Device
from array_api.backend import implements
from xsparse.ops import randomness

from .._runtime.buffers import Buffer, view
from .._runtime.launch import Launcher


@implements(randomness.philox)
def philox(
    run: Launcher, device: Device, key: tuple[int, ...], counter: tuple[int, ...], blocks: int
) -> Buffer:
    out = run.empty((2 * blocks,), np.uint64)
    run("philox", run.tile(blocks, cost=8), *key, *counter, view(out, out.shape, np.int64))
    return out
