"""Modules that work on each row alone, or join tensors that have the same sites."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ..nn.internal import LINEAR
from . import _operators
from ._dispatch import is_traced
from ._errors import error_context
from ._module import SparseModule
from ._tensor import SparseConvTensor

_Input = TypeVar("_Input", Tensor, SparseConvTensor)
_RUNNING = "num_batches_tracked", "running_mean", "running_var"


def normalize(x: SparseConvTensor, norm: torch.nn.BatchNorm1d, slope: float) -> SparseConvTensor:
    """Run a ``BatchNorm1d`` and an activation on our kernels, whose sums have a fixed order."""
    running = (None, None) if norm.training else (norm.running_mean, norm.running_var)
    with error_context(norm):
        x._snapshot()
        if not is_traced() and x.features.shape[1] != norm.num_features:
            raise ValueError(
                f"the input has {x.features.shape[1]} channels, but the layer takes "
                f"{norm.num_features}"
            )
        features, statistics = _operators.normalize(
            x.features, norm.weight, norm.bias, *running, norm.eps, slope, x._device
        )
    if norm.training and norm.track_running_stats:
        _track(norm, statistics, x.features.shape[0])
    return x.replace_feature(features)


def _track(norm: torch.nn.BatchNorm1d, statistics: Tensor, rows: int) -> None:
    """Update running statistics as PyTorch does. Fewer than two sites have no variance to add."""
    batches, mean, variance = map(norm.get_buffer, _RUNNING)
    count = statistics.new_full((), rows)  # A recorded graph cannot branch on the rows.
    is_counted = count > 1
    batches += is_counted
    share = 1 / batches.to(count.dtype) if norm.momentum is None else norm.momentum
    for running, batch in ((mean, statistics[0]), (variance, statistics[1] * count / (count - 1))):
        running.copy_(torch.where(is_counted, running + share * (batch - running), running))


class SparseBatchNorm(torch.nn.BatchNorm1d):
    """A ``BatchNorm1d`` that also takes a `SparseConvTensor`.

    Examples
    --------
    >>> x = SparseConvTensor.from_dense(torch.tensor([[[[1.0], [3.0]]]]))
    >>> SparseBatchNorm(1)(x).features.round().tolist()
    [[-1.0], [1.0]]
    """

    def forward(self, input: _Input) -> _Input:
        """Normalise the features.

        Parameters
        ----------
        input
            A `SparseConvTensor`, or a dense tensor.

        Returns
        -------
        SparseConvTensor or Tensor
            Of the same kind, on the same sites.

        Raises
        ------
        ValueError
            If a `SparseConvTensor` has other channels than the layer.
        """
        if isinstance(input, SparseConvTensor):
            return normalize(input, self, LINEAR)
        return super().forward(input)


class SparseReLU(torch.nn.ReLU):
    """A ``ReLU`` that also takes a `SparseConvTensor`.

    Examples
    --------
    >>> SparseReLU()(SparseConvTensor.from_dense(-torch.ones(1, 1, 1, 1))).features
    tensor([[0.]])
    """

    def forward(self, input: _Input) -> _Input:
        """Clear the negative features.

        Parameters
        ----------
        input
            A `SparseConvTensor`, or a dense tensor.

        Returns
        -------
        SparseConvTensor or Tensor
            Of the same kind, on the same sites.
        """
        if isinstance(input, SparseConvTensor):
            return input.replace_feature(super().forward(input.features))
        return super().forward(input)


class SparseIdentity(torch.nn.Identity):
    """An ``Identity``, under spconv's name.

    Examples
    --------
    >>> SparseIdentity()(SparseConvTensor.from_dense(torch.ones(1, 1, 1, 1))).features
    tensor([[1.]])
    """


class RemoveGrid(SparseModule):
    """Drop a tensor's `grid`, a buffer that spconv takes and no layer here uses.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> RemoveGrid()(SparseConvTensor.from_dense(torch.ones(1, 1, 1, 1))).grid is None
    True
    """

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        """Set the tensor's `grid` to None.

        Parameters
        ----------
        input
            It is changed in place.

        Returns
        -------
        SparseConvTensor
            The same tensor.
        """
        input.grid = None
        return input


class ToDense(SparseModule):
    """`SparseConvTensor.dense` as a module.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> ToDense()(SparseConvTensor.from_dense(torch.ones(1, 4, 4, 2))).shape
    torch.Size([1, 2, 4, 4])
    """

    def forward(self, input: SparseConvTensor) -> Tensor:
        """Fill in the absent sites with zeros.

        Parameters
        ----------
        input
            With any number of spatial axes.

        Returns
        -------
        Tensor
            Dense, with its channels first.

        Notes
        -----
        Time and memory follow the whole shape.
        """
        return input.dense()


class AddTable(SparseModule):
    """Add a list of tensors that have the same sites.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> x = SparseConvTensor.from_dense(torch.ones(1, 1, 1, 1))
    >>> AddTable()([x, x]).features
    tensor([[2.]])
    """

    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        """Add the features.

        Parameters
        ----------
        input
            Tensors with the same sites in the same order.

        Returns
        -------
        SparseConvTensor
            On those sites.

        Raises
        ------
        TypeError
            If `input` is empty or holds anything else.
        ValueError
            If the sites differ.
        """
        first, *others = _aligned(self, input)
        return input[0].replace_feature(sum(others, first) if others else first.clone())


class JoinTable(SparseModule):
    """Join the channels of a list of tensors that have the same sites.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> x = SparseConvTensor.from_dense(torch.ones(1, 1, 1, 1))
    >>> JoinTable()([x, x]).features
    tensor([[1., 1.]])
    """

    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        """Join the channels, in the order given.

        Parameters
        ----------
        input
            Tensors with the same sites in the same order.

        Returns
        -------
        SparseConvTensor
            On those sites.

        Raises
        ------
        TypeError
            If `input` is empty or holds anything else.
        ValueError
            If the sites differ.
        """
        joined = torch.cat(_aligned(self, input), dim=1)
        return input[0].replace_feature(joined)


def _aligned(layer: SparseModule, tensors: Sequence[SparseConvTensor]) -> list[Tensor]:
    with error_context(layer):
        if not tensors or not all(isinstance(x, SparseConvTensor) for x in tensors):
            raise TypeError(f"the input must be a list of SparseConvTensors, got {tensors!r}")
        return [tensors[0]._aligned_features(x) for x in tensors]
