"""The standard's linear algebra extension. Its functions take stacks of matrices."""

from numpy.linalg import LinAlgError

from .._products import matmul, matrix_transpose, tensordot, vecdot
from ._factors import cholesky, eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from ._measures import cross, diagonal, matrix_norm, outer, trace, vector_norm
from ._systems import det, inv, matrix_power, matrix_rank, pinv, slogdet, solve

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
