"""Einstein summation. For dense operands opt_einsum orders the steps, each a batch of products."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

from . import _manipulation, _operands, _type_functions
from ._array import Array
from ._dtypes import DTypeLike
from ._profile import recorded
from ._router import delegate
from ._shapes import Shape
from ._terms import Term, as_matmul
from ._typing import ArrayLike
from .linalg import diagonal

_Path: TypeAlias = Sequence[str | Sequence[int]]
_Step: TypeAlias = tuple[tuple[int, ...], list[str], str]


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
        If an operand has absent zeros, the order is always chosen from the stored entries.

    Returns
    -------
    Array
        Sparse if every operand of several is, or if a sparse one keeps all its axes. Otherwise
        dense, unless it is large and mostly absent. One operand gives what `sum` does, and with
        nothing to sum perhaps a view.

    Raises
    ------
    ValueError
        If the subscripts are malformed, or do not suit the operands' shapes.

    Notes
    -----
    A term that has an absent zero contributes nothing, even beside NaN or infinity. Other operands
    are read only at a sparse one's entries, so time and memory follow those.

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
    inputs, output, steps = _plan(subscripts, tuple(x.shape for x in arrays), strategy)
    if len(arrays) > 1 and any(getattr(x, "fill_value", None) == 0 for x in arrays):
        return delegate("einsum", list(map(_without_repeats, arrays, inputs)), output)
    for places, inputs, output in steps:
        term, *others = map(_without_repeats, map(arrays.pop, places), inputs)
        while others:
            other = others.pop(0)
            term = _product(term, other, output + "".join(each.labels for each in others))
        arrays.append(term.summed(output).arranged(*output))
    return arrays[0] if arrays[0].format == "dense" else arrays[0].copy()  # It may be an operand.


@functools.lru_cache(maxsize=256)
def _plan(
    subscripts: str, shapes: tuple[Shape, ...], strategy: object
) -> tuple[list[str], str, list[_Step]]:
    """Return the labels of each operand and of the result, and the steps for dense operands.

    A step has the places of the operands that it takes off the stack, and the same two.
    """
    import opt_einsum

    try:
        _, plan = opt_einsum.contract_path(subscripts, *shapes, shapes=True, optimize=strategy)
    except (IndexError, KeyError, ValueError) as error:
        raise ValueError(f"einsum cannot do {subscripts!r} for shapes {shapes}: {error}") from None
    steps = [(places, *formula.split("->")) for places, _, formula, *_ in plan.contraction_list]
    if sum(len(places) - 1 for places, *_ in steps) != len(shapes) - 1 or not steps:
        raise ValueError(f"the path {strategy} does not combine all {len(shapes)} operands")
    split = [(places, inputs.split(","), output) for places, inputs, output in steps]
    return plan.input_subscripts.split(","), plan.output_subscript, split


def _without_repeats(x: Array, labels: str) -> Term:
    """Take the diagonal of each two axes that have one label."""
    shape = x.shape
    while repeated := [label for label in labels if labels.count(label) > 1]:
        label = repeated[0]
        axes = labels.index(label), labels.rindex(label)
        if x.shape[axes[0]] != x.shape[axes[1]]:
            raise ValueError(f"the axes {label!r} of shape {shape} differ in extent")
        x = diagonal(_manipulation.moveaxis(x, axes, (-2, -1)))
        labels = labels[: axes[0]] + labels[axes[0] + 1 : axes[1]] + labels[axes[1] + 1 :] + label
    return Term(x, labels)


def _product(left: Term, right: Term, kept: str) -> Term:
    left, right = left.unstretched(right.extents), right.unstretched(left.extents)
    left, right = left.summed(kept + right.labels), right.summed(kept + left.labels)
    if set(left.labels) <= set(kept):
        labels = "".join(each for each in dict.fromkeys(kept) if each in left.labels + right.labels)
        return Term(left.arranged(*labels) * right.arranged(*labels), labels)
    product = as_matmul(left, right, kept, operator.matmul)
    return product if product.labels else Term(product.array.toarray(), "")
