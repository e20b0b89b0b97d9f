"""KNN_CUDA, with which Point-BERT and its descendants group points."""

from __future__ import annotations

from torch import Tensor, nn

from . import _batched
from ._publishing import Modules


class KNN(nn.Module):
    """Distances and indices. Points and results lie along the last axis, unless transposed."""

    def __init__(self, k: int, transpose_mode: bool = False) -> None:
        super().__init__()
        self.k, self._is_transposed = k, transpose_mode

    def forward(self, ref: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        def turned(x: Tensor) -> Tensor:
            return (x if self._is_transposed else x.mT).contiguous()

        points = turned(ref).float()
        if self.k > points.shape[1]:
            raise ValueError(f"k is {self.k}, but there are only {points.shape[1]} points")
        distances, indices = _batched.nearest(points, turned(query).float(), self.k)
        return turned(distances), turned(indices).long()


MODULES: Modules = {"knn_cuda": {"__version__": "0.2", "KNN": KNN}}
