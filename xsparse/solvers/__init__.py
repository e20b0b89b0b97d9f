"""Linear systems, least squares and eigenproblems, with the interface of SciPy's.

The iterative solvers keep their vectors on the device. Their matrix is an array, dense or sparse,
or any object with a ``shape`` and ``matvec`` or ``@``. Factorisations are made on the host. Every
result is checked against the problem as it was given.
"""

from ._bicgstab import bicgstab
from ._cg import cg
from ._direct import SuperLU, factorized, spilu, splu, spsolve, spsolve_triangular
from ._eigsh import eigsh
from ._expm_multiply import expm_multiply
from ._fsai import fsai
from ._gmres import gmres
from ._jacobi import jacobi
from ._linear_operator import LinearOperator, aslinearoperator
from ._lobpcg import lobpcg
from ._lsmr import lsmr
from ._minres import minres
from ._multigrid import multigrid
from ._pyamg import from_pyamg
from ._superlu import SingularMatrixError
from ._svds import svds

__all__ = [
    "LinearOperator",
    "SingularMatrixError",
    "SuperLU",
    "aslinearoperator",
    "bicgstab",
    "cg",
    "eigsh",
    "expm_multiply",
    "factorized",
    "from_pyamg",
    "fsai",
    "gmres",
    "jacobi",
    "lobpcg",
    "lsmr",
    "minres",
    "multigrid",
    "spilu",
    "splu",
    "spsolve",
    "spsolve_triangular",
    "svds",
]
