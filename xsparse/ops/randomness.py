"""Random bits from a counter, so that any part of a stream can be made apart from the rest."""

from __future__ import annotations

import array_api as xp
from array_api import Array, Device
from array_api.backend import operation
from array_api.extend import reshaped

ROUNDS = 10
FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0xD2511F53, 0xCD9E8D57
FIRST_KEY_STEP, SECOND_KEY_STEP = 0x9E3779B9, 0xBB67AE85
WORD = 0xFFFFFFFF


@operation
def philox(device: Device, key: tuple[int, ...], counter: tuple[int, ...], blocks: int) -> Array:
    """Encipher consecutive counters with Philox4x32-10 (Salmon and others, 2011).

    Parameters
    ----------
    device
        Where the result lives.
    key
        Two 32-bit words.
    counter
        The first block's four 32-bit words, lowest first. The lower two count up, and wrap.
    blocks
        How many, perhaps none.

    Returns
    -------
    Array
        ``(2 * blocks,)`` uint64. Each holds two words of a block, the earlier in its low half.
    """
    low = xp.arange(blocks, dtype=xp.uint64, device=device) + (counter[0] | counter[1] << 32)
    a, b = low & WORD, low >> 32
    c, d = (xp.full_like(low, word) for word in counter[2:])
    for done in range(ROUNDS):
        first, second = a * FIRST_MULTIPLIER, c * SECOND_MULTIPLIER
        a = (second >> 32) ^ b ^ ((key[0] + done * FIRST_KEY_STEP) & WORD)
        c = (first >> 32) ^ d ^ ((key[1] + done * SECOND_KEY_STEP) & WORD)
        b, d = second & WORD, first & WORD
    return reshaped(xp.stack([a | (b << 32), c | (d << 32)], axis=1), 2 * blocks)
