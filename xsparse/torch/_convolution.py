"""What every convolution module does: its parameters, its checkpoints and its forward pass."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable
from typing import Any, ClassVar

import torch
from torch import Tensor

from array_api import Device

from ..nn import internal
from ..nn.internal import LINEAR, Filters, Geometry, Norm, PerAxis, centred, widened
from ..ops.rulebooks import swapped
from ._autograd import Convolve, Step
from ._bridge import as_array, error_context, maybe_array
from ._module import WindowModule, sites_of
from ._tensor import SparseConvTensor


class SparseConvolution(WindowModule):
    """The base of the convolution modules. `weight` is ``(out, kD, kH, kW, in / groups)``.

    As in spconv, a layer of kernel 1 and stride 1 reads that memory as ``(in, out)``.

    It is for ``isinstance``: make a layer with one of its subclasses, such as `SubMConv3d`.

    Parameters
    ----------
    channels
        ``(in_channels, out_channels, groups)``.
    window
        ``(kernel_size, stride, padding, dilation)``.
    bias, indice_key, name, record_voxel_count, output_padding
        As for `SparseConvTranspose3d`.
    """

    subm: ClassVar[bool] = False
    transposed: ClassVar[bool] = False
    inverse: ClassVar[bool] = False

    def __init__(
        self,
        channels: tuple[int, int, int],
        window: tuple[PerAxis, PerAxis, PerAxis, PerAxis],
        bias: bool,
        indice_key: Hashable,
        name: str | None,
        record_voxel_count: bool = False,
        output_padding: PerAxis = 0,
    ) -> None:
        super().__init__(indice_key, record_voxel_count, name)
        with error_context(type(self).__name__):
            self.in_channels, self.out_channels, self.groups = _check_channels(*channels)
            checked = internal.make_window(self.ndim, *window)
            self._geometry = Geometry(checked)
            if self.subm:  # spconv ignores the stride and padding of these.
                self._geometry = centred(
                    internal.make_window(self.ndim, checked.size, dilation=window[3])
                )
            elif self.transposed:
                self._geometry = internal.transposed(checked, output_padding)
        self.kernel_size, self.stride, self.padding, self.dilation = map(list, checked)
        size, stride, padding, _ = self._geometry.window
        self._is_pointwise = {*size, *stride, self.groups} == {1} and not any(padding)
        weight = torch.empty(self.out_channels, *size, self.in_channels // self.groups)
        self.weight = torch.nn.Parameter(weight)
        self.bias = torch.nn.Parameter(torch.empty(self.out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and bias uniformly within one over the root of the fan-in."""
        bound = 1 / math.sqrt(self.weight[0].numel())
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        """Convolve.

        Parameters
        ----------
        input
            With the layer's spatial axes and `in_channels`.

        Returns
        -------
        SparseConvTensor
            With `out_channels`, in the dtype of the input.

        Raises
        ------
        TypeError
            If `input` is not a `SparseConvTensor`, or its dtype is not the weight's. float16 goes
            with a float32 weight too.
        ValueError
            If its channels or axes are not the layer's, the kernel does not fit its grid, or an
            inverse layer has no partner that matches.
        """
        return self._fused(input, None, LINEAR)

    def extra_repr(self) -> str:
        settings = ["kernel_size", "stride", "padding"][: 1 if self.subm or self.inverse else 3]
        settings += ["dilation"] * (max(self.dilation) > 1) + ["groups"] * (self.groups > 1)
        shown = "".join(f", {name}={getattr(self, name)}" for name in settings)
        shown += ", bias=False" * (self.bias is None) + self._describe_key()
        return f"{self.in_channels}, {self.out_channels}{shown}"

    @property
    def _spreads(self) -> bool:
        return self.transposed or self.inverse

    def _fused(
        self, x: SparseConvTensor, norm: torch.nn.BatchNorm1d | None, slope: float
    ) -> SparseConvTensor:
        """Convolve and activate in one kernel, with `norm` folded in if no gradient is needed."""
        with error_context(self):
            step = self._inverse_step(x) if self.inverse else self._forward_step(x)
            self._check(x.features)
            if norm is None:
                features = Convolve.apply(x.features, self._by_tap(), self.bias, step, slope)
            else:
                features = step.convolve(x.features, self._folded(norm, step.inputs.device, slope))
        can_be_undone = None if self.subm or self.inverse else self._geometry
        return self._output(x, features, step, can_be_undone)

    def _forward_step(self, x: SparseConvTensor) -> Step:
        # A pointwise layer keeps its rows' order, so that its output can be added to its input.
        keeps_sites = self._is_pointwise and not any(self._geometry.output_padding)
        return self._step(x, centred(self._geometry.window) if keeps_sites else self._geometry)

    def _inverse_step(self, x: SparseConvTensor) -> Step:
        sites = sites_of(x, self.ndim)
        if self.indice_key not in x.indice_dict:
            raise ValueError(
                f"no strided convolution or pool before it has the indice_key {self.indice_key!r}; "
                f"those so far have {list(x.indice_dict)}. Give its partner the same key"
            )
        geometry, partner = x.indice_dict[self.indice_key]
        if geometry.window.size != self._geometry.window.size:
            raise ValueError(f"its partner has a {geometry}; their kernel sizes must match")
        made = partner.outputs.pattern
        if not internal.same_sites(made, sites.pattern):
            raise ValueError(
                f"its partner made {made.nnz} sites in {made.grid}, but the input has a different "
                f"{sites.pattern.nnz} in {sites.pattern.grid}; undo the later layers first"
            )
        return Step(sites, swapped(partner.pairs), partner.inputs)

    def _check(self, features: Tensor) -> None:
        if features.shape[1] != self.in_channels:
            raise ValueError(
                f"the input has {features.shape[1]} channels, but the layer takes "
                f"{self.in_channels}"
            )
        if mismatch := self._weight_mismatch(self.weight):
            raise ValueError(mismatch)
        if self.bias is not None and self.bias.shape != (self.out_channels,):
            raise ValueError(
                f"bias has shape {tuple(self.bias.shape)}; expected ({self.out_channels},)"
            )
        dtypes = features.dtype, self.weight.dtype
        if dtypes[0] != dtypes[1] and dtypes != (torch.float16, torch.float32):
            raise TypeError(
                "the features are {} but the weight is {}; convert one with .to()".format(*dtypes)
            )

    def _folded(self, norm: torch.nn.BatchNorm1d, device: Device, slope: float) -> Filters:
        weights = widened(as_array(self._by_tap()))
        parts = norm.weight, norm.bias, norm.running_mean, norm.running_var
        scale, shift, mean, variance = map(maybe_array, parts)
        folding = Norm.of(weights, scale, shift, mean, variance, norm.eps)
        weights, bias = folding.fold(weights, maybe_array(self.bias))
        return Filters(weights.to_device(device), bias.to_device(device), slope)

    def _weight_mismatch(self, weight: Tensor) -> str:
        """Explain a weight of the wrong shape, or return nothing."""
        shape, names = tuple(weight.shape), internal.axis_names("spconv2", self.ndim)
        expected = self.out_channels, *self._geometry.window.size, self.in_channels // self.groups
        if shape == expected:
            return ""
        extents = dict(zip(names, expected, strict=True))
        other = internal.matching_layouts(shape, self._spreads, **extents)
        return f"weight has shape {shape}; expected {expected}, as ({', '.join(names)})" + (
            other and f". It looks like {other}; see xsparse.torch.convert_state_dict"
        )

    # spconv multiplies by a pointwise weight's memory as if it were (in, out), whatever its shape
    # says. The parameter keeps that order, so that it is the very tensor of a checkpoint.
    def _by_tap(self) -> Tensor:
        """View the weight as the kernels take it: ``(taps, in / groups, out)``."""
        if self._is_pointwise:
            return self.weight.reshape(1, self.in_channels, self.out_channels)
        return self.weight.flatten(1, -2).permute(1, 2, 0)

    def _stored(self, kernel: Tensor) -> Tensor:
        """Put a weight that means what its shape says in the order that `_by_tap` reads."""
        if not self._is_pointwise:
            return kernel
        return kernel.reshape(self.out_channels, self.in_channels).T.reshape(kernel.shape)

    def _load_from_state_dict(self, state_dict: dict[str, object], prefix: str, *rest: Any) -> None:
        weight = state_dict.get(key := f"{prefix}weight")
        if isinstance(weight, Tensor) and (mismatch := self._weight_mismatch(weight)):
            rest[-1].append(f"{key}: {mismatch}")
        else:
            super()._load_from_state_dict(state_dict, prefix, *rest)


def _check_channels(*given: int) -> tuple[int, int, int]:
    inputs, outputs, groups = map(operator.index, given)
    if min(inputs, outputs, groups) < 1 or inputs % groups or outputs % groups:
        raise ValueError(
            f"in_channels {inputs}, out_channels {outputs} and groups {groups} must be positive, "
            "and groups must divide the other two"
        )
    return inputs, outputs, groups
