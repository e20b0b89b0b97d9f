"""The functions of `xs.spatial` as ``torch.ops.xsparse``, and the gradients of their distances.

Points and boxes are float32, float64 or integers. `device` is that of the kernels, or empty to
choose it when they run.
"""

from __future__ import annotations

import warnings

import torch
from torch import Tensor
from torch.nn.functional import pad

import array_api as xp
from array_api import Array
from array_api.extend import check_fits, resolve_device

from .. import spatial
from ._bridge import as_array, as_tensor, kernel_device
from ._dispatch import (
    Arguments,
    Context,
    Gradients,
    operator,
    register_gradients,
    save,
    shapes_of,
    untraced,
)
from .graph import gather, scatter


def _placed(tensor: Tensor, device: str) -> Array:
    return as_array(tensor, kernel_device(device or None, tensor))


def _on_host(integers: Tensor | None) -> Array | None:
    return None if integers is None else as_array(integers.cpu(), resolve_device("cpu"))


def float_for(dtype: torch.dtype) -> torch.dtype:
    """Return the dtype of the distances or overlaps that an operator gives for `dtype`."""
    return torch.promote_types(dtype, torch.float32)


def _measured(found: Array, like: Tensor) -> Tensor:
    """Integers may have been compared in float64, but PyTorch promotes them to float32."""
    found = found if like.is_floating_point() else xp.astype(found, xp.float32)
    return as_tensor(found, like.device)


def _floats(like: Tensor, *shape: int | torch.SymInt) -> Tensor:
    return like.new_empty(shape, dtype=float_for(like.dtype))


def _rows(like: Tensor, *shape: int | torch.SymInt) -> Tensor:
    return like.new_empty(shape, dtype=torch.int64)


@operator
def knn(
    points: Tensor,
    queries: Tensor | None,
    k: int,
    offsets: Tensor | None,
    query_offsets: Tensor | None,
    device: str,
) -> tuple[Tensor, Tensor]:
    """Return the distances and rows of each query's nearest points."""
    distances, rows = spatial.knn(
        _placed(points, device),
        None if queries is None else _placed(queries, device),
        k=k,
        offsets=_on_host(offsets),
        query_offsets=_on_host(query_offsets),
    )
    return _measured(distances, points), as_tensor(rows, points.device)


@shapes_of("knn")
def _(points: Tensor, queries: Tensor | None, k: int, *_: object) -> tuple[Tensor, Tensor]:
    count = (points if queries is None else queries).shape[0]
    return _floats(points, count, k), _rows(points, count, k)


