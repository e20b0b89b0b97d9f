"""A stream of random 64-bit words, and the plain distributions that come straight from them."""

from __future__ import annotations

import math
import threading

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import DType, check_fits, reshaped

from ..ops.ordering import sort_keys
from ..ops.randomness import WORD, philox

LARGEST = 2**64 - 1
_advancing = threading.Lock()  # Not the stream's own, so that a stream can be pickled.


class Stream:
    """Philox's output under one key. Its whole state is on the host: the key and a position."""

    def __init__(self, key: tuple[int, ...], device: Device) -> None:
        self.key, self.device, self.position = key, device, 0

    def words(self, *shape: int) -> Array:
        """Take the next words, as uint64."""
        check_fits(shape, xp.uint64, self.device)
        count = math.prod(shape)
        with _advancing:
            block, skipped = divmod(self.position, 2)
            self.position += count
        counter = block & WORD, block >> 32 & WORD, 0, 0
        words = philox(self.device, self.key, counter, (skipped + count + 1) // 2)
        return reshaped(words[skipped : skipped + count], *shape)

    def fractions(self, shape: tuple[int, ...], dtype: DType) -> Array:
        """Draw from [0, 1). Every step is exact, so every device gives the same bits."""
        digits = np.finfo(dtype).nmant + 1
        return xp.astype(self.words(*shape) >> (64 - digits), dtype) * 2.0**-digits

    def exponentials(self, count: int, dtype: DType) -> Array:
        """Draw from the exponential distribution. All 64 bits count, for the sake of the tail."""
        return -xp.log(xp.astype(self.words(count) | 1, dtype) * 2.0**-64)

    def normals(self, shape: tuple[int, ...], dtype: DType) -> Array:
        """Draw from the standard normal distribution, by the Box-Muller transform."""
        check_fits(shape, dtype, self.device)
        count = math.prod(shape)
        radii = xp.sqrt(2 * self.exponentials((count + 1) // 2, dtype))
        angles = self.fractions(radii.shape, dtype) * math.tau
        return reshaped(xp.concat([radii * xp.cos(angles), radii * xp.sin(angles)])[:count], *shape)

    def up_to(self, top: Array, shape: tuple[int, ...]) -> Array:
        """Draw from zero to uint64 `top` inclusive, without bias."""
        is_full = top == LARGEST
        span, words = xp.where(is_full, top, top + 1), self.words(*shape)
        while True:
            values = xp.where(is_full, words, words % span)
            # A word in the last, incomplete lap of the span would favour the low values.
            is_spare = words - values > LARGEST - top
            if not (count := int(xp.count_nonzero(is_spare))):
                return values
            words[is_spare] = self.words(count)

    def below(self, bound: int, shape: tuple[int, ...]) -> Array:
        """Draw int64 from ``[0, bound)``."""
        top = xp.full((), bound - 1, dtype=xp.uint64, device=self.device)
        return xp.astype(self.up_to(top, shape), xp.int64)

    def order(self, count: int) -> Array:
        """Draw a permutation of the numbers below `count`, by sorting random keys."""
        return sort_keys(xp.astype(self.words(count) >> 2, xp.int64), 2**62)[1]
