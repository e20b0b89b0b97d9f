"""Cases for `xsparse.ops.randomness`."""

import numpy as np

import xsparse as xs
from xsparse.ops.randomness import philox

from ...checks import assert_equal
from ..table import case, varying

# The counter, key and result of the known-answer tests that Random123 publishes for philox4x32-10.
PUBLISHED = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


@case(philox)
@varying("counter", "key", "words", over=PUBLISHED)
@varying("before", over=[0, 1, 9000])
def published_vectors_anywhere_in_a_stream(device, rng, counter, key, words, before):
    low = ((counter[0] | counter[1] << 32) - before) % 2**64
    stream = philox(device, key, (low % 2**32, low >> 32, *counter[2:]), before + 3)
    assert_equal(stream[2 * before : 2 * before + 2], np.array(words, "<u4").view("<u8"))
    assert np.unique(xs.to_numpy(stream)).size == stream.size == 2 * before + 6


@case(philox)
def no_blocks(device, rng):
    assert_equal(philox(device, (1, 2), (0, 0, 0, 0), 0), np.empty(0, np.uint64))
