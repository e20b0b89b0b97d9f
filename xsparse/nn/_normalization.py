"""Batch normalisation, and folding it into a convolution."""

from __future__ import annotations

from typing import Any, NamedTuple

import array_api as xp
from array_api import Array
from array_api.extend import as_array, fused_off_host, recorded

from ..ops.channels import activate, channel_sums, scale_channels
from ..sparse import CooArray
from . import _floats
from ._floats import LINEAR, Activation, as_float, check_input, per_channel, widened
from ._mixing import check_may_mix
from ._vjp import gradient_of, gradients_for, stored_like


@recorded
def batch_statistics(x: CooArray) -> tuple[Array, Array]:
    """Measure each channel over the stored sites.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``, with only the channels dense.

    Returns
    -------
    mean, variance
        Array: Dense ``(C,)``, float32 for float16 input, and zero without sites. The variance is
        biased.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero.

    Notes
    -----
    It takes two passes over the stored values, and at most their memory again.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[1.0], [5.0]], (1, 4, 4, 4, 1))
    >>> [xs.to_numpy(part) for part in xs.nn.batch_statistics(x)]
    [array([3.]), array([4.])]
    """
    return moments(widened(check_input(x)._values))


@recorded
def batch_norm(
    x: CooArray,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    mean: Array | None = None,
    variance: Array | None = None,
    eps: float = 1e-5,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Return ``(x - mean) / sqrt(variance + eps) * weight + bias`` at the stored sites.

    Parameters
    ----------
    x
        COO of shape ``(N, D, H, W, C)`` or ``(N, H, W, C)``, of floats. The result has its dtype.
    weight, bias
        ``(C,)``. By default one and zero.
    mean, variance
        Running statistics, both ``(C,)``. Without them, as in training, `batch_statistics` are
        used, and the gradient passes through those too.
    eps
        Keeps the divisor from zero.
    activation, negative_slope
        As for `conv3d`.

    Returns
    -------
    CooArray
        New values on the coordinates of `x`.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or a parameter is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, a parameter has another shape or
        device, only one of `mean` and `variance` is given, or a setting is out of range.

    Notes
    -----
    Time and memory follow the stored values. The batch's own statistics take two more passes.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[1.0], [5.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.batch_norm(x, eps=0).values).T
    array([[-1.,  1.]])
    """
    rows = widened(check_input(x)._values)
    slope = _floats.slope_of(activation, negative_slope)
    normalized, _ = normalize(rows, weight, bias, mean, variance, eps, slope)
    return _floats.on_sites(x._pattern, normalized, x.dtype)


@recorded
def fold_batch_norm(
    weight: Array,
    bias: Array | None,
    *,
    mean: Array,
    variance: Array,
    scale: Array | None = None,
    shift: Array | None = None,
    eps: float = 1e-5,
) -> tuple[Array, Array]:
    """Return the weight and bias of one convolution that does the work of it and a `batch_norm`.

    Parameters
    ----------
    weight, bias
        The convolution's. The results have the dtype of `weight`.
    mean, variance, scale, shift, eps
        The normalisation's. `scale` and `shift` are its own weight and bias.

    Returns
    -------
    weight, bias
        Array: New arrays, of the shape of `weight` and ``(C_out,)``.

    Raises
    ------
    TypeError
        If an argument is not dense floats.
    ValueError
        If `weight` does not have 4 or 5 axes, another argument is not ``(C_out,)`` on its device,
        `mean` or `variance` is None, or `eps` is negative.

    Examples
    --------
    >>> weight, bias = xs.nn.fold_batch_norm(
    ...     xs.ones((1, 1, 1, 1, 1)), None, mean=[3.0], variance=[4.0], eps=0
    ... )
    >>> xs.to_numpy(weight).ravel(), xs.to_numpy(bias)
    (array([0.5]), array([-1.5]))
    """
    weight = as_array(weight)
    wide = widened(_floats.parameter("weight", weight, weight))
    if weight.ndim not in (4, 5):
        raise ValueError(
            f"weight has shape {weight.shape}; expected (..., C_in, C_out), 4 or 5 axes"
        )
    if mean is None:
        raise ValueError("only running statistics can be folded; pass both mean and variance")
    norm = Norm.of(wide, scale, shift, mean, variance, eps)
    folded = norm.fold(wide, bias)
    return as_float(folded[0], weight.dtype), as_float(folded[1], weight.dtype)


class Norm(NamedTuple):
    """A normalisation's numbers for each channel, in the precision of the rows."""

    mean: Array
    variance: Array
    reciprocal: Array
    gain: Array
    shift: Array
    follows_batch: bool

    @classmethod
    def of(
        cls, rows: Array, weight: object, bias: object, mean: object, variance: object, eps: float
    ) -> Norm:
        """Check the arguments of `batch_norm`."""
        if (mean is None) != (variance is None):
            raise ValueError("pass both mean and variance, or neither to use the batch's own")
        follows_batch = mean is None
        mean, variance = moments(rows) if follows_batch else (mean, variance)
        mean = _channels("mean", mean, rows, default=0)
        variance = _channels("variance", variance, rows, default=1)
        reciprocal = 1 / xp.sqrt(variance + _floats.not_negative("eps", eps))
        gain = _channels("weight", weight, rows, default=1)
        shift = _channels("bias", bias, rows, default=0)
        return cls(mean, variance, reciprocal, gain * reciprocal, shift, follows_batch)

    def fold(self, weight: Array, bias: Array | None) -> tuple[Array, Array]:
        """Return the weight and bias of a convolution that normalises its output too."""
        offset = _channels("bias", bias, weight, default=0) - self.mean
        return weight * self.gain, offset * self.gain + self.shift


_norm_of = fused_off_host(Norm.of)


@fused_off_host
def normalize(
    rows: Array,
    weight: object,
    bias: object,
    mean: object,
    variance: object,
    eps: float,
    slope: float,
) -> tuple[Array, Norm]:
    """Normalise and activate rows."""
    norm = Norm.of(rows, weight, bias, mean, variance, eps)
    return scale_channels(rows, norm.mean, norm.gain, norm.shift, slope), norm


@fused_off_host
def norm_gradients(
    upstream: Array, rows: Array, output: Array | None, norm: Norm, slope: float
) -> tuple[Array, Array, Array]:
    """Return the gradients of rows, weight and bias. Only an activation needs `output`."""
    passed = upstream if output is None else activate(upstream, output, slope)
    for_bias, products = channel_sums(passed, rows, None, norm.mean)
    for_weight = products * norm.reciprocal
    if not norm.follows_batch:
        return scale_channels(passed, None, norm.gain, None, LINEAR), for_weight, for_bias
    share = norm.gain / -max(rows.shape[0], 1)
    factors = norm.mean, share * for_weight * norm.reciprocal, share * for_bias
    return scale_channels(rows, *factors, LINEAR, passed, norm.gain), for_weight, for_bias


@fused_off_host
def total_per_channel(rows: Array) -> Array:
    """Sum rows, in an order that does not depend on the threads."""
    return channel_sums(rows, rows, None, None)[0]


@fused_off_host
def moments(rows: Array) -> tuple[Array, Array]:
    """Return the mean and biased variance of rows, in two passes so that nothing cancels."""
    check_may_mix("taking a batch's statistics")
    count = max(rows.shape[0], 1)
    guess = total_per_channel(rows) / count
    error, squares = (each / count for each in channel_sums(rows, rows, guess, guess))
    return guess + error, xp.maximum(squares - error * error, 0)


def _channels(name: str, obj: object, like: Array, default: int) -> Array:
    array = per_channel(name, obj, like)
    if array is None:
        return xp.full(like.shape[-1], default, dtype=like.dtype, device=like.device)
    return as_float(array, like.dtype)


@gradient_of(batch_norm)
def _gradient(upstream: Array, result: CooArray, x: CooArray, **given: Any) -> list[Array | None]:
    rows, passed = widened(x._values), widened(stored_like(upstream, result))
    slope = _floats.slope_of(given.pop("activation"), given.pop("negative_slope"))
    output = None if slope == LINEAR else widened(result._values)
    arguments = x, *(per_channel(name, given[name], x) for name in ("weight", "bias"))
    norm = _norm_of(rows, **given)
    return gradients_for(arguments, norm_gradients(passed, rows, output, norm, slope))
