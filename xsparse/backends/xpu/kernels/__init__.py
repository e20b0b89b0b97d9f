"""numba-dpex source of the kernels. Only the kernel compiler imports it: see docs/kernels.md."""

from . import _codes as codes

__all__ = ["codes"]
