"""Sparse convolution in two and three dimensions: ordinary, submanifold, transposed and inverse."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import array_api as xp
from array_api import Array
from array_api.extend import recorded, reshaped

from ..sparse import CooArray
from ._filters import Filters, check_filters
from ._floats import Activation, as_float, check_input, on_sites, parameter, slope_of
from ._geometry import Geometry, PerAxis, centred, make_window, transposed
from ._rulebook import Link, Rulebook, find_inverse_link, find_link
from ._vjp import gradient_of, gradients_for, stored_like

_Function = TypeVar("_Function", bound=Callable[..., CooArray])


class _Layer(NamedTuple):
    """A convolution that is ready to run."""

    x: CooArray
    filters: Filters
    link: Link
    size: tuple[int, ...]

    def forward(self) -> CooArray:
        """Return the result."""
        x, filters, (pairs, outputs), _ = self
        dtype = xp.result_type(*(part.dtype for part in (x, *filters[:2]) if part is not None))
        features = as_float(x.values, dtype)
        return on_sites(outputs, filters.apply(features, pairs, outputs.nnz), dtype)

    def backward(self, upstream: Array, result: CooArray) -> list[Array | None]:
        """Return the gradients of the input, the weight and the bias."""
        x, filters, link, size = self
        rows = stored_like(upstream, result)
        for_x, by_tap, for_bias = filters.gradients(rows, x.values, result.values, link.pairs)
        assert by_tap is not None
        found = for_x, reshaped(by_tap, *size, *by_tap.shape[1:]), for_bias
        return gradients_for((x, filters.weights, filters.bias), found)


def _prepare(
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
) -> _Layer:
    """Check the arguments of a public convolution, and find its pairs."""
    sites = check_input(x, rank)._pattern
    weight = parameter("weight", weight, x)
    filters = check_filters(x, weight, bias, groups, slope_of(activation, negative_slope))
    window = make_window(rank, weight.shape[:rank], stride, padding, dilation)
    if kind == "inverse":
        return _Layer(x, filters, find_inverse_link(sites, window.size, rulebook), window.size)
    if kind == "transposed":
        geometry = transposed(window, output_padding)
    else:
        geometry = centred(window) if kind == "submanifold" else Geometry(window)
    return _Layer(x, filters, find_link(sites, geometry, rulebook), window.size)


def _with_gradient(kind: str, rank: int) -> Callable[[_Function], _Function]:
    """Give a public convolution its gradient. Its arguments are named as those of `_prepare`."""

    def register(function: _Function) -> _Function:
        @gradient_of(function)
        def rule(upstream: Array, result: CooArray, **arguments: Any) -> list[Array | None]:
            return _prepare(kind, rank, **arguments).backward(upstream, result)

        return function

    return register


@_with_gradient("ordinary", rank=3)
@recorded
def conv3d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Cross-correlate a sparse grid, storing each output site whose window holds an input site.

    float16 is summed in float32.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    weight
        ``(kD, kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    stride, padding, dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    rulebook
        From `build_rulebook`, for the same sites and geometry.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype, on the grid that a dense convolution gives.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes, devices or
        `rulebook` disagree, a setting is out of range, or the kernel does not fit the padded grid.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each pair of sites that a tap joins, and
    there is at most one pair per site and tap. The pairs are found once for all arrays that share
    their coordinates, and are kept with those at 8 bytes each. Nothing follows the size of the
    grid.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [2], [3]], [[2.0]], (1, 8, 8, 8, 1))
    >>> y = xs.nn.conv3d(x, xs.ones((2, 2, 2, 1, 3)), stride=2)
    >>> y.shape, xs.to_numpy(y.indices).T, xs.to_numpy(y.values)
    ((1, 4, 4, 4, 3), array([[0, 0, 1, 1]]), array([[2., 2., 2.]]))
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return _prepare("ordinary", 3, *shared, rulebook, stride, padding, dilation).forward()


@_with_gradient("submanifold", rank=3)
@recorded
def subm_conv3d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Cross-correlate a sparse grid with an odd, centred kernel, at the input's sites only.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    weight
        ``(kD, kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    rulebook
        From `build_rulebook`, for the same sites and geometry.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype. It shares the coordinates of `x`.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes, devices or
        `rulebook` disagree, a setting is out of range, or the kernel is even along an axis.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each pair of sites that a tap joins, and
    there is at most one pair per site and tap. The pairs are found once for all arrays that share
    their coordinates, and are kept with those at 8 bytes each. Nothing follows the size of the
    grid.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], [[1.0], [2.0]], (1, 1, 1, 4, 1))
    >>> xs.to_numpy(xs.nn.subm_conv3d(x, xs.ones((3, 3, 3, 1, 1))).values)
    array([[3.],
           [3.]])
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return _prepare("submanifold", 3, *shared, rulebook, dilation=dilation).forward()


@_with_gradient("transposed", rank=3)
@recorded
def conv_transpose3d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Spread each site over a kernel's window, storing every site that is reached.

    A site at ``i`` adds to ``i * stride - padding + tap * dilation``, as in PyTorch.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    weight
        ``(kD, kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    stride, padding, output_padding, dilation
        One integer, or one for each spatial axis. `output_padding` is below the stride or the
        dilation.
    groups
        Into how many independent parts the channels are split.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype. Each extent is
        ``(size - 1) * stride - 2 * padding + dilation * (k - 1) + 1 + output_padding``.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes or devices disagree,
        a setting is out of range, or the padding leaves no grid.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each pair of sites that a tap joins, and
    there is at most one pair per site and tap. The pairs are found once for all arrays that share
    their coordinates, and are kept with those at 8 bytes each. Nothing follows the size of the
    grid.

    Examples
    --------
    >>> x = xs.coo([[0], [0], [0], [1]], [[2.0]], (1, 1, 1, 2, 1))
    >>> y = xs.nn.conv_transpose3d(x, xs.ones((1, 1, 2, 1, 1)), stride=2)
    >>> xs.to_numpy(y).ravel()
    array([0., 0., 2., 2.])
    """
    shared = x, weight, bias, groups, activation, negative_slope
    window = stride, padding, dilation, output_padding
    return _prepare("transposed", 3, *shared, None, *window).forward()


