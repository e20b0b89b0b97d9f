"""Arrays with labelled axes, and how the contraction of two becomes one matrix product."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from . import _manipulation, _statistics, _utility
from ._array import Array


class Term(NamedTuple):
    """An operand of an Einstein summation: an array, and a letter for each of its axes."""

    array: Array
    labels: str

    @property
    def extents(self) -> dict[str, int]:
        """The extent of each label."""
        return dict(zip(self.labels, self.array.shape, strict=True))

    def summed(self, kept: str) -> Term:
        """Sum over the labels that are not `kept`, in the array's own dtype."""
        x, labels = self
        axes = [axis for axis, label in enumerate(labels) if label not in kept]
        if axes and x.dtype.kind == "b":
            x = _utility.any(x, axis=axes)
        elif axes:
            x = _statistics.sum(x, axis=axes, dtype=x.dtype)
        return Term(x, "".join(label for label in labels if label in kept))

    def arranged(self, *groups: str) -> Array:
        """Give the array an axis for each group of labels, which merges those that it has."""
        x, extents = self.array, self.extents
        order = [self.labels.index(label) for label in "".join(groups) if label in extents]
        x = x if order == sorted(order) else _manipulation.permute_dims(x, order)
        shape = tuple(math.prod(extents.get(label, 1) for label in group) for group in groups)
        return x if shape == x.shape else _manipulation.reshape(x, shape)

    def unstretched(self, extents: dict[str, int]) -> Term:
        """Drop the axes of extent one that only broadcast against other `extents`."""
        own = self.extents
        labels = "".join(label for label in own if own[label] != 1 or extents.get(label, 1) == 1)
        if labels == self.labels:
            return self
        return Term(_manipulation.reshape(self.array, [own[label] for label in labels]), labels)


def as_matmul(left: Term, right: Term, kept: str, matmul: Callable[[Array, Array], Array]) -> Term:
    """Sum the product over the shared labels that are not `kept`.

    `matmul` is given two matrices, or two batches of as many.
    """
    extents = left.extents | right.extents
    shared = [label for label in left.labels if label in right.labels]
    batch = "".join(label for label in shared if label in kept)
    inner = "".join(label for label in shared if label not in kept)
    rows = "".join(label for label in left.labels if label not in shared)
    columns = "".join(label for label in right.labels if label not in shared)
    stack, labels = [batch] if batch else [], batch + rows + columns
    product = matmul(left.arranged(*stack, rows, inner), right.arranged(*stack, inner, columns))
    shape = tuple(extents[label] for label in labels)
    return Term(
        product if shape == product.shape else _manipulation.reshape(product, shape), labels
    )
