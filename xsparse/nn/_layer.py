"""A convolution's checked arguments, from which follow its result and its gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import array_api as xp
from array_api import Array
from array_api.extend import reshaped

from ..ops.reductions import accumulator
from ..sparse import CooArray
from ._filters import Filters, check_filters
from ._floats import Activation, as_float, check_input, on_sites, parameter, slope_of, widened
from ._geometry import Geometry, PerAxis, centred, make_window, transposed
from ._rulebook import Link, find_inverse_link, find_link
from ._vjp import gradient_for, gradient_of, stored_like

_Function = TypeVar("_Function", bound=Callable[..., CooArray])


class Layer(NamedTuple):
    """A convolution that is ready to run."""

    x: CooArray
    filters: Filters
    link: Link
    size: tuple[int, ...]

    def forward(self) -> CooArray:
        """Return the result."""
        x, filters, (pairs, outputs), _ = self
        dtype = xp.result_type(*(part.dtype for part in (x, *filters[:2]) if part is not None))
        features = as_float(x.values, accumulator(dtype))
        return on_sites(outputs, filters.apply(features, pairs, outputs.nnz), dtype)

    def backward(self, upstream: Array, result: CooArray) -> list[Array | None]:
        """Return the gradients of the input, the weight and the bias."""
        x, filters, link, size = self
        rows = widened(stored_like(upstream, result))
        features = as_float(x.values, rows.dtype)
        for_x, by_tap, for_bias = filters.gradients(rows, features, result.values, link.pairs)
        assert by_tap is not None
        found = for_x, reshaped(by_tap, *size, *by_tap.shape[1:]), for_bias
        return [
            None if part is None or values is None else gradient_for(part, values)
            for part, values in zip((x, *filters[:2]), found, strict=True)
        ]


def prepare(
    kind: str,
    rank: int,
    x: CooArray,
    weight: Array,
    bias: Array | None,
    groups: int,
    activation: Activation,
    negative_slope: float,
    rulebook: object = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    output_padding: PerAxis = 0,
) -> Layer:
    """Check the arguments of a public convolution, and find its pairs."""
    sites = check_input(x, rank)._pattern
    weight = parameter("weight", weight, x)
    filters = check_filters(x, weight, bias, groups, slope_of(activation, negative_slope))
    window = make_window(rank, weight.shape[:rank], stride, padding, dilation)
    if kind == "inverse":
        return Layer(x, filters, find_inverse_link(sites, window.size, rulebook), window.size)
    if kind == "transposed":
        geometry = transposed(window, output_padding)
    else:
        geometry = centred(window) if kind == "submanifold" else Geometry(window)
    return Layer(x, filters, find_link(sites, geometry, rulebook), window.size)


def convolution(kind: str, rank: int) -> Callable[[_Function], _Function]:
    """Give a public convolution its gradient. Its arguments are named as those of `prepare`."""

    def register(function: _Function) -> _Function:
        @gradient_of(function)
        def rule(upstream: Array, result: CooArray, **arguments: Any) -> list[Array | None]:
            return prepare(kind, rank, **arguments).backward(upstream, result)

        return function

    return register