@_with_gradient("inverse", rank=3)
@recorded
def inverse_conv3d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do a transposed convolution that returns to the sites from before a strided layer.

    That layer sets the stride, padding and dilation, and its kernel's size must match.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    weight
        ``(kD, kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    groups
        Into how many independent parts the channels are split.
    rulebook
        That of the layer to undo. By default it is the convolution or pool that made the sites of
        `x`.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype, on the sites that went into that layer.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes or devices disagree,
        a setting is out of range, or there is no such layer with this kernel size and these output
        sites.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each of that layer's pairs, which are found
    again only if its input has been freed. Memory follows the pairs and the result.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [2], [3]], [[2.0]], (1, 8, 8, 8, 1))
    >>> weight = xs.ones((2, 2, 2, 1, 1))
    >>> y = xs.nn.inverse_conv3d(xs.nn.conv3d(x, weight, stride=2), weight)
    >>> y.shape, y.indices is x.indices
    ((1, 8, 8, 8, 1), True)
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return _prepare("inverse", 3, *shared, rulebook).forward()


@_with_gradient("ordinary", rank=2)
@recorded
def conv2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `conv3d` in two dimensions.

    Parameters
    ----------
    x
        COO of floats, ``(N, H, W, C)`` with ``sparse_dim`` 3.
    weight
        ``(kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    stride, padding, dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    rulebook
        From `build_rulebook`, for the same sites and geometry.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype, on the grid that a dense convolution gives.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes, devices or
        `rulebook` disagree, a setting is out of range, or the kernel does not fit the padded grid.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each pair of sites that a tap joins, and
    there is at most one pair per site and tap. The pairs are found once for all arrays that share
    their coordinates, and are kept with those at 8 bytes each. Nothing follows the size of the
    grid.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.conv2d(x, weight).nnz
    9
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return _prepare("ordinary", 2, *shared, rulebook, stride, padding, dilation).forward()


@_with_gradient("submanifold", rank=2)
@recorded
def subm_conv2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `subm_conv3d` in two dimensions.

    Parameters
    ----------
    x
        COO of floats, ``(N, H, W, C)`` with ``sparse_dim`` 3.
    weight
        ``(kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    rulebook
        From `build_rulebook`, for the same sites and geometry.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype. It shares the coordinates of `x`.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes, devices or
        `rulebook` disagree, a setting is out of range, or the kernel is even along an axis.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each pair of sites that a tap joins, and
    there is at most one pair per site and tap. The pairs are found once for all arrays that share
    their coordinates, and are kept with those at 8 bytes each. Nothing follows the size of the
    grid.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.subm_conv2d(x, weight).nnz
    1
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return _prepare("submanifold", 2, *shared, rulebook, dilation=dilation).forward()


@_with_gradient("transposed", rank=2)
@recorded
def conv_transpose2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `conv_transpose3d` in two dimensions.

    Parameters
    ----------
    x
        COO of floats, ``(N, H, W, C)`` with ``sparse_dim`` 3.
    weight
        ``(kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    stride, padding, output_padding, dilation
        One integer, or one for each spatial axis. `output_padding` is below the stride or the
        dilation.
    groups
        Into how many independent parts the channels are split.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype. Each extent is
        ``(size - 1) * stride - 2 * padding + dilation * (k - 1) + 1 + output_padding``.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes or devices disagree,
        a setting is out of range, or the padding leaves no grid.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each pair of sites that a tap joins, and
    there is at most one pair per site and tap. The pairs are found once for all arrays that share
    their coordinates, and are kept with those at 8 bytes each. Nothing follows the size of the
    grid.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.conv_transpose2d(x, weight, stride=2).nnz
    9
    """
    shared = x, weight, bias, groups, activation, negative_slope
    window = stride, padding, dilation, output_padding
    return _prepare("transposed", 2, *shared, None, *window).forward()


@_with_gradient("inverse", rank=2)
@recorded
def inverse_conv2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `inverse_conv3d` in two dimensions.

    Parameters
    ----------
    x
        COO of floats, ``(N, H, W, C)`` with ``sparse_dim`` 3.
    weight
        ``(kH, kW, C / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    groups
        Into how many independent parts the channels are split.
    rulebook
        That of the layer to undo. By default it is the convolution or pool that made the sites of
        `x`.
    activation, negative_slope
        ``"relu"``, or ``"leaky_relu"`` and its slope, applied after the bias by the same kernel.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype, on the sites that went into that layer.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, the shapes or devices disagree,
        a setting is out of range, or there is no such layer with this kernel size and these output
        sites.

    Notes
    -----
    It takes ``C * C_out / groups`` multiplications for each of that layer's pairs, which are found
    again only if its input has been freed. Memory follows the pairs and the result.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.inverse_conv2d(xs.nn.conv2d(x, weight), weight).nnz
    1
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return _prepare("inverse", 2, *shared, rulebook).forward()
