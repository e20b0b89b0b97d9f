"""Activations of stored values. A site stays even if all its channels become zero."""

from __future__ import annotations

from array_api import Array
from array_api.extend import recorded

from ..ops.channels import activate
from ..sparse import CooArray
from ._floats import check_input, not_negative, on_sites, widened
from ._vjp import gradient_for, gradient_of, stored_like


@recorded
def relu(x: CooArray) -> CooArray:
    """Replace negative stored values by zero, keeping every site.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-2.0], [3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.relu(x).values).T
    array([[0., 3.]])
    """
    return leaky_relu(x, 0)


@recorded
def leaky_relu(x: CooArray, negative_slope: float = 0.01) -> CooArray:
    """Multiply negative stored values by `negative_slope`.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-2.0], [3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.leaky_relu(x, 0.5).values).T
    array([[-1.,  3.]])
    """
    rows, slope = widened(check_input(x).values), not_negative("negative_slope", negative_slope)
    return on_sites(x._pattern, activate(rows, rows, slope), x.dtype)


@gradient_of(relu, leaky_relu)
def _gradient(
    upstream: Array, result: CooArray, x: CooArray, negative_slope: float = 0
) -> list[Array]:
    rows = widened(stored_like(upstream, result))
    return [gradient_for(x, activate(rows, widened(x.values), float(negative_slope)))]
