"""Gradients: `vjp`, and the table of rules behind it."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.extend import ArrayLike, as_array, check_same_device, recorded_as, strides

from ..sparse import SparseArray, to_dense
from ..sparse.internal import assemble, blocks_at
from ._floats import as_float
from ._rulebook import Rulebook

_Result = TypeVar("_Result")
_Rule = TypeVar("_Rule", bound=Callable[..., Sequence[object]])

# Each is an array, a list of them or None, as the argument in its place is.
Gradients: TypeAlias = tuple[Any, ...]

_rules: dict[Callable[..., object], Callable[..., Sequence[object]]] = {}


def vjp(
    function: Callable[..., _Result], /, *arguments: object, **options: object
) -> tuple[_Result, Callable[[Array], Gradients]]:
    """Call a layer or core operation, and return its result with the function for its gradients.

    That function takes the gradient of the result: an array of the result's shape, dense or sparse.
    It returns a gradient for each positional argument, or None for one that has none, such as an
    index. A sparse argument's gradient is sparse, on the same coordinates. The gradients are those
    of this call, whatever is written to its arguments or its result afterwards.

    Parameters
    ----------
    function
        A layer of `xs.nn`, a selection, `sparse_mask`, `to_dense`, `add`, `subtract`, `multiply`,
        `divide`, `matmul`, `masked_matmul` or `scatter_reduce`.
    *arguments, **options
        What to call it with.

    Returns
    -------
    result
        object: What `function` returned.
    pullback
        Callable: The function for its gradients. It raises `ValueError` for an array of another
        shape or device.

    Raises
    ------
    TypeError
        If `function` has no gradient, or its result is not real floats.

    Notes
    -----
    It costs what `function` does, and a copy of the arguments and of a sparse result. A layer's
    pullback reuses its pairs, and a convolution's does twice the arithmetic of the forward pass.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [2], [3]], [[2.0]], (1, 8, 8, 8, 1))
    >>> y, pullback = xs.nn.vjp(xs.nn.subm_conv3d, x, xs.full((1, 1, 1, 1, 1), 3.0))
    >>> for_x, for_weight = pullback(y.with_values(xs.ones_like(y.values)))
    >>> xs.to_numpy(for_x.values), xs.to_numpy(for_weight).ravel()
    (array([[3.]]), array([2.]))
    """
    name = getattr(function, "__name__", repr(function))
    if function not in _rules:
        known = ", ".join(sorted(each.__name__ for each in _rules))
        raise TypeError(f"{name} has no gradient; vjp takes one of {known}")
    result = function(*arguments, **options)
    call = inspect.signature(function).bind(*arguments, **options)
    call.apply_defaults()
    output = cast("Array", result[0] if isinstance(result, tuple) else result)
    if output.dtype.kind != "f":
        raise TypeError(f"a gradient needs real floats, but {name} gave {output.dtype}")
    given = {key: private_copy(value, output.device) for key, value in call.arguments.items()}
    output = private_copy(output, output.device) if isinstance(output, SparseArray) else output

    @recorded_as(f"{name}_gradient")
    def pullback(upstream: Array) -> Gradients:
        gradients = _rules[function](_checked(upstream, output), output, **given)
        return (*gradients, *[None] * len(arguments))[: len(arguments)]

    return result, pullback


def private_copy(argument: Any, device: Device) -> Any:
    """Copy an argument that is read later, by when the user may have written to it."""
    if isinstance(argument, list | tuple):
        return tuple(private_copy(each, device) for each in argument)
    if isinstance(argument, SparseArray):  # It keeps the pattern, and with it the rulebooks.
        return argument.copy()
    if isinstance(argument, np.ndarray) or not hasattr(argument, "__dlpack__"):
        return argument if isinstance(argument, Rulebook) else copy.deepcopy(argument)
    array = as_array(argument, device)
    if array.format == "dense" and not all(steps := strides(array)):
        distinct = array[tuple(slice(None if step else 1) for step in steps)]
        return xp.broadcast_to(xp.asarray(distinct, copy=True), array.shape)
    return xp.asarray(array, copy=True)


def gradient_of(*functions: Callable[..., object]) -> Callable[[_Rule], _Rule]:
    """Register ``rule(upstream, result, **arguments)``: the gradients of the leading arguments.

    A rule must not read the values of a dense result, which the user may have changed.
    """

    def register(rule: _Rule) -> _Rule:
        _rules.update(dict.fromkeys(functions, rule))
        return rule

    return register


def stored_like(source: Array, like: Array) -> Array:
    """Return what `source`, which broadcasts to the shape of `like`, holds at its stored values."""
    if not isinstance(like, SparseArray):
        return xp.broadcast_to(to_dense(source), like.shape)
    return xp.broadcast_to(blocks_at(source, like._pattern, like.ndim), like._values.shape)


def gradient_for(x: Array, values: Array) -> Array:
    """Give the gradients of `x`'s stored values the layout and dtype of `x`."""
    values = as_float(values, x.dtype)
    return assemble(x._pattern, values, x.dtype.type(0)) if isinstance(x, SparseArray) else values


def gradients_for(xs: Sequence[Array | None], found: Sequence[Array | None]) -> list[Array | None]:
    """Do `gradient_for` for each argument that was given and has a gradient."""
    pairs = zip(xs, found, strict=True)
    return [None if x is None or rows is None else gradient_for(x, rows) for x, rows in pairs]


def _checked(upstream: ArrayLike, result: Array) -> Array:
    array = as_array(upstream, result.device)
    check_same_device(result.device, array.device)
    if array.shape != result.shape:
        hint = "; for a row per entry, pass result.with_values(rows)"
        raise ValueError(
            f"the gradient has shape {array.shape}; expected the result's {result.shape}"
            + hint * isinstance(result, SparseArray)
        )
    return xp.astype(array, result.dtype, copy=False)
