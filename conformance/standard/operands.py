"""Seeded operands for the cases, in the dtype under test."""

import dataclasses
import math

import numpy as np

from ..inputs import DTYPES, random_values, small_values

# Three axes, which every format can hold, and enough bytes for a trip to the host to show.
BLOCK = (3, 5, 71)


class Intact(np.ndarray):
    """An operand whose values matter, so that the format axis may not overwrite any with a fill."""


class Dense(Intact):
    """An argument, such as an index, that stays dense on the format axis."""


def intact(values):
    return np.asarray(values).view(Intact)


def dense(values, dtype=None):
    return np.asarray(values, dtype).view(Dense)


@dataclasses.dataclass(frozen=True)
class Draw:
    """A source of arrays. `extreme` values are drawn only where the standard defines the result."""

    rng: np.random.Generator
    dtype: np.dtype
    extreme: bool
    has_float64: bool

    @property
    def kind(self):
        return self.dtype.kind

    def of(self, dtype):
        return dataclasses.replace(self, dtype=np.dtype(dtype))

    def dtypes(self):
        """Every dtype of the device."""
        wide = () if self.has_float64 else ("float64", "complex128")
        return [np.dtype(name) for name in DTYPES if name not in wide]

    def partner(self):
        """A source of another dtype, with which the standard defines promotion."""
        if self.dtype in ("float32", "complex64") and self.has_float64:
            return self.of("float64")
        if self.dtype == "uint8":
            return self.of("int16")
        return self.of({"b": "bool", "i": "uint8", "u": "uint8"}.get(self.kind, "float32"))

    def small(self, *shape):
        """Small whole numbers: sums are exact, and values repeat."""
        return small_values(self.rng, shape, self.dtype)

    def wide(self, *shape):
        """Integers of the whole range, or finite floats."""
        if not self.extreme and self.kind in "iu":
            return self.small(*shape)
        return np.asarray(random_values(self.rng, shape, self.dtype))

    def among(self, values, *shape):
        return np.asarray(self.rng.choice(np.asarray(values).astype(self.dtype), shape))

    def mask(self, *shape):
        return np.asarray(self.rng.random(shape) < 0.5)

    def index(self, extent, *shape, dtype="int64"):
        """Places along an axis, negative ones included."""
        return dense(self.rng.integers(-extent, extent, shape), dtype)

    def scalar(self):
        """A Python number of the dtype's kind."""
        return {"b": True, "i": 3, "u": 3, "f": 1.5, "c": 1.5 - 2j}[self.kind]

    def edges(self):
        """The values at which functions have special cases, as a 1-D array."""
        if self.kind == "b":
            return np.array([False, True])
        if self.kind in "iu":
            limits = np.iinfo(self.dtype)
            values = [0, 1, 2, 7] + ([-1, -2, -7] if self.kind == "i" else [])
            ends = [limits.min, limits.min + 1, limits.max - 1, limits.max]
            return np.array(values + ends * self.extreme, self.dtype)
        sizes = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0] if self.kind == "f" else [0.0, 0.5, 2.0]
        parts = [math.nan, *(sign * size for size in (*sizes, math.inf) for sign in (1, -1))]
        if self.kind == "c":
            parts = [complex(real, imaginary) for real in parts for imaginary in parts]
        return np.array(parts, self.dtype)

    def spoiled(self, *shape, by=(math.nan, math.inf, -math.inf)):
        """Small whole numbers, of which about one in ten is not finite if the dtype allows."""
        values = self.small(*shape)
        if self.kind in "fc":
            values = np.where(self.rng.random(shape) < 0.1, self.among(by, *shape), values)
        return values