@operator
def radius(
    points: Tensor,
    queries: Tensor | None,
    r: float,
    limit: int | None,
    offsets: Tensor | None,
    query_offsets: Tensor | None,
    device: str,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the values, columns and row offsets of the distances under `r`."""
    found = spatial.radius(
        _placed(points, device),
        None if queries is None else _placed(queries, device),
        r=r,
        limit=limit,
        offsets=_on_host(offsets),
        query_offsets=_on_host(query_offsets),
    )
    rows, starts = (xp.astype(each, xp.int64) for each in (found.indices, found.indptr))
    home = points.device
    return _measured(found.values, points), as_tensor(rows, home), as_tensor(starts, home)


@shapes_of("radius")
def _(points: Tensor, queries: Tensor | None, *_: object) -> tuple[Tensor, Tensor, Tensor]:
    count = (points if queries is None else queries).shape[0]
    pairs = torch.library.get_ctx().new_dynamic_size()
    return _floats(points, pairs), _rows(points, pairs), _rows(points, count + 1)


@operator
def ball_query(
    points: Tensor,
    queries: Tensor | None,
    r: float,
    limit: int,
    offsets: Tensor | None,
    query_offsets: Tensor | None,
    device: str,
) -> Tensor:
    """Return the columns of `radius` as a table that is padded with -1."""
    shape = len(points if queries is None else queries), limit
    check_fits(shape, xp.int64, kernel_device(device or None, points))
    _, rows, starts = radius(points, queries, r, limit, offsets, query_offsets, device)
    is_found = torch.arange(limit, device=rows.device) < starts.diff()[:, None]
    return rows.new_full(is_found.shape, -1).masked_scatter_(is_found, rows)


@shapes_of("ball_query")
def _(points: Tensor, queries: Tensor | None, _r: float, limit: int, *_: object) -> Tensor:
    return _rows(points, (points if queries is None else queries).shape[0], limit)


@operator
def farthest_points(
    points: Tensor,
    count: int,
    counts: Tensor | None,
    start: Tensor,
    offsets: Tensor | None,
    device: str,
) -> Tensor:
    """Return the rows picked: `counts` from the items, or else `count`, whose size is static."""
    picks = spatial.farthest_points(
        _placed(points, device),
        count if counts is None else counts.tolist(),
        start=start.tolist(),
        offsets=_on_host(offsets),
    )
    return as_tensor(picks, points.device)


@shapes_of("farthest_points")
def _(
    points: Tensor, count: int, counts: Tensor | None, _: Tensor, offsets: Tensor | None, __: str
) -> Tensor:
    if counts is not None:
        return _rows(points, torch.library.get_ctx().new_dynamic_size())
    return _rows(points, count * (1 if offsets is None else offsets.shape[0] - 1))


@operator
def box_iou(a: Tensor, b: Tensor, has_height: bool, device: str) -> Tensor:
    """Return the IoU of every pair."""
    found = spatial.box_iou(
        _placed(a, device), _placed(b, device), mode="3d" if has_height else "bev"
    )
    return _measured(found, a)


@operator
def nms(
    boxes: Tensor, scores: Tensor, threshold: float, offsets: Tensor | None, device: str
) -> Tensor:
    """Return the rows that are kept."""
    given = _placed(boxes, device), _placed(scores, device)
    return as_tensor(spatial.nms(*given, threshold, offsets=_on_host(offsets)), boxes.device)


@operator
def points_in_boxes(
    points: Tensor, boxes: Tensor, offsets: Tensor | None, box_offsets: Tensor | None, device: str
) -> Tensor:
    """Return each point's first box."""
    found = spatial.points_in_boxes(
        _placed(points, device),
        _placed(boxes, device),
        offsets=_on_host(offsets),
        box_offsets=_on_host(box_offsets),
    )
    return as_tensor(found, points.device)


@operator
def neighbour_rows(indices: Tensor, count: int) -> Tensor:
    """Check indices into `count` rows, and flatten them with each -1 as a spare row after those."""
    flat = indices.flatten().long()
    for index in map(int, flat.aminmax() if flat.numel() else ()):
        if not -1 <= index < count:
            raise IndexError(
                f"indices holds {index}, but there are {count} rows; -1 stands for none"
            )
    return flat.where(flat >= 0, count)


shapes_of("box_iou")(lambda a, b, *_: _floats(a, a.shape[0], b.shape[0]))
shapes_of("nms")(lambda boxes, *_: _rows(boxes, torch.library.get_ctx().new_dynamic_size()))
shapes_of("points_in_boxes")(lambda points, *_: _rows(points, points.shape[0]))
shapes_of("neighbour_rows")(lambda indices, _: _rows(indices, indices.numel()))


class _SparseRows(torch.autograd.Function):
    """``torch.sparse_csr_tensor``, whose own gradient makes the whole matrix dense."""

    @staticmethod
    def forward(
        ctx: Context, starts: Tensor, columns: Tensor, values: Tensor, width: int
    ) -> Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            shape = len(starts) - 1, width
            matrix = torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)
        save(ctx, starts, columns)
        return matrix

    @staticmethod
    def backward(ctx: Context, *upstream: Tensor) -> Gradients:
        (starts, columns), (passed,) = ctx.saved_tensors, upstream
        rows = torch.repeat_interleave(starts.diff(), output_size=len(columns))
        if passed.layout == torch.strided:
            return None, None, passed[rows, columns], None
        # A sparse gradient may have any pattern. The last key is past every other, and gives zero.
        passed, (height, width) = passed.to_sparse().coalesce(), passed.shape
        keys, wanted = passed.indices()[0] * width + passed.indices()[1], rows * width + columns
        keys, values = pad(keys, (0, 1), value=height * width), pad(passed.values(), (0, 1))
        places = torch.searchsorted(keys, wanted)
        return None, None, values[places].where(keys[places] == wanted, 0), None


@untraced
def sparse_rows(starts: Tensor, columns: Tensor, values: Tensor, width: int) -> Tensor:
    """Make a sparse CSR tensor."""
    matrix: Tensor = _SparseRows.apply(starts, columns, values, width)  # type: ignore[no-untyped-call]
    return matrix


def _save_search(ctx: Context, inputs: Arguments, output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    save(ctx, *inputs[:2], *output)
    ctx.settings = inputs[-1:]


def _distance_gradients(ctx: Context, upstream: Tensor, *_: Tensor) -> Gradients:
    """Move each pair along the line between them. One that is equal or missing stays."""
    (points, queries, distances, rows, *starts), device = ctx.saved_tensors, ctx.settings[0] or None
    asking = points if queries is None else queries
    if not points.shape[0]:
        zeros = [None if each is None else torch.zeros_like(each) for each in (points, queries)]
        return *zeros, *[None] * (len(ctx.needs_input_grad) - 2)
    counts = starts[0].diff() if starts else rows.shape[1]
    askers = torch.arange(asking.shape[0], device=rows.device)
    askers = askers.repeat_interleave(counts, output_size=rows.numel())
    is_apart, rows = (distances > 0) & (rows >= 0), rows.clamp(min=0).flatten()
    weights = (upstream.where(is_apart, 0) / distances.where(is_apart, 1)).reshape(-1, 1)
    moves = weights * (gather(asking, askers, device=device) - gather(points, rows, device=device))
    for_points = -scatter(moves, rows, points.shape[0], device=device)
    for_queries = scatter(moves, askers, asking.shape[0], device=device)
    gradients = (for_points + for_queries,) if queries is None else (for_points, for_queries)
    return *gradients, *[None] * (len(ctx.needs_input_grad) - len(gradients))


register_gradients(knn, _save_search, _distance_gradients)
register_gradients(radius, _save_search, _distance_gradients)
