"""Blocks of columns that are orthonormal in the inner product ``x.conj() @ B(y)``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import DType, HostArray

from ._linear_operator import Product
from ._vectors import conjugate

_MAX_PASSES = 3
# A pass that leaves less of a squared length loses digits, so needs another.
_MIN_SAFE_SHARE = 0.01
_ROUNDING_MARGIN = 16


class Block(NamedTuple):
    """Columns, with their products. One that is the identity's, or is not taken yet, is `V`."""

    V: Array
    AV: Array
    BV: Array

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.V.shape[1]

    def times(self, weights: HostArray) -> Block:
        """Return some combinations of the columns."""
        sent = on_device(weights, self.V.dtype, self.V.device)
        return self._mapped(lambda part: self[part] @ sent)

    def joined(self, other: Block) -> Block:
        """Return these columns, and then those of `other`."""
        return self._mapped(lambda part: xp.concat([self[part], other[part]], axis=1))

    def _mapped(self, make: Callable[[int], Array]) -> Block:
        V = make(0)
        return Block(V, *(V if self[part] is self.V else make(part) for part in (1, 2)))


def gram(x: Array, y: Array) -> Array:
    """Return the inner product of each column of `x` with each of `y`."""
    return conjugate(x).mT @ y


def on_device(numbers: HostArray, dtype: DType, device: Device) -> Array:
    """Round a few numbers of the host's to `dtype`, and send them."""
    with np.errstate(over="ignore"):
        return xp.asarray(numbers.astype(dtype, order="C"), device=device)


def orthonormalized(x: Array, B: Product, others: Sequence[Block]) -> Block | None:
    """Return a basis of what `x` has outside the `others`, or None if that is only rounding.

    The Gram matrix is diagonalised (Stathopoulos and Wu, 2002), so dependent columns drop out. The
    columns of `x` should have norms near one.
    """
    wide, eps = np.promote_types(x.dtype, np.float64), float(np.finfo(x.dtype).eps)
    for _ in range(_MAX_PASSES):
        parts = []
        for other in others:
            parts.append(gram(other.BV, x))
            x = x - other.V @ parts[-1]
        block, count = Block(x, x, B(x)), x.shape[1]
        numbers = xp.to_numpy(xp.concat([gram(x, block.BV), *parts])).astype(wide)
        squares = numbers.diagonal().real
        if not np.isfinite(numbers).all() or (squares < 0).any():
            raise _indefinite()
        before = squares + np.sum(np.abs(numbers[count:]) ** 2, axis=0)
        if not (is_new := squares > (_ROUNDING_MARGIN * eps) ** 2 * before).any():
            return None
        scales = np.where(is_new, 1 / np.sqrt(np.where(is_new, squares, 1.0)), 0.0)
        values, vectors = np.linalg.eigh(scales[:, None] * numbers[:count] * scales)
        if values[0] < -(eps**0.25) * values[-1]:
            raise _indefinite()
        is_kept = values > _ROUNDING_MARGIN * eps * values[-1]
        block = block.times(scales[:, None] * vectors[:, is_kept] / np.sqrt(values[is_kept]))
        share = (squares[is_new] / before[is_new]).min() * values[is_kept][0]
        if share > _MIN_SAFE_SHARE:
            break
        x = block.V
    return block


def _indefinite() -> ValueError:
    return ValueError("B must be positive definite, and finite")
