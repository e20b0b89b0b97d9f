"""The ``cpu`` device: NumPy storage, with Numba loops for large inputs."""

from ._backend import CpuBackend

__all__ = ["CpuBackend"]
