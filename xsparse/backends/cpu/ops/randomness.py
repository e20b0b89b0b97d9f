"""Philox, a block at a time. The loop's int64 products wrap, and keep all of their bits."""

from __future__ import annotations

import numpy as np

from array_api import Device
from array_api.backend import implements
from xsparse.ops import randomness

from .._jit import Loop, Pointer, Split
from .._memory import Buffer, empty

_WORD = 0xFFFFFFFF
_MULTIPLIERS = randomness.FIRST_MULTIPLIER, randomness.SECOND_MULTIPLIER
_KEY_STEPS = randomness.FIRST_KEY_STEP, randomness.SECOND_KEY_STEP
_ROUNDS = randomness.ROUNDS


@implements(randomness.philox, work=lambda *given: 32 * given[-1])
def philox(
    split: Split, device: Device, key: tuple[int, ...], counter: tuple[int, ...], blocks: int
) -> Buffer:
    out = empty((2 * blocks,), np.uint64)
    _encipher(blocks, split.step(32), *key, *counter, out.view(np.int64))
    return out


@Loop
def _encipher(
    chunk: int,
    start: int,
    stop: int,
    key0: int,
    key1: int,
    word0: int,
    word1: int,
    word2: int,
    word3: int,
    out: Pointer,
) -> None:
    for block in range(start, stop):
        low = (word0 | word1 << 32) + block
        a, b, c, d = low & _WORD, low >> 32 & _WORD, word2, word3
        for done in range(_ROUNDS):
            first, second = (a & _WORD) * _MULTIPLIERS[0], (c & _WORD) * _MULTIPLIERS[1]
            a = (second >> 32 ^ b ^ key0 + done * _KEY_STEPS[0]) & _WORD
            c = (first >> 32 ^ d ^ key1 + done * _KEY_STEPS[1]) & _WORD
            b, d = second & _WORD, first & _WORD
        out[2 * block], out[2 * block + 1] = a | b << 32, c | d << 32
