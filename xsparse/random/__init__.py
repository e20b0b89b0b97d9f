"""Random numbers that are made on the device, with the methods of NumPy's generator."""

from ._generator import Generator, default_rng

__all__ = ["Generator", "default_rng"]
