"""Combining rows of features by group, with gradients."""

from __future__ import annotations

import torch
from torch import Tensor

from ...graph import gather, scatter
from .settings import Reduction


def reduce_rows(features: Tensor, groups: Tensor, size: int, how: Reduction) -> Tensor:
    """Reduce each group's rows, or give it zeros. Group -1 is left out."""
    if (groups < 0).any():
        features, groups = features[groups >= 0], groups[groups >= 0]
    return scatter(features, groups, size, reduce=how)


def take_rows(features: Tensor, rows: Tensor) -> Tensor:
    """Return some rows, with zeros for -1."""
    if (rows < 0).any():
        features, rows = torch.nn.functional.pad(features, (0, 0, 1, 0)), rows + 1
    return gather(features, rows)


def spmm(
    rows: Tensor,
    cols: Tensor,
    vals: Tensor,
    size: tuple[int, int],
    mat: Tensor,
    is_sorted: bool = False,
    cuda_spmm_alg: int = 1,
) -> Tensor:
    """Multiply the sparse matrix of these entries by `mat`. No gradient reaches `vals`."""
    products = gather(mat, cols) * vals.detach().to(mat.dtype)[:, None]
    return reduce_rows(products, rows, size[0], "sum")


class MinkowskiSPMMFunction:
    apply = staticmethod(spmm)


class MinkowskiSPMMAverageFunction:
    @staticmethod
    def apply(
        rows: Tensor, cols: Tensor, size: tuple[int, int], mat: Tensor, cuda_spmm_alg: int = 1
    ) -> Tensor:
        return reduce_rows(gather(mat, cols), rows, size[0], "mean")


class MinkowskiDirectMaxPoolingFunction:
    @staticmethod
    def apply(
        in_map: Tensor, out_map: Tensor, in_feat: Tensor, out_nrows: int, is_sorted: bool = False
    ) -> Tensor:
        return reduce_rows(gather(in_feat, in_map), out_map, out_nrows, "max")
