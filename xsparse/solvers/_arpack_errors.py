"""The exceptions of SciPy's ``eigsh``, which programs written for it catch."""

from __future__ import annotations

from array_api import Array


def arpack_error(code: int, message: str) -> RuntimeError:
    """Make the ``ArpackError`` that has this code in ARPACK."""
    from scipy.sparse.linalg import ArpackError

    error: RuntimeError = ArpackError(code, {code: message})
    return error


def no_convergence(k: int, reason: str, values: Array, vectors: Array) -> RuntimeError:
    """Make an ``ArpackNoConvergence`` that holds the pairs that were found."""
    from scipy.sparse.linalg import ArpackNoConvergence

    message = f"No convergence ({values.size}/{k} eigenvectors converged): {reason}"
    error: RuntimeError = ArpackNoConvergence(message, values, vectors)
    return error
