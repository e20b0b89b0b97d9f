"""Adding sparse tensors whose sites differ."""

from __future__ import annotations

import torch

from ..ops.keys import row_major
from ._dispatch import is_eager
from ._tensor import SparseConvTensor


def sparse_add(*tens: SparseConvTensor) -> SparseConvTensor:
    """Add tensors on the union of their sites, sorted. Gradients reach every operand.

    The result can be undone by inverse layers if one operand has all of those sites.
    """
    if not tens or not all(isinstance(x, SparseConvTensor) for x in tens):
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
    total.indice_dict = dict(next((x.indice_dict for x in whole if x.indice_dict), {}))
    return total
