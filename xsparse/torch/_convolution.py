"""What every convolution module does: its parameters, its checkpoints and its forward pass."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from ..nn import internal
from ..nn.internal import LINEAR, Geometry, PerAxis, centred
from . import _operators
from ._bridge import error_context, is_traced
from ._halves import HALVES
from ._module import WindowModule, has_forward_of, snapshot_of
from ._routes import Route
from ._tensor import Partner, SparseConvTensor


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

    subm: bool = False
    transposed: bool = False
    inverse: bool = False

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
            With `out_channels`, in the dtype of the input, or under autocast in that of autocast.

        Raises
        ------
        TypeError
            If `input` is not a `SparseConvTensor`, or its dtype is not the weight's. float16 and
            bfloat16 go with a float32 weight too.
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

    def _can_fuse(self) -> bool:
        """Tell whether `forward` does nothing that `_fused` leaves out."""
        return has_forward_of(self, SparseConvolution)

    def _fused(
        self, x: SparseConvTensor, norm: torch.nn.BatchNorm1d | None, slope: float
    ) -> SparseConvTensor:
        """Convolve and activate in one kernel, with `norm` folded in if no gradient is needed."""
        with error_context(self):
            way = self._way(x)
            features, weight = self._operands(x.features)
            gain, bias = (None, self.bias) if norm is None else _folded(norm, self.bias)
            rows = _operators.convolve(features, weight, bias, gain, slope, *way.route.arguments())
        return self._output(x, rows, way)

    def _way(self, x: SparseConvTensor) -> Partner:
        if self.inverse:
            return self._way_back(x)
        # A pointwise layer keeps its rows' order, so that its output can be added to its input.
        keeps_sites = self._is_pointwise and not any(self._geometry.output_padding)
        kept = Geometry(self._geometry.window, "submanifold")
        return self._route(x, kept if keeps_sites else self._geometry)

    def _way_back(self, x: SparseConvTensor) -> Partner:
        inputs = snapshot_of(x, self.ndim)
        if self.indice_key not in x.indice_dict:
            raise ValueError(
                f"no strided convolution or pool before it has the indice_key {self.indice_key!r}; "
                f"those so far have {list(x.indice_dict)}. Give its partner the same key"
            )
        partner = x.indice_dict[self.indice_key]
        geometry = partner.route.geometry
        if geometry.kind == "submanifold" and max(geometry.window.size) > 1:
            raise ValueError(f"its partner has a {geometry}, so there is nothing to undo")
        if geometry.window.size != self._geometry.window.size:
            raise ValueError(f"its partner has a {geometry}; their kernel sizes must match")
        route = Route(inputs, partner.route.inputs, geometry, is_inverse=True)
        return Partner(route, x.indices, partner.indices)

    def _entry(self, x: SparseConvTensor, way: Partner) -> Partner | None:
        return None if self.subm or self.inverse else way

    def _operands(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Check the features and the weight, and return them as the operator takes them."""
        weight: Tensor = self.weight
        home = features.device.type
        if not is_traced():
            self._check_shapes(features, weight)
        if torch.is_autocast_enabled(home) and torch.float64 not in (features.dtype, weight.dtype):
            features = features.to(torch.get_autocast_dtype(home))
            # On the host the weight is left alone: the kernels would only widen it again.
            weight = weight.to(features.dtype) if features.is_xpu else weight
        elif features.dtype != weight.dtype and not (
            features.dtype in HALVES and weight.dtype == torch.float32
        ):
            raise TypeError(
                f"the features are {features.dtype} but the weight is {weight.dtype}; convert one "
                "with .to()"
            )
        if self._is_pointwise:
            weight = weight.reshape(self.in_channels, 1, self.out_channels).permute(2, 1, 0)
        return features, weight

    def _check_shapes(self, features: Tensor, weight: Tensor) -> None:
        if features.shape[1] != self.in_channels:
            raise ValueError(
                f"the input has {features.shape[1]} channels, but the layer takes "
                f"{self.in_channels}"
            )
        if mismatch := self._weight_mismatch(weight):
            raise ValueError(mismatch)
        if self.bias is not None and self.bias.shape != (self.out_channels,):
            raise ValueError(
                f"bias has shape {tuple(self.bias.shape)}; expected ({self.out_channels},)"
            )

    def _weight_mismatch(self, weight: Tensor) -> str:
        """Explain a weight of the wrong shape, or return nothing."""
        shape = tuple(weight.shape)
        expected = self.out_channels, *self._geometry.window.size, self.in_channels // self.groups
        if shape == expected:
            return ""
        names = internal.axis_names("spconv2", self.ndim)
        extents = dict(zip(names, expected, strict=True))
        other = internal.matching_layouts(shape, self._spreads, **extents)
        return f"weight has shape {shape}; expected {expected}, as ({', '.join(names)})" + (
            other and f". It looks like {other}; see xsparse.torch.convert_state_dict"
        )

    # spconv multiplies by a pointwise weight's memory as if it were (in, out), whatever its shape
    # says. The parameter keeps that order, so that it is the very tensor of a checkpoint.
    def _stored(self, kernel: Tensor) -> Tensor:
        """Put a weight that means what its shape says in the order that `_operands` reads."""
        if not self._is_pointwise:
            return kernel
        return kernel.reshape(self.out_channels, self.in_channels).T.reshape(kernel.shape)

    def _load_from_state_dict(self, state_dict: dict[str, object], prefix: str, *rest: Any) -> None:
        # The base class goes first: MMDetection3D gives it a loader that converts old layouts.
        key, errors = f"{prefix}weight", rest[-1]
        earlier = len(errors)
        super()._load_from_state_dict(state_dict, prefix, *rest)
        weight = state_dict.get(key)
        if isinstance(weight, Tensor) and (mismatch := self._weight_mismatch(weight)):
            errors[earlier:] = [
                f"{key}: {mismatch}" if key in error else error for error in errors[earlier:]
            ]


def _folded(norm: torch.nn.BatchNorm1d, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the gain and the bias with which a convolution normalises its own output."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    dtype = torch.promote_types(norm.running_var.dtype, torch.float32)
    mean, gain = norm.running_mean.to(dtype), (norm.running_var.to(dtype) + norm.eps).rsqrt()
    gain = gain if norm.weight is None else gain * norm.weight
    offset = (-mean if bias is None else bias - mean) * gain
    return gain, offset if norm.bias is None else offset + norm.bias


def _check_channels(*given: int) -> tuple[int, int, int]:
    inputs, outputs, groups = map(operator.index, given)
    if min(inputs, outputs, groups) < 1 or inputs % groups or outputs % groups:
        raise ValueError(
            f"in_channels {inputs}, out_channels {outputs} and groups {groups} must be positive, "
            "and groups must divide the other two"
        )
    return inputs, outputs, groups
