"""Containers of modules, and the fusion of neighbours in a sequence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, TypeGuard, TypeVar

import torch
from torch.nn import BatchNorm1d, LeakyReLU, Module, ReLU

from ..nn.internal import LINEAR
from ._convolution import SparseConvolution
from ._dispatch import is_eager
from ._module import SparseModule, has_forward_of
from ._pointwise import SparseBatchNorm, SparseReLU, normalize
from ._private import children, has_hooks
from ._tensor import SparseConvTensor

_Kind = TypeVar("_Kind", bound=Module)
_NORMS = BatchNorm1d, SparseBatchNorm


class _Container(SparseModule):
    def __init__(self, *modules: Module | Mapping[str, Module], **named: Module) -> None:
        super().__init__()
        first = modules[0] if len(modules) == 1 else None
        leading: Iterable[Any] = first.items() if isinstance(first, Mapping) else enumerate(modules)
        for name, module in (*leading, *named.items()):
            self.add(module, str(name))

    def add(self, module: Module, name: str | None = None) -> Self:
        """Append a module.

        Parameters
        ----------
        module
            Sparse or not.
        name
            By default its number.

        Returns
        -------
        Self
            This container, so that calls can be chained.

        Raises
        ------
        ValueError
            If the name is taken.
        """
        name = str(len(self)) if name is None else name
        if name in children(self):
            raise ValueError(f"{type(self).__name__} already has a module named {name!r}")
        self.add_module(name, module)
        return self

    def __len__(self) -> int:
        return len(children(self))

    def __iter__(self) -> Iterator[Any]:
        return iter(children(self).values())

    def __getitem__(self, index: int) -> Any:
        return list(self)[index]


class SparseSequential(_Container):
    """Run modules in turn. One that is not sparse, such as ``Linear``, gets only the features.

    A convolution and the ``BatchNorm1d``, ``ReLU`` or ``LeakyReLU`` after it are fused, unless one
    of them has a hook.

    Parameters
    ----------
    *modules
        In order, or as one ordered mapping from their names.
    **named
        Further modules, by name.

    Raises
    ------
    ValueError
        If two have the same name.

    Examples
    --------
    >>> from xsparse.torch import SubMConv3d
    >>> block = SparseSequential(SubMConv3d(1, 8, 3), BatchNorm1d(8), ReLU())
    >>> block(SparseConvTensor.from_dense(torch.ones(1, 2, 2, 2, 1))).features.shape
    torch.Size([8, 8])
    """

    def forward(self, input: object) -> Any:
        """Give each module the output of the one before.

        Parameters
        ----------
        input
            A `SparseConvTensor`, or whatever the first module takes.

        Returns
        -------
        object
            The last module's output, or `input` if there are no modules.
        """
        names, modules, done = list(children(self)), list(self), 0
        while done < len(modules):
            try:
                input, count = self._run_some(input, modules[done : done + 3])
            except (TypeError, ValueError) as error:
                error.add_note(f"in the module {names[done]!r} of a {type(self).__name__}")
                raise
            done += count
        return input

    def _run_some(self, x: object, modules: list[Any]) -> tuple[object, int]:
        """Run the first module and those that fuse with it. Return the result, and how many ran."""
        first = modules[0]
        if (
            self._conventions.skips_dense_layers_without_rows
            and isinstance(x, SparseConvTensor)
            and not takes_sparse(first)
            and is_eager()
            and not len(x._indices)
        ):
            return x, 1
        is_convolution = (
            isinstance(first, SparseConvolution) and first._can_fuse() and not has_hooks(first)
        )
        if not isinstance(x, SparseConvTensor) or not (is_convolution or _is_plain(first, *_NORMS)):
            return _run_one(x, first), 1
        folds = is_convolution and len(modules) > 1 and _can_fold(x, first, modules[1])
        slope = _slope(modules[1 + folds]) if len(modules) > 1 + folds else LINEAR
        count = 1 + folds + (slope != LINEAR)
        if is_convolution:
            return first._fused(x, modules[1] if folds else None, slope), count
        return normalize(x, first, slope), count


class ConcatTable(_Container):
    """Give one input to each of its modules, for an `AddTable` or a `JoinTable` to combine.

    Parameters
    ----------
    *modules
        In order, or as one ordered mapping from their names.
    **named
        Further modules, by name.

    Raises
    ------
    ValueError
        If two have the same name.

    Examples
    --------
    >>> ConcatTable().add(torch.nn.Identity()).add(ReLU())(torch.tensor(-1.0))
    [tensor(-1.), tensor(0.)]
    """

    def forward(self, input: object) -> list[Any]:
        """Run each module.

        Parameters
        ----------
        input
            A `SparseConvTensor`, or whatever every module takes.

        Returns
        -------
        list
            Their outputs, in order.
        """
        if self._conventions.branches_take_whole_tensor:
            return [module(input) for module in self]
        return [_run_one(input, module) for module in self]


def takes_sparse(module: object) -> bool:
    """Tell whether a container hands a module the whole tensor, and not only its features."""
    return isinstance(module, (SparseModule, SparseBatchNorm, SparseReLU))


def _run_one(x: object, module: Module) -> object:
    if isinstance(x, SparseConvTensor) and not takes_sparse(module):
        return x.replace_feature(module(x.features))
    return module(x)


def _is_plain(module: Module, *kinds: type[_Kind]) -> TypeGuard[_Kind]:
    """Tell whether a module does just what one of `kinds` does, with nobody watching."""
    return any(has_forward_of(module, kind) for kind in kinds) and not has_hooks(module)


def _can_fold(x: SparseConvTensor, convolution: SparseConvolution, norm: Module) -> bool:
    if not _is_plain(norm, *_NORMS) or norm.training or norm.running_mean is None:
        return False
    tensors = x.features, *convolution.parameters(), *norm.parameters()
    needs_gradient = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    return not needs_gradient and norm.num_features == convolution.out_channels


def _slope(module: Module) -> float:
    if _is_plain(module, LeakyReLU) and module.negative_slope >= 0:
        return float(module.negative_slope)
    return 0.0 if _is_plain(module, ReLU, SparseReLU) else LINEAR
