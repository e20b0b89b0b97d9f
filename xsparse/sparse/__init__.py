"""COO and CSR arrays, and their algorithms, written once against the backend primitives."""

from . import _elementwise  # noqa: F401  (registers with the router)
from ._arrays import CooArray, CsrArray, SparseArray
from ._construct import coo, csr
from ._convert import to_coo, to_csr, to_dense
from ._lookup import sparse_mask

__all__ = [
    "CooArray",
    "CsrArray",
    "SparseArray",
    "coo",
    "csr",
    "sparse_mask",
    "to_coo",
    "to_csr",
    "to_dense",
]
