"""Iterative solvers that keep their vectors on the device, with the interface of SciPy's.

A matrix is an array, dense or sparse, or any object with a ``shape`` and ``matvec`` or ``@``.
"""

from ._bicgstab import bicgstab
from ._cg import cg
from ._eigsh import eigsh
from ._gmres import gmres
from ._jacobi import jacobi
from ._lsmr import lsmr
from ._minres import minres
from ._multigrid import from_pyamg
from ._svds import svds

__all__ = ["bicgstab", "cg", "eigsh", "from_pyamg", "gmres", "jacobi", "lsmr", "minres", "svds"]
