"""Counting up, without the standard's layer of checks."""

from __future__ import annotations

import numpy as np

from array_api import Device
from array_api.backend import implements
from xsparse.ops import segments

from .._jit import Split
from .._memory import Buffer, check_fits


@implements(segments.numbers_below)
def numbers_below(_: Split, device: Device, size: int) -> Buffer:
    check_fits((size,), np.int64)
    return np.arange(size, dtype=np.int64)
