"""torch_cluster 1.6, as its CUDA build behaves. Pairs are ``(2, E)``, queries first."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from . import _stacked
from ._publishing import Modules, absent, by_name
from ._stacked import Cloud


def _rows(points: Tensor) -> Tensor:
    return points.detach().flatten(1) if points.ndim > 1 else points.detach()[:, None]


def _clouds(size: int | None, *sides: tuple[Tensor, Tensor | None]) -> list[Cloud]:
    """Take points with their sorted ``batch`` vectors."""
    batches = [x.new_zeros(len(x), dtype=torch.int64) if b is None else b for x, b in sides]
    for (points, _), batch in zip(sides, batches, strict=True):
        if batch.shape != points.shape[:1] or (batch.diff() < 0).any():
            raise ValueError(f"batch must be sorted, with an item for each of {len(points)} points")
    if size is None:
        size = max((int(batch[-1]) + 1 for batch in batches if len(batch)), default=1)
    items = torch.arange(size + 1, device=batches[0].device)
    return [
        Cloud(_rows(points), torch.searchsorted(batch.contiguous(), items))
        for (points, _), batch in zip(sides, batches, strict=True)
    ]


def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: Tensor | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    if ptr is None:
        (cloud,) = _clouds(batch_size, (src, batch))
    else:
        cloud = Cloud(_rows(src), torch.as_tensor(ptr, device=src.device))
    if not isinstance(ratio, Tensor):
        # The original rounds it to the points' dtype, but takes neither integers nor bfloat16.
        dtype = src.dtype if src.dtype in (torch.float16, torch.float64) else torch.float32
        ratio = src.new_tensor(0.5 if ratio is None else ratio, dtype=dtype)
    sizes = cloud.offsets.diff()
    draws = torch.rand(len(sizes), device=src.device) if random_start else 0
    start = (draws * sizes).long().minimum(sizes - 1)
    return _stacked.sample(cloud, (sizes.to(ratio.dtype) * ratio).ceil(), start)


def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """PyTorch Geometric drops the package unless it can look here for the word batch_size."""
    if cosine:
        x, y = (functional.normalize(_rows(each)) for each in (x, y))
    cloud, queries = _clouds(batch_size, (x, batch_x), (y, batch_y))
    _, rows = _stacked.nearest(cloud, queries, k)
    asking, places = (rows >= 0).nonzero().unbind(1)
    return torch.stack([asking, rows[asking, places]])


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    cloud, queries = _clouds(batch_size, (x, batch_x), (y, batch_y))
    pairs = _stacked.within(cloud, queries, r, max_num_neighbors + ignore_same_index)
    if ignore_same_index:
        pairs = pairs.take(pairs.queries != pairs.points)
        pairs = pairs.take(_stacked.ranks(pairs.queries) < max_num_neighbors)
    return torch.stack([pairs.queries, pairs.points])


def _directed(pairs: Tensor, flow: str) -> Tensor:
    if flow not in ("source_to_target", "target_to_source"):
        raise ValueError(f"flow is {flow!r}; expected source_to_target or target_to_source")
    return pairs.flip(0) if flow == "source_to_target" else pairs


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    pairs = knn(x, x, k + (not loop), batch, batch, cosine, batch_size=batch_size)
    return _directed(pairs if loop else pairs[:, pairs[0] != pairs[1]], flow)


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    return _directed(
        radius(x, x, r, batch, batch, max_num_neighbors, 1, batch_size, not loop), flow
    )


def nearest(
    x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None
) -> Tensor:
    rows = knn(y, x, 1, batch_y, batch_x)[1]
    if len(rows) != len(x):
        raise ValueError("batch_x has an item that batch_y lacks")
    return rows


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    """Number the voxels, with the first axis fastest."""
    points = _rows(pos)
    start = points.amin(0) if start is None else start
    end = points.amax(0) if end is None else end
    cells, last = ((x - start).div(size, rounding_mode="trunc").long() for x in (points, end))
    return (cells * functional.pad((last + 1).cumprod(0)[:-1], (1, 0), value=1)).sum(1)


MODULES: Modules = {
    "torch_cluster": {
        "__version__": "1.6.3",
        **by_name(fps, grid_cluster, knn, knn_graph, nearest, radius, radius_graph),
        **absent("torch_cluster", "graclus_cluster neighbor_sampler random_walk"),
    },
    "torch_cluster.fps": by_name(fps),
    "torch_cluster.grid": by_name(grid_cluster),
    "torch_cluster.knn": by_name(knn, knn_graph),
    "torch_cluster.nearest": by_name(nearest),
    "torch_cluster.radius": by_name(radius, radius_graph),
}
