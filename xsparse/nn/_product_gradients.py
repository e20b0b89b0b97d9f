"""The gradients of `matmul` and `masked_matmul`.

Each is an `einsum`. For a sparse operand its pattern is one more factor, so the product is worked
out only at its entries.
"""

from __future__ import annotations

import string

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, as_array

from ..sparse import SparseArray, masked_matmul, sparse_mask, to_dense
from ..sparse.internal import assemble
from ._vjp import gradient_for, gradient_of, stored_like


@gradient_of(xp.matmul)
def _matmul(upstream: Array, result: Array, x1: ArrayLike, x2: ArrayLike) -> list[Array | None]:
    left, right = as_array(x1, result.device), as_array(x2, result.device)
    rows, columns = "I" * (left.ndim > 1), "K" * (right.ndim > 1)
    batch = result.shape[: result.ndim - len(rows + columns)]
    labels = _batch_labels(left, batch, "Y") + rows + "J"
    other_labels = _batch_labels(right, batch, "Z") + "J" + columns
    given = string.ascii_lowercase[: len(batch)] + rows + columns, upstream
    sides = (labels, left), (other_labels, right)
    return [_gradient(*sides[own], sides[1 - own], given) for own in range(2)]


@gradient_of(masked_matmul)
def _masked_matmul(
    upstream: Array, result: SparseArray, a: ArrayLike, b: ArrayLike, mask: SparseArray
) -> list[Array | None]:
    return _matmul(sparse_mask(upstream, result), result, a, b)


def _batch_labels(x: Array, batch: tuple[int, ...], stretched: str) -> str:
    """Label the batch axes of `x` as the result's are, but for those that were broadcast."""
    axes = range(len(batch) - max(x.ndim - 2, 0), len(batch))
    return "".join(
        string.ascii_lowercase[axis] if own == batch[axis] else stretched
        for own, axis in zip(x.shape, axes, strict=False)
    )


def _gradient(labels: str, x: Array, *factors: tuple[str, Array]) -> Array | None:
    if x.dtype.kind != "f":
        return None
    if isinstance(x, SparseArray):
        factors += ((labels, assemble(x._pattern, xp.ones_like(x._values), x.dtype.type(0))),)
    subscripts, operands = zip(*factors, strict=True)
    kept = labels.replace("Y", "").replace("Z", "")
    product = xp.reshape(xp.einsum(f"{','.join(subscripts)}->{kept}", *operands), x.shape)
    found = stored_like(product, x) if isinstance(x, SparseArray) else to_dense(product)
    return gradient_for(x, xp.asarray(found, copy=True))
