"""Philox4x32-10, a block per work-item. Its 32-bit words are held in int64."""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import Int64s, NdItem, Plan, kernel
from ._team import join

_WORD = 0xFFFFFFFF


@kernel()
def philox(
    item: NdItem,
    plan: Plan,
    key0: int,
    key1: int,
    word0: int,
    word1: int,
    word2: int,
    word3: int,
    out: Int64s,
) -> None:
    """Encipher the counter plus each block's number."""
    team = join(item, plan)
    for block in steps(team.start + team.lane, team.stop, team.lanes):
        low = (word0 | word1 << 32) + block
        a, b, c, d = low & _WORD, low >> 32 & _WORD, word2, word3
        for done in steps(0, 10, 1):
            first, second = a * 0xD2511F53, c * 0xCD9E8D57
            a = (second >> 32 ^ b ^ key0 + done * 0x9E3779B9) & _WORD
            c = (first >> 32 ^ d ^ key1 + done * 0xBB67AE85) & _WORD
            b, d = second & _WORD, first & _WORD
        out[2 * block], out[2 * block + 1] = a | b << 32, c | d << 32
