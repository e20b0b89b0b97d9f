"""Arrays to and from PyTorch."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

import array_api as xp
from array_api import Array
from array_api.extend import DType, register_converter

from ..sparse import CsrArray, SparseArray, to_coo
from ._foreign import (
    adopt_coo,
    adopt_csr,
    check_may_copy,
    check_zero_fill,
    exported,
    is_instance,
)

if TYPE_CHECKING:
    from torch import Tensor


def to_torch(x: Array) -> Tensor:
    """Return `x` as a PyTorch tensor on the host: dense, coalesced COO, or CSR.

    PyTorch's batched CSR needs the same number of entries in every matrix, so any other batch
    becomes COO. A sparse result is a copy. A dense one shares the memory of an array on ``cpu``,
    unless that is read-only or reversed. To share it on a GPU, use ``torch.from_dlpack(x)``.

    Parameters
    ----------
    x
        An array on any device. A sparse one costs its stored elements.

    Returns
    -------
    torch.Tensor
        With the shape and dtype of `x`.

    Raises
    ------
    ValueError
        If the fill value is not zero.

    Examples
    --------
    >>> import pytest; _ = pytest.importorskip("torch")
    >>> xs.to_torch(xs.coo([[1]], [5], (3,))).to_dense()
    tensor([0, 5, 0])
    """
    try:
        import torch
    except ImportError as error:
        raise ImportError(
            'to_torch needs PyTorch: add the extra "torch", as in pip install ".[torch]"'
        ) from error

    def tensor(array: NDArray[np.generic]) -> Tensor:
        is_usable = array.flags.writeable and min(array.strides, default=0) >= 0
        return torch.from_numpy(array if is_usable else array.copy())

    x = exported(x)
    if not isinstance(x, SparseArray):
        return tensor(xp.to_numpy(x))
    check_zero_fill(x, "PyTorch")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        if isinstance(x, CsrArray) and (parts := _equal_batches(x)):
            indptr, columns, data = map(tensor, parts)
            return torch.sparse_csr_tensor(indptr, columns, data, x.shape, check_invariants=False)
    x = to_coo(x)
    indices, values = np.array(xp.to_numpy(x.indices)), np.ascontiguousarray(xp.to_numpy(x.values))
    return torch.sparse_coo_tensor(
        tensor(indices), tensor(values), x.shape, is_coalesced=True, check_invariants=False
    )


def _equal_batches(x: CsrArray) -> tuple[NDArray[np.generic], ...]:
    """Return the pointers, columns and values in PyTorch's layout, or nothing if it has none."""
    *batch, rows, _ = x.shape
    indptr = xp.to_numpy(x.indptr)
    starts = np.arange(batch[0] if batch else 1) * rows
    pointers = indptr[starts[:, None] + np.arange(rows + 1)] - indptr[starts, None]
    if len(counts := np.unique(pointers[:, -1])) != 1:
        return ()
    return (
        pointers.reshape(*batch, rows + 1),
        xp.to_numpy(x.indices).astype(np.int64).reshape(*batch, counts[0]),
        np.ascontiguousarray(xp.to_numpy(x.values)).reshape(*batch, counts[0]),
    )


@register_converter
def _from_torch(obj: object, copy: bool | None, dtype: DType | None) -> Array | None:
    torch = sys.modules.get("torch")
    if torch is None or not is_instance(obj, "torch", "Tensor"):
        return None
    obj = cast("Tensor", obj)
    if obj.requires_grad:
        raise ValueError("this tensor requires a gradient, which would be lost; pass its .detach()")
    if obj.layout == torch.strided:
        # DLPack cannot say that a view is lazily negated or conjugated.
        return _view(obj, copy) if obj.is_conj() or obj.is_neg() else None
    shape = tuple(obj.shape)
    if obj.layout == torch.sparse_csr and obj.ndim <= 3 and not obj.dense_dim():
        parts = (obj.crow_indices(), obj.col_indices(), obj.values())
        indptr, columns, values = (_view(part.reshape(-1), copy) for part in parts)
        return adopt_csr(indptr, columns, values, shape, copy, dtype)
    coo = obj
    if obj.layout != torch.sparse_coo:
        check_may_copy(copy, f"a {obj.layout} tensor of shape {shape}")
        # A copy, because some of PyTorch's conversions keep the values and some do not.
        coo = obj.to_sparse_coo().clone()  # type: ignore[no-untyped-call]
    return adopt_coo(_view(coo._indices(), copy), _view(coo._values(), copy), shape, copy, dtype)


def _view(tensor: Tensor, copy: bool | None) -> Array:
    if tensor.is_conj() or tensor.is_neg():
        check_may_copy(copy, "a lazily conjugated tensor")
    return xp.from_dlpack(tensor.resolve_conj().resolve_neg())
