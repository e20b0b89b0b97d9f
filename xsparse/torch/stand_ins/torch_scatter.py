"""torch_scatter 2.1, by `xsparse.torch.graph`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import graph
from .._messages import check_index, check_tensor
from ._publishing import Modules, by_name

_REDUCTIONS: dict[str, graph.Reduction] = {
    "add": "sum",
    "max": "max",
    "mean": "mean",
    "min": "min",
    "mul": "prod",
    "sum": "sum",
}


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """Expand an index to the shape of `other`. A vector lies along `dim`."""
    leading = (1,) * (dim % other.ndim) if src.ndim == 1 else ()
    trailing = (1,) * (other.ndim - len(leading) - src.ndim)
    return src.reshape(*leading, *src.shape, *trailing).expand(other.shape)


class _Groups:
    """An index along any axis, as one along the rows.

    Axes along which the index varies join the rows, and the others stay as channels.
    """

    def __init__(self, src: Tensor, index: Tensor, dim: int, size: int | None) -> None:
        check_tensor("index", index)
        if not -src.ndim <= dim < src.ndim:
            raise IndexError(f"dim is {dim}, but src has shape {tuple(src.shape)}")
        if size is None:
            size = int(index.max()) + 1 if index.numel() else 0
        index, dim = broadcast(index, src, dim), dim % src.ndim
        others = [axis for axis in range(src.ndim) if axis != dim]
        shared = [a for a in others if src.shape[a] == 1 or (src.shape[a] and not index.stride(a))]
        varying = [axis for axis in others if axis not in shared]
        self._order = dim, *varying, *shared
        self._varying = [src.shape[axis] for axis in varying]
        self.size, self.length, self.columns = int(size), src.shape[dim], math.prod(self._varying)
        for axis in shared:
            index = index.narrow(axis, 0, 1)
        self.index = index.permute(self._order).flatten()
        if varying:
            _check_range(self.index, self.size)
            column = torch.arange(self.columns, device=index.device).repeat(self.length)
            self.index = self.index.long() * self.columns + column
        self.count = self.size * self.columns

    def fold(self, x: Tensor) -> Tensor:
        return x.permute(self._order).flatten(0, len(self._varying))

    def unfold(self, rows: Tensor, length: int) -> Tensor:
        x = rows.reshape(length, *self._varying, *rows.shape[1:])
        return x.movedim(tuple(range(x.ndim)), self._order).contiguous()

    def reduce(self, x: Tensor, reduce: graph.Reduction) -> Tensor:
        rows = graph.scatter(self.fold(x), self.index, self.count, reduce=reduce)
        return self.unfold(rows, self.size)

    def spread(self, reduced: Tensor) -> Tensor:
        """Give each item its group's value."""
        return self.unfold(graph.gather(self.fold(reduced), self.index), self.length)

    def sizes(self, like: Tensor) -> Tensor:
        """Count each group's items, but at least one, in a shape that broadcasts with results."""
        counts = torch.bincount(self.index, minlength=self.count).clamp(min=1)
        return self.unfold(counts.view(-1, *[1] * (like.ndim - 1 - len(self._varying))), self.size)


def _check_range(index: Tensor, size: int) -> None:
    """Check an index while it still has the caller's dtype and numbers."""
    check_index("index", index)
    for group in map(int, index.aminmax() if index.numel() else ()):
        if not 0 <= group < size:
            raise IndexError(f"index holds {group}, which is out of range for size {size}")


def _groups(src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: int | None) -> _Groups:
    return _Groups(src, index, dim, size if out is None else out.shape[dim])


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """What `out` holds takes part in the reduction."""
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce is {reduce!r}; expected one of {', '.join(_REDUCTIONS)}")
    groups = _groups(src, index, dim, out, dim_size)
    if out is None:
        return groups.reduce(src, _REDUCTIONS[reduce])
    if reduce in ("max", "min"):
        return _extremes(src, groups, out, reduce)[0]
    if reduce == "mul":
        return out.mul_(groups.reduce(src, "prod"))
    out.add_(groups.reduce(src, "sum"))
    rounding = None if out.is_floating_point() else "floor"
    return out.div_(groups.sizes(src), rounding_mode=rounding) if reduce == "mean" else out


