"""Einstein summation: opt_einsum orders the contractions, and each is one batch of products."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias

from . import _manipulation, _operands, _statistics, _type_functions, _utility
from ._array import Array
from ._dtypes import DTypeLike
from ._profile import recorded
from ._shapes import Shape
from ._typing import ArrayLike
from .linalg import diagonal

_Path: TypeAlias = Sequence[str | Sequence[int]]


class _Term(NamedTuple):
    """An array, and a letter for each of its axes."""

    array: Array
    labels: str

    @property
    def extents(self) -> dict[str, int]:
        return dict(zip(self.labels, self.array.shape, strict=True))


@recorded
def einsum(
    *operands: str | ArrayLike | Sequence[int | EllipsisType],
    dtype: DTypeLike | None = None,
    optimize: bool | str | _Path = True,
) -> Array:
    """Multiply arrays and sum over the axes that their subscripts name, as `numpy.einsum` does.

    Parameters
    ----------
    *operands
        The subscripts, such as ``"ij,jk->ik"``, and then a dense or sparse array for each term.
        NumPy's other form, in which a list of numbers follows each array, is taken too.
    dtype
        What to compute in. By default that which holds every operand.
    optimize
        The name of one of opt_einsum's strategies, or a path. True and False both let it choose.

    Returns
    -------
    Array
        Of the format that `matmul`, `multiply` and `sum` give for the steps. With one operand and
        nothing to sum, it may be a view.

    Raises
    ------
    ValueError
        If the subscripts are malformed, or do not suit the operands' shapes.

    Notes
    -----
    Operands are combined two at a time, in an order chosen from their shapes alone. Two dense ones
    may therefore meet before a sparse one would have thinned them: see `masked_matmul`.

    Examples
    --------
    >>> xs.einsum("ij,j->i", xs.eye(2, k=1, format="csr"), xs.asarray([3.0, 4.0]))
    Array([4., 0.], dtype=float64)
    """
    from opt_einsum import parser  # Not at the top, so that importing xsparse stays quick.

    if len(operands) < 2:
        raise ValueError("einsum needs subscripts and at least one array")
    subscripts, *given = operands
    if not isinstance(subscripts, str):
        subscripts, given = parser.convert_interleaved_input(operands)
    arrays = _operands.promoted(*given)
    if dtype is not None:
        arrays = [_type_functions.astype(x, dtype, copy=False) for x in arrays]
    strategy: str | tuple[tuple[int | str, ...], ...]
    if isinstance(optimize, bool | str):
        strategy = optimize if isinstance(optimize, str) else "auto"
    else:
        strategy = tuple(tuple(step) for step in optimize if not isinstance(step, str))
    for places, inputs, output in _steps(subscripts, tuple(x.shape for x in arrays), strategy):
        pairs = zip(places, inputs, strict=True)
        term, *others = (_without_repeats(_Term(arrays.pop(at), labels)) for at, labels in pairs)
        while others:
            other = others.pop(0)
            term = _product(term, other, output + "".join(each.labels for each in others))
        arrays.append(_arranged(_summed(term, output), output))
    return arrays[0]


@functools.lru_cache(maxsize=256)
def _steps(
    subscripts: str, shapes: tuple[Shape, ...], strategy: object
) -> list[tuple[tuple[int, ...], list[str], str]]:
    """List the operands that each step takes off the stack, their labels, and its result's."""
    import opt_einsum

    try:
        _, plan = opt_einsum.contract_path(subscripts, *shapes, shapes=True, optimize=strategy)
    except (IndexError, KeyError, ValueError) as error:
        raise ValueError(f"einsum cannot do {subscripts!r} for shapes {shapes}: {error}") from None
    steps = [(places, *formula.split("->")) for places, _, formula, *_ in plan.contraction_list]
    if sum(len(places) - 1 for places, *_ in steps) != len(shapes) - 1 or not steps:
        raise ValueError(f"the path {strategy} does not combine all {len(shapes)} operands")
    return [(places, inputs.split(","), output) for places, inputs, output in steps]


def _without_repeats(term: _Term) -> _Term:
    """Take the diagonal of each two axes that have one label."""
    x, labels = term
    while repeated := [label for label in labels if labels.count(label) > 1]:
        label = repeated[0]
        axes = labels.index(label), labels.rindex(label)
        if x.shape[axes[0]] != x.shape[axes[1]]:
            raise ValueError(f"the axes {label!r} of shape {term.array.shape} differ in extent")
        x = diagonal(_manipulation.moveaxis(x, axes, (-2, -1)))
        labels = labels[: axes[0]] + labels[axes[0] + 1 : axes[1]] + labels[axes[1] + 1 :] + label
    return _Term(x, labels)


def _summed(term: _Term, kept: str) -> _Term:
    x, labels = term
    if axes := [axis for axis, label in enumerate(labels) if label not in kept]:
        is_logical = x.dtype.kind == "b"
        x = (
            _utility.any(x, axis=axes)
            if is_logical
            else _statistics.sum(x, axis=axes, dtype=x.dtype)
        )
    return _Term(x, "".join(label for label in labels if label in kept))


def _arranged(term: _Term, *groups: str) -> Array:
    """Give the term an axis for each of `groups`, which merges those that it has of its labels."""
    if len(groups) == 1:
        groups = tuple(groups[0])
    x, extents = term.array, term.extents
    order = [term.labels.index(label) for label in "".join(groups) if label in extents]
    x = x if order == sorted(order) else _manipulation.permute_dims(x, order)
    shape = tuple(math.prod(extents.get(label, 1) for label in group) for group in groups)
    return x if shape == x.shape else _manipulation.reshape(x, shape)


def _without_stretched(term: _Term, other: _Term) -> _Term:
    """Drop the axes of extent one that only broadcast against `other`."""
    own, theirs = term.extents, other.extents
    labels = "".join(label for label in own if own[label] != 1 or theirs.get(label, 1) == 1)
    if labels == term.labels:
        return term
    return _Term(_manipulation.reshape(term.array, [own[label] for label in labels]), labels)


def _product(left: _Term, right: _Term, kept: str) -> _Term:
    left, right = _without_stretched(left, right), _without_stretched(right, left)
    left, right = _summed(left, kept + right.labels), _summed(right, kept + left.labels)
    extents = left.extents | right.extents
    inner = "".join(label for label in left.labels if label not in kept)
    if not inner:
        labels = "".join(label for label in dict.fromkeys(kept) if label in extents)
        return _Term(_arranged(left, labels) * _arranged(right, labels), labels)
    batch = "".join(label for label in left.labels if label in kept and label in right.labels)
    rows = "".join(label for label in left.labels if label not in right.labels)
    columns = "".join(label for label in right.labels if label not in left.labels)
    stack = [batch] if batch else []
    product = _arranged(left, *stack, rows, inner) @ _arranged(right, *stack, inner, columns)
    labels = batch + rows + columns
    product = _manipulation.reshape(product, [extents[label] for label in labels])
    return _Term(product if labels else product.toarray(), labels)
