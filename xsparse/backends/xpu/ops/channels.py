"""The launches that widen and round halves."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import channels

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher


@implements(channels.convert_halves)
def convert_halves(run: Launcher, values: Buffer) -> Buffer:
    widens = values.dtype == np.float16
    out = run.empty(values.shape, np.float32 if widens else np.float16)
    run("widen_halves" if widens else "round_to_halves", run.tile(out.size, cost=2), values, out)
    return out


@implements(channels.widen_bfloats)
def widen_bfloats(run: Launcher, bits: Buffer) -> Buffer:
    out = run.empty(bits.shape, np.float32)
    run("widen_bfloats", run.tile(out.size), bits, out)
    return out


def widen_halves(run: Launcher, values: Buffer) -> Buffer:
    return (widen_bfloats if values.dtype == np.uint16 else convert_halves)(run, values)
