"""The ``xpu`` backend: dpnp arrays on SYCL devices, and our own kernels, loaded from SPIR-V."""

from ._backend import XpuBackend

__all__ = ["XpuBackend"]
