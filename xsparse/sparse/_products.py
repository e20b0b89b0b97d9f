"""matmul, tensordot and vecdot with a sparse operand, each as one batch of matrix products."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import array_api as xp
from array_api import Array, extend
from array_api.extend import as_array, handles, recorded, reshaped

from ..ops.keys import regrid
from ..ops.products import paired_dots
from ..ops.reductions import accumulator
from ._arrays import SparseArray, assemble
from ._broadcast import broadcast_weights
from ._convert import prune, to_dense
from ._dense_product import plain_product, times_dense
from ._layout import widened
from ._lookup import check_mask
from ._sparse_product import times_sparse

Labels = Sequence[Hashable]
_LONGEST_DOT = 2**13


@handles("matmul")
def _matmul(x1: Array, x2: Array) -> Array:
    if (product := plain_product(x1, x2)) is not None:
        return product
    left = [*range(2 - x1.ndim, 0), *["row"] * (x1.ndim > 1), "inner"]
    right = [*range(2 - x2.ndim, 0), "inner", *["column"] * (x2.ndim > 1)]
    batch = range(2 - max(x1.ndim, x2.ndim), 0)
    free = [label for label in ("row", "column") if label in left + right]
    return _contract(x1, left, x2, right, [*batch, *free])


@handles("tensordot")
def _tensordot(x1: Array, x2: Array, *, axes: tuple[tuple[int, ...], tuple[int, ...]]) -> Array:
    left = list(range(x1.ndim))
    partners = dict(zip(axes[1], axes[0], strict=True))
    right = [partners.get(axis, x1.ndim + axis) for axis in range(x2.ndim)]
    return _contract(x1, left, x2, right, [a for a in left + right if a not in axes[0]])


@handles("vecdot")
def _vecdot(x1: Array, x2: Array, *, axis: int) -> Array:
    first = xp.conj(x1) if x1.dtype.kind == "c" else x1
    kept = range(-max(x1.ndim, x2.ndim), axis)
    return _contract(first, range(-x1.ndim, 0), x2, range(-x2.ndim, 0), kept)


def _contract(x1: Array, left: Labels, x2: Array, right: Labels, kept: Labels) -> Array:
    """Sum the product over every label that is not `kept`, as ``einsum`` would."""
    first, second = (dict(zip(n, x.shape, strict=True)) for x, n in ((x1, left), (x2, right)))
    inner = [label for label in left if label not in kept]
    batch = [label for label in kept if first.get(label, 1) == second.get(label, 1)]
    # An axis that one side only broadcasts along is free in the other, so nothing is expanded.
    rows = [label for label in kept if label not in batch and second.get(label, 1) == 1]
    columns = [label for label in kept if label not in batch and label not in rows]
    extents = {label: first.get(label, 1) for label in [*batch, *rows, *inner]}
    extents |= {label: second[label] for label in columns}

    def as_batch(x: Array, labels: Labels, *groups: Labels) -> Array:
        order = [labels.index(label) for group in groups for label in group if label in labels]
        order += [axis for axis in range(x.ndim) if axis not in order]
        x = x if order == sorted(order) else xp.permute_dims(x, order)
        return xp.reshape(x, [math.prod(extents[label] for label in group) for group in groups])

    wide = accumulator(x1.dtype)
    product = _multiply(
        xp.astype(as_batch(x1, left, batch, rows, inner), wide, copy=False),
        xp.astype(as_batch(x2, right, batch, inner, columns), wide, copy=False),
    )
    if wide != x1.dtype:
        product = xp.astype(product, x1.dtype)
        if isinstance(product, SparseArray):
            product = prune(product._pattern, product._values, product._fill)
    labels = [*batch, *rows, *columns]
    product = xp.reshape(product, [extents[label] for label in labels])
    if labels != list(kept):
        product = xp.permute_dims(product, [labels.index(label) for label in kept])
    return product if kept else to_dense(product)


def _multiply(left: Array, right: Array) -> Array:
    if isinstance(left, SparseArray) and isinstance(right, SparseArray):
        if left._fill == 0 and right._fill == 0:
            return times_sparse(left, right)
        if left.shape[1] == right.shape[2] == 1:
            return xp.sum(left * xp.reshape(right, left.shape), axis=2, keepdims=True)
        # Absent entries now contribute everywhere, so the product is dense by nature.
        if left.size < right.size:
            left = to_dense(left)
        else:
            right = to_dense(right)
    if isinstance(left, SparseArray):
        return times_dense(left, right, transposed=False)
    assert isinstance(right, SparseArray)
    return times_dense(right, left.mT, transposed=True).mT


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
    values = xp.astype(_long_dots(tables, rows), a.dtype, copy=False)
    return assemble(mask._pattern, reshaped(values, *mask._values.shape), a.dtype.type(0))


def _long_dots(tables: list[Array], rows: list[Array]) -> Array:
    """Do `paired_dots` by halves, as its error grows with the length of a row."""
    if (width := tables[0].shape[1]) <= _LONGEST_DOT:
        return paired_dots(*tables, *rows)
    first = _long_dots([table[:, : width // 2] for table in tables], rows)
    return first + _long_dots([table[:, width // 2 :] for table in tables], rows)


def _fits(left: tuple[int, ...], right: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    if not all(2 <= len(each) <= len(shape) for each in (left, right)):
        return False
    stacks = (zip(each[-3::-1], shape[-3::-1], strict=False) for each in (left, right))
    broadcasts = all(own in (1, extent) for stack in stacks for own, extent in stack)
    return broadcasts and (*left[-2:], right[-1]) == (shape[-2], right[-2], shape[-1])
