"""spconv's functions on tensors and on shapes."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ...ops.keys import row_major
from .. import _tensor
from .._bridge import is_eager


def sparse_add(*tens: _tensor.SparseConvTensor) -> _tensor.SparseConvTensor:
    """Add tensors on the union of their sites, sorted. Gradients reach every operand.

    The result can be undone by inverse layers if one operand has all of those sites.
    """
    if not tens or not all(isinstance(x, _tensor.SparseConvTensor) for x in tens):
        raise TypeError(f"sparse_add takes one or more SparseConvTensors, got {tens!r}")
    shapes = [(*x._snapshot().grid, x.features.shape[1]) for x in tens]
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError(f"sparse_add needs the same grid and channels throughout, got {shapes}")
    indices, features = torch.cat([x.indices for x in tens]), torch.cat([x.features for x in tens])
    weights = torch.tensor(row_major(shapes[0][:-1]), device=indices.device)
    keys, places = torch.unique((indices * weights).sum(1), return_inverse=True)
    total = tens[0].replace_feature(
        features.new_zeros(keys.shape[0], features.shape[1]).index_add(0, places, features)
    )
    total.indices = indices.new_empty(keys.shape[0], indices.shape[1]).index_copy(
        0, places, indices
    )
    # A recorded graph cannot branch on the rows, but its inverse layers check their sites.
    whole = (x for x in tens if not is_eager() or x.indices.shape[0] == keys.shape[0])
    total.indice_dict = next((x.indice_dict for x in whole if x.indice_dict), {})
    return total


def get_conv_output_size(
    input_size: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> list[int]:
    """Return a convolution's spatial shape. A kernel of -1 covers its whole axis."""
    axes = zip(input_size, kernel_size, stride, padding, dilation, strict=True)
    return [
        1 if size == -1 else (extent + 2 * pad - gap * (size - 1) - 1) // step + 1
        for extent, size, step, pad, gap in axes
    ]


def get_deconv_output_size(
    input_size: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    output_padding: Sequence[int],
) -> list[int]:
    """Return a transposed convolution's spatial shape, which in spconv ignores `dilation`."""
    if min(kernel_size) < 1:
        raise ValueError(f"a transposed kernel must be positive, got {list(kernel_size)}")
    axes = zip(input_size, kernel_size, stride, padding, output_padding, strict=True)
    return [(extent - 1) * step - 2 * pad + size + extra for extent, size, step, pad, extra in axes]
