"""COO and CSR arrays, and their algorithms, written once on the operations."""

# Importing these registers their functions with the router.
# ruff: noqa: F401
from . import (
    _assignment,
    _bands,
    _elementwise,
    _joining,
    _manipulation,
    _order,
    _padding,
    _reductions,
    _result_kind,
    _scattering,
    _selection,
    _slicing,
    _stored,
)
from ._arrays import CooArray, CsrArray, SparseArray
from ._assembly import diags, kron
from ._blocks import block, block_diag
from ._construct import coo, csr
from ._convert import to_coo, to_csr, to_dense
from ._creation import random_sparse
from ._growth import SparseGrowthWarning
from ._lookup import sparse_mask
from ._products import masked_matmul

__all__ = [
    "CooArray",
    "CsrArray",
    "SparseArray",
    "SparseGrowthWarning",
    "block",
    "block_diag",
    "coo",
    "csr",
    "diags",
    "kron",
    "masked_matmul",
    "random_sparse",
    "sparse_mask",
    "to_coo",
    "to_csr",
    "to_dense",
]
