"""The public products with a sparse operand, and the format of each one's result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import array_api as xp
from array_api import Array, extend
from array_api.extend import Term, as_array, as_matmul, handles, recorded, reshaped

from ..ops.keys import regrid
from ..ops.products import long_sddmm
from ..ops.reductions import accumulator
from ._arrays import SparseArray, assemble
from ._broadcast import broadcast_weights
from ._contraction import broadcast_extents, contract, fits_dense
from ._convert import to_dense
from ._entry_products import sparse_labels
from ._layout import widened
from ._lookup import check_mask
from ._matrix_product import has_absent_zeros, matrix_product


@handles("matmul")
def _matmul(x1: Array, x2: Array) -> Array:
    for x in (x1, x2):
        if not isinstance(x, SparseArray):
            is_plain = len(x.shape) <= 2
        else:  # A transpose that has been put off is of a matrix, and is not to be worked out.
            is_plain = x._source is not None or (len(x._pattern.grid), x._values.shape[1:]) == (
                2,
                (),
            )
        if not is_plain:
            return _stacked_matmul(x1, x2)
    return matrix_product(x1, x2)


def _stacked_matmul(x1: Array, x2: Array) -> Array:
    """Multiply batches, which broadcast, or sparse vectors, or hybrid arrays."""
    row, inner, column = range(3)
    left = [*range(2 - x1.ndim, 0), *[row] * (x1.ndim > 1), inner]
    right = [*range(2 - x2.ndim, 0), inner, *[column] * (x2.ndim > 1)]
    kept = [*range(2 - max(x1.ndim, x2.ndim), 0), *sorted({*left, *right} & {row, column})]
    return _product(_term(x1, left), _term(x2, right), _letters(kept), is_matmul=True)


@handles("tensordot")
def _tensordot(x1: Array, x2: Array, *, axes: tuple[tuple[int, ...], tuple[int, ...]]) -> Array:
    left = list(range(x1.ndim))
    partners = dict(zip(axes[1], axes[0], strict=True))
    right = [partners.get(axis, x1.ndim + axis) for axis in range(x2.ndim)]
    kept = [axis for axis in left + right if axis not in axes[0]]
    return _product(_term(x1, left), _term(x2, right), _letters(kept))


@handles("vecdot")
def _vecdot(x1: Array, x2: Array, *, axis: int) -> Array:
    first = xp.conj(x1) if x1.dtype.kind == "c" else x1
    left, right = _term(first, range(-x1.ndim, 0)), _term(x2, range(-x2.ndim, 0))
    return _product(left, right, _letters(range(-max(x1.ndim, x2.ndim), axis)))


def _letters(numbers: Iterable[int]) -> str:
    return "".join(chr(0x4E80 + number) for number in numbers)


def _term(x: Array, numbers: Iterable[int]) -> Term:
    return Term(x, _letters(numbers))


def _product(left: Term, right: Term, output: str, *, is_matmul: bool = False) -> Array:
    """Contract two terms. The result is sparse if both have absent zeros, or it is mostly empty."""
    terms = left, right
    if not (count := sum(has_absent_zeros(term.array) for term in terms)):
        extents = broadcast_extents(terms)
        left, right = (term.unstretched(extents) for term in terms)
        product = as_matmul(left, right, output, _without_absent_zeros).arranged(*output)
        return product if output else to_dense(product)
    is_dense = count == 1 and (is_matmul or fits_dense(terms, output))
    return contract(terms, output, is_dense=is_dense, blocks=len(output) * (count == 1))


def _without_absent_zeros(left: Array, right: Array) -> Array:
    if left.format != "dense" != right.format and left.shape[-2] == right.shape[-1] == 1:
        # Vectors may be too long to make dense.
        dtype, wide = left.dtype, accumulator(left.dtype)
        terms = xp.astype(left, wide) * xp.reshape(xp.astype(right, wide), left.shape)
        return xp.astype(xp.sum(terms, axis=-1, keepdims=True), dtype)
    return matrix_product(left, right)


@handles("einsum")
def _einsum(terms: Sequence[Term], output: str) -> Array:
    sparse = [term for term in terms if has_absent_zeros(term.array)]
    full = [set(term.labels) for term in terms if not has_absent_zeros(term.array)]

    def is_within_one(labels: Iterable[str]) -> bool:
        return any(set(labels) <= set(term.labels) for term in sparse)

    masks = [term for term in sparse if set(term.labels) <= set(output)]
    is_scaled_spgemm = all(map(is_within_one, full)) and not is_within_one(output)
    is_dense = bool(full) and not masks and not is_scaled_spgemm
    # Only what could have been dense gains dense axes.
    blocks = len(output) if is_dense else len(sparse[0].labels) - len(sparse_labels(sparse[0]))
    return contract(terms, output, is_dense=is_dense and fits_dense(terms, output), blocks=blocks)


@recorded
def masked_matmul(a: Array, b: Array, mask: SparseArray) -> SparseArray:
    """Return ``sparse_mask(a @ b, mask)``, computing the product only at the mask's entries.

    Parameters
    ----------
    a, b
        Dense matrices, ``(..., M, K)`` and ``(..., K, N)``. Their batches broadcast to the mask's.
    mask
        A sparse array of shape ``(..., M, N)``.

    Returns
    -------
    SparseArray
        On the mask's coordinates, with the operands' promoted dtype and fill value zero. Zeros are
        kept.

    Raises
    ------
    TypeError
        If `mask` is not sparse, or `a` or `b` is.
    ValueError
        If the shapes do not multiply to the mask's, or the devices differ.

    Notes
    -----
    It takes ``K`` multiplications for each of the mask's values. Memory follows those values, and
    at most a copy of each operand.

    Examples
    --------
    >>> a = xs.asarray([[1, 2], [3, 4]])
    >>> xs.to_numpy(xs.masked_matmul(a, a, xs.eye(2, format="csr")))
    array([[ 7,  0],
           [ 0, 22]])
    """
    check_mask(mask)
    a, b = extend.promoted(as_array(a, mask.device), as_array(b, mask.device))
    extend.check_same_device(a.device, mask.device)
    if not extend.all_dense(a, b):
        raise TypeError("a and b must be dense; call xs.to_dense, or use sparse_mask(a @ b, mask)")
    if not _fits(a.shape, b.shape, mask.shape):
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not multiply to {mask.shape}")
    keys, wide = widened(mask, mask.ndim)._pattern.keys(), accumulator(a.dtype)
    tables, rows = [], []
    for x, skipped in ((a, mask.ndim - 1), (b.mT, mask.ndim - 2)):
        weights = list(broadcast_weights((1,) * (mask.ndim - x.ndim) + x.shape[:-1]))
        weights.insert(skipped, 0)
        table = xp.astype(x, wide, copy=False)
        tables.append(reshaped(table, math.prod(x.shape[:-1]), x.shape[-1]))
        rows.append(regrid(keys, mask.shape, tuple(weights)))
    values = xp.astype(long_sddmm(*tables, *rows), a.dtype, copy=False)
    return assemble(mask._pattern, reshaped(values, *mask._values.shape), a.dtype.type(0))


def _fits(left: tuple[int, ...], right: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    if not all(2 <= len(each) <= len(shape) for each in (left, right)):
        return False
    stacks = (zip(each[-3::-1], shape[-3::-1], strict=False) for each in (left, right))
    broadcasts = all(own in (1, extent) for stack in stacks for own, extent in stack)
    return broadcasts and (*left[-2:], right[-1]) == (shape[-2], right[-2], shape[-1])
