"""The public convolutions: ordinary, submanifold, transposed, inverse, and by listed offsets."""

from __future__ import annotations

from collections.abc import Iterable

from array_api import Array
from array_api.extend import recorded

from ..sparse import CooArray
from ._convolution_calls import box_call, differentiable, offsets_call
from ._docstrings import documented_like
from ._floats import Activation
from ._geometry import PerAxis
from ._rulebook import Rulebook


@differentiable(box_call, "ordinary", 3)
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
    return box_call("ordinary", 3, *shared, rulebook, stride, padding, dilation).forward()


@documented_like(conv3d)
@differentiable(box_call, "submanifold", 3)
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

    Its parameters are otherwise as for `conv3d`.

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

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], [[1.0], [2.0]], (1, 1, 1, 4, 1))
    >>> xs.to_numpy(xs.nn.subm_conv3d(x, xs.ones((3, 3, 3, 1, 1))).values)
    array([[3.],
           [3.]])
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return box_call("submanifold", 3, *shared, rulebook, dilation=dilation).forward()


@documented_like(conv3d)
@differentiable(box_call, "transposed", 3)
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

    Its parameters are otherwise as for `conv3d`.

    Parameters
    ----------
    stride, padding, output_padding, dilation
        One integer, or one for each spatial axis. `output_padding` is below the stride or the
        dilation.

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

    Examples
    --------
    >>> x = xs.coo([[0], [0], [0], [1]], [[2.0]], (1, 1, 1, 2, 1))
    >>> y = xs.nn.conv_transpose3d(x, xs.ones((1, 1, 2, 1, 1)), stride=2)
    >>> xs.to_numpy(y).ravel()
    array([0., 0., 2., 2.])
    """
    shared = x, weight, bias, groups, activation, negative_slope
    window = stride, padding, dilation, output_padding
    return box_call("transposed", 3, *shared, None, *window).forward()


@documented_like(conv3d)
@differentiable(box_call, "inverse", 3)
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

    Its parameters are otherwise as for `conv3d`.

    Parameters
    ----------
    rulebook
        That of the layer to undo. By default it is the convolution or pool that made the sites of
        `x`.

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
    return box_call("inverse", 3, *shared, rulebook).forward()


@documented_like(conv3d)
@differentiable(box_call, "ordinary", 2)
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
    """Do `conv3d` in two dimensions, on ``(N, H, W, C)``.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.conv2d(x, weight).nnz
    9
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return box_call("ordinary", 2, *shared, rulebook, stride, padding, dilation).forward()


@documented_like(subm_conv3d)
@differentiable(box_call, "submanifold", 2)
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
    """Do `subm_conv3d` in two dimensions, on ``(N, H, W, C)``.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.subm_conv2d(x, weight).nnz
    1
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return box_call("submanifold", 2, *shared, rulebook, dilation=dilation).forward()


@documented_like(conv_transpose3d)
@differentiable(box_call, "transposed", 2)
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
    """Do `conv_transpose3d` in two dimensions, on ``(N, H, W, C)``.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.conv_transpose2d(x, weight, stride=2).nnz
    9
    """
    shared = x, weight, bias, groups, activation, negative_slope
    window = stride, padding, dilation, output_padding
    return box_call("transposed", 2, *shared, None, *window).forward()


@documented_like(inverse_conv3d)
@differentiable(box_call, "inverse", 2)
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
    """Do `inverse_conv3d` in two dimensions, on ``(N, H, W, C)``.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.inverse_conv2d(xs.nn.conv2d(x, weight), weight).nnz
    1
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return box_call("inverse", 2, *shared, rulebook).forward()


@documented_like(conv3d)
@differentiable(offsets_call)
@recorded
def conv_offsets(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    offsets: Iterable[PerAxis],
    onto: CooArray | None = None,
    stride: PerAxis = 1,
    transposed: bool = False,
    groups: int = 1,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Cross-correlate a grid of one to four axes with a kernel of any shape, onto any sites.

    Tap ``t`` brings the input at ``o * stride + offsets[t]`` to the output at ``o``.

    Parameters
    ----------
    x
        COO of floats, ``(N, ..., C)`` with only the channels dense.
    weight
        ``(taps, C / groups, C_out)``.
    offsets
        For each tap, an integer for each spatial axis. They may be negative, and in any order.
    onto
        A grid whose sites the result has, such as `x` itself. By default the result has each site
        that a tap reaches, in the grid of `x` divided by the stride and rounded up.
    transposed
        Whether the input at ``i`` goes to the output at ``i * stride + offsets[t]`` instead. The
        default grid is then multiplied by the stride.
    bias, stride, groups, activation, negative_slope
        As for `conv3d`.

    Returns
    -------
    CooArray
        With ``C_out`` channels of the promoted dtype. A site that no tap reaches holds the bias.

    Raises
    ------
    TypeError
        If `x` is not COO of floats, or `weight` or `bias` is not dense floats.
    ValueError
        If the shapes or devices disagree, or a setting is out of range.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [1, 2]], [[1.0], [2.0]], (1, 4, 1))
    >>> y = xs.nn.conv_offsets(x, [[[1.0]], [[10.0]]], offsets=[[0], [1]], onto=x)
    >>> xs.to_numpy(y).ravel()
    array([ 0., 21.,  2.,  0.])
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return offsets_call(*shared, offsets, onto, stride, transposed).forward()