def _extremes(
    src: Tensor, groups: _Groups, out: Tensor | None, reduce: str
) -> tuple[Tensor, Tensor]:
    """Also return where each came from, or the source's length if from nowhere."""
    found = graph.scatter_extremes(
        groups.fold(src), groups.index, groups.count, reduce="max" if reduce == "max" else "min"
    )
    values, rows = (groups.unfold(each, groups.size) for each in found)
    is_taken = rows >= 0
    if out is not None:
        is_taken &= values > out if reduce == "max" else values < out
        values = out.copy_(torch.where(is_taken, values, out))
    return values, torch.where(is_taken, rows // max(groups.columns, 1), groups.length)


def _scatter(reduce: str) -> Callable[..., Any]:
    """Make ``scatter_max`` or one of its kin. Extremes come with their places, so types differ."""

    def call(
        src: Tensor,
        index: Tensor,
        dim: int = -1,
        out: Tensor | None = None,
        dim_size: int | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        if reduce in ("max", "min"):
            return _extremes(src, _groups(src, index, dim, out, dim_size), out, reduce)
        return scatter(src, index, dim, out, dim_size, reduce)

    return call


def _segment_coo(reduce: str) -> Callable[..., Any]:
    def call(
        src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        dim = index.ndim - 1
        if reduce != "mean" or src.is_floating_point():
            return _scatter(reduce)(src, index, dim, out, dim_size)  # type: ignore[no-any-return]
        sums = scatter(src, index, dim, out, dim_size)  # Here integers round towards zero.
        return sums.div_(_groups(src, index, dim, sums, None).sizes(src), rounding_mode="trunc")

    return call


def _segment_csr(reduce: str) -> Callable[..., Any]:
    def call(
        src: Tensor, indptr: Tensor, out: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        dim, size = indptr.ndim - 1, max(indptr.shape[-1] - 1, 0)
        found = _segment_coo(reduce)(src, _owners(indptr, src.shape[dim]), None, size + 2)
        values, *rows = (
            each.narrow(dim, 1, size).contiguous()
            for each in (found if isinstance(found, tuple) else [found])
        )
        values = values if out is None else out.copy_(values)
        return (values, rows[0]) if rows else values

    return call


def _owners(indptr: Tensor, length: int) -> Tensor:
    """Number each row's segment from one. Rows before and after all segments have their own."""
    if ((indptr < 0) | (indptr > length)).any() or (indptr.diff() < 0).any():
        raise ValueError(f"indptr must rise from 0 to at most {length} rows, got {indptr}")
    rows = torch.arange(length, device=indptr.device).expand(*indptr.shape[:-1], -1)
    return torch.searchsorted(indptr.long().contiguous(), rows.contiguous(), right=True)


def _values_of(found: Tensor | tuple[Tensor, Tensor]) -> Tensor:
    return found[0] if isinstance(found, tuple) else found


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    return _values_of(_segment_coo(reduce)(src, index, out, dim_size))


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    return _values_of(_segment_csr(reduce)(src, indptr, out))


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    dim = index.ndim - 1
    shape = *src.shape[:dim], index.shape[-1], *src.shape[dim + 1 :]
    gathered = _Groups(src.new_empty(()).expand(shape), index, dim, src.shape[dim]).spread(src)
    return gathered if out is None else out.copy_(gathered)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    dim = indptr.ndim - 1
    length = out.shape[dim] if out is not None else int(indptr.max()) if indptr.numel() else 0
    spare = src.new_zeros(*src.shape[:dim], 1, *src.shape[dim + 1 :])
    return gather_coo(torch.cat([spare, src, spare], dim), _owners(indptr, length), out)


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    groups = _Groups(src, index, dim, dim_size)
    rows = graph.scatter_softmax(groups.fold(src), groups.index, groups.count)
    return groups.unfold(rows, groups.length)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    groups = _Groups(src, index, dim, dim_size)
    shifted = src - groups.spread(groups.reduce(src.detach(), "max"))
    return shifted - groups.spread((groups.reduce(shifted.exp(), "sum") + eps).log())


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """A group that is empty, or all minus infinity, gives zero or leaves `out` as it was."""
    groups = _groups(src, index, dim, out, dim_size)
    peaks = groups.reduce(src.detach(), "max").nan_to_num(neginf=0)
    sums = groups.reduce((src - groups.spread(peaks)).exp(), "sum")
    logs = (sums + eps).log() + peaks
    if out is None:
        return logs.masked_fill(sums == 0, 0)
    return out.copy_(torch.where(sums == 0, out, torch.logaddexp(logs, out.clone())))


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    groups = _groups(src, index, dim, out, dim_size)
    sizes = groups.sizes(src)
    squares = groups.reduce((src - groups.spread(groups.reduce(src, "sum") / sizes)) ** 2, "sum")
    squares = squares if out is None else out.add_(squares)
    freedom = (sizes - int(unbiased)).clamp(min=1).to(squares.dtype)
    return (squares / (freedom + 1e-6)).sqrt()


_COMPOSITE = by_name(scatter_log_softmax, scatter_logsumexp, scatter_softmax, scatter_std)
_SCATTERS = by_name(scatter) | {f"scatter_{name}": _scatter(name) for name in _REDUCTIONS}
_SEGMENTED = [name for name in _REDUCTIONS if name != "mul"]
_COO = by_name(segment_coo, gather_coo) | {f"segment_{n}_coo": _segment_coo(n) for n in _SEGMENTED}
_CSR = by_name(segment_csr, gather_csr) | {f"segment_{n}_csr": _segment_csr(n) for n in _SEGMENTED}
MODULES: Modules = {
    "torch_scatter": {"__version__": "2.1.2", **_SCATTERS, **_COO, **_CSR, **_COMPOSITE},
    "torch_scatter.composite": _COMPOSITE,
    "torch_scatter.scatter": _SCATTERS,
    "torch_scatter.segment_coo": _COO,
    "torch_scatter.segment_csr": _CSR,
    "torch_scatter.utils": by_name(broadcast),
}
