"""numba-dpex source of the kernels. Only the kernel compiler imports it: see docs/kernels.md."""
