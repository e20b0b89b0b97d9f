"""ReLU and leaky ReLU on the stored values."""

from __future__ import annotations

from array_api import Array
from array_api.extend import fused_off_host, recorded

from ..ops.channels import activate
from ..sparse import CooArray
from ._docstrings import documented_like
from ._floats import check_input, not_negative, on_sites, widened
from ._vjp import gradient_for, gradient_of, stored_like

gated = fused_off_host(activate)


@recorded
def relu(x: CooArray) -> CooArray:
    """Replace negative stored values by zero, keeping every site.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``, with only the channels dense.

    Returns
    -------
    CooArray
        New values on the coordinates of `x`.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero.

    Notes
    -----
    Time and memory follow the stored values.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-2.0], [3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.relu(x).values).T
    array([[0., 3.]])
    """
    return leaky_relu(x, 0)


@documented_like(relu)
@recorded
def leaky_relu(x: CooArray, negative_slope: float = 0.01) -> CooArray:
    """Multiply negative stored values by `negative_slope`.

    Its parameters are otherwise as for `relu`.

    Parameters
    ----------
    negative_slope
        Finite and not negative.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, or the slope is out of range.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-2.0], [3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.leaky_relu(x, 0.5).values).T
    array([[-1.,  3.]])
    """
    rows, slope = widened(check_input(x)._values), not_negative("negative_slope", negative_slope)
    return on_sites(x._pattern, gated(rows, rows, slope), x.dtype)


@gradient_of(relu, leaky_relu)
def _activation_gradient(
    upstream: Array, result: CooArray, x: CooArray, negative_slope: float = 0
) -> list[Array]:
    rows = widened(stored_like(upstream, result))
    return [gradient_for(x, gated(rows, widened(x._values), float(negative_slope)))]
