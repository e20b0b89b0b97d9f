"""What every convolution module does: its parameters, its checkpoints and its forward pass."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Hashable
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..nn import internal
from ..nn.internal import LINEAR, Geometry, PerAxis, WeightLayout
from . import _operators
from ._conventions import Activation
from ._dispatch import is_eager, is_traced
from ._errors import error_context, name_source
from ._indice_data import IndiceData
from ._module import VOXEL_COUNT, WindowModule, has_forward_of, layer_sites, snapshot_of
from ._tensor import SparseConvTensor, take_snapshot

_HALVES = torch.float16, torch.bfloat16


class SparseConvolution(WindowModule):
    """A convolution of any kind, in one to four dimensions, and the base of the named ones.

    `weight` is ``(out, kD, kH, kW, in / groups)``. As in spconv, a layer that is made with kernel
    1, stride 1, no padding and one group reads that memory as ``(in, out)``.

    Parameters
    ----------
    ndim
        The number of spatial axes.
    subm, transposed, inverse
        Its kind, if it is not an ordinary convolution.
    in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, output_padding
        As for `SparseConvTranspose3d`.
    indice_key, algo, fp32_accum, record_voxel_count, large_kernel_fast_algo, name
        Likewise.
    act_type, act_alpha, act_beta
        An activation by cumm's name for it, the slope of a leaky one, and a number with no effect.
    device, dtype
        Those of the parameters.

    Examples
    --------
    >>> tuple(SparseConvolution(4, 2, 16, subm=True).weight.shape)
    (16, 3, 3, 3, 3, 2)
    """

    transposed: bool = False
    inverse: bool = False
    act_type: enum.Enum = Activation.None_
    output_padding: list[int]
    _layout: ClassVar[WeightLayout] = "spconv2"

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = 3,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: PerAxis = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: Hashable = None,
        algo: object = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        act_type: enum.Enum = Activation.None_,
        act_alpha: float = 0,
        act_beta: float = 0,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        with error_context(type(self).__name__):
            window, counts = (
                (kernel_size, stride, padding, dilation),
                record_voxel_count and not inverse,
            )
            super().__init__(ndim, window, subm, indice_key, algo, counts, name)
            channels = _check_channels(in_channels, out_channels, groups)
            self.output_padding = output_padding  # type: ignore[assignment]
            checked = super()._geometry().window
            if transposed and not self._conventions.transposed_grid_ignores_dilation:
                internal.transposed(checked, output_padding)
        self.in_channels, self.out_channels, self.groups = channels
        self.transposed, self.inverse, self.fp32_accum = transposed, inverse, fp32_accum
        self.act_type, self.act_alpha, self.act_beta = act_type, act_alpha, act_beta
        is_pointwise = max(checked.size) == 1 and (subm or Geometry(checked).is_pointwise)
        self.conv1x1 = is_pointwise and self.groups == 1
        self.weight_shape = list(self._weight_shape())
        weight = torch.empty(self.weight_shape, device=device, dtype=dtype)
        self.weight = torch.nn.Parameter(weight)
        self.bias = torch.nn.Parameter(weight.new_empty(self.out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and bias uniformly within one over the root of the fan-in."""
        bound = 1 / math.sqrt(self.weight[0].numel())
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(
        self, input: SparseConvTensor, add_input: SparseConvTensor | None = None
    ) -> SparseConvTensor:
        """Convolve.

        Parameters
        ----------
        input
            With the layer's spatial axes and `in_channels`.
        add_input
            On the output's sites. It is added before the activation.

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
        y = self._fused(input, None, LINEAR)
        if add_input is not None and not (
            self.conv1x1 and self._conventions.pointwise_is_bare_product
        ):
            y = y + add_input
        return y if self.act_type is Activation.None_ else y.replace_feature(self._act(y.features))

    def is_inverseable(self) -> bool:
        """Tell whether an inverse layer can undo this one.

        Returns
        -------
        bool
            Whether it has a key and is not submanifold.
        """
        return self.indice_key is not None and not self.subm

    def extra_repr(self) -> str:
        settings = ["kernel_size", "stride", "padding"][: 1 if self.subm or self.inverse else 3]
        settings += ["dilation"] * (max(self.dilation) > 1) + ["groups"] * (self.groups > 1)
        shown = "".join(f", {name}={getattr(self, name)}" for name in settings)
        shown += ", bias=False" * (self.bias is None) + self._describe_key()
        return f"{self.in_channels}, {self.out_channels}{shown}"

    def _act(self, features: Tensor) -> Tensor:
        match self.act_type.name:  # By name, since it may be cumm's own.
            case "None_":
                return features
            case "ReLU":
                return features.relu()
            case "Sigmoid":
                return features.sigmoid()
            case "LeakyReLU":
                return torch.nn.functional.leaky_relu(features, self.act_alpha)
        raise ValueError(f"act_type is {self.act_type}; expected one of {list(Activation)}")

    @property
    def _spreads(self) -> bool:
        return self.transposed or self.inverse

    @property
    def _holds_matrix(self) -> bool:
        """Whether the weight's memory is ``(in, out)``. A later stride does not change that."""
        return self.conv1x1 and max(self.kernel_size) == self.groups == 1

    def _can_fuse(self) -> bool:
        """Tell whether `forward` does nothing that `_fused` leaves out."""
        return has_forward_of(self, SparseConvolution) and self.act_type.name == "None_"

    def _fused(
        self, x: SparseConvTensor, norm: torch.nn.BatchNorm1d | None, slope: float
    ) -> SparseConvTensor:
        """Convolve and activate in one kernel, with `norm` folded in if no gradient is needed."""
        try:
            sites, key = self._sites(x)
            features, weight, bias = self._operands(x._features)
            gain, bias = (None, bias) if norm is None else _folded(norm, bias)
            weight, outputs_first = self._by_tap(weight, sites)
            operands = features, weight, bias, gain, outputs_first, slope
            rows = _operators.convolve(*operands, *sites.arguments())
        except (TypeError, ValueError) as error:
            name_source(error, self)
            raise
        return self._output(x, rows, sites, key)

    def _by_tap(self, weight: Tensor, sites: IndiceData) -> tuple[Tensor, bool]:
        """Return the weight for the operator, and whether its outputs come first."""
        if self.conv1x1 and self._holds_matrix:
            return weight.reshape(1, self.in_channels, self.out_channels), False
        return weight, True

    def _sites(self, x: SparseConvTensor) -> tuple[IndiceData, Hashable]:
        """Return the layer's sites, and the key to leave them under, if any."""
        geometry, key, conventions = self._geometry(), self.indice_key, self._conventions
        if self.conv1x1 and self._holds_matrix and (self.subm or geometry.is_pointwise):
            # It keeps its rows' order, so that its output can be added to its input.
            kept = Geometry(geometry.window, "submanifold")
            if self.subm or conventions.pointwise_is_bare_product:
                return layer_sites(x, kept), None
            if not self.inverse and not (self.transposed and any(self.output_padding)):
                return layer_sites(x, kept), key
        if self.inverse:
            return self._undone(x), None
        if self.transposed and not self.subm:
            extra = self.output_padding
            if conventions.transposed_grid_ignores_dilation:
                axes = zip(extra, self.kernel_size, self.dilation, strict=True)
                extra = [pad - (size - 1) * (gap - 1) for pad, size, gap in axes]
            geometry = Geometry(geometry.window, "transposed", tuple(extra))
        return layer_sites(x, geometry), None if self.subm and key in x.indice_dict else key

    def _undone(self, x: SparseConvTensor) -> IndiceData:
        """Return the sites of an inverse layer: those that its partner was given, at that time."""
        inputs = snapshot_of(x, self.ndim)
        if self.indice_key not in x.indice_dict:
            raise ValueError(
                f"no strided convolution or pool before it has the indice_key {self.indice_key!r}; "
                f"those so far have {list(x.indice_dict)}. Give its partner the same key"
            )
        partner = x.indice_dict[self.indice_key]
        outputs, geometry, indices = partner.inputs, partner.geometry, partner.input_original
        if geometry.kind == "submanifold" and max(geometry.window.size) > 1:
            raise ValueError(f"its partner has a {geometry}, so there is nothing to undo")
        if list(geometry.window.size) != self.kernel_size:
            raise ValueError(f"its partner has a {geometry}; their kernel sizes must match")
        if not is_eager():
            earlier, grid, device, seal = outputs
            outputs = take_snapshot(indices, grid, device, True, earlier, seal)
        elif not outputs.matches(indices):
            indices = outputs.indices.clone()
        return IndiceData(inputs, outputs, geometry, x._indices, indices, is_inverse=True)

    def _operands(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Check the features and the weight, and return them and the bias for the operator."""
        weight: Tensor = self.weight
        if not is_traced():
            if features.shape[1] != self.in_channels:
                raise ValueError(
                    f"the input has {features.shape[1]} channels, but the layer takes "
                    f"{self.in_channels}"
                )
            if mismatch := self._weight_mismatch(weight):
                raise ValueError(mismatch)
        home = features.device.type
        if torch.is_autocast_enabled(home) and torch.float64 not in (features.dtype, weight.dtype):
            features = features.to(torch.get_autocast_dtype(home))
            # On the host the weight is left alone: the kernels would only widen it again.
            weight = weight.to(features.dtype) if features.is_xpu else weight
        elif features.dtype != weight.dtype and not (
            features.dtype in _HALVES and weight.dtype == torch.float32
        ):
            raise TypeError(
                f"the features are {features.dtype} but the weight is {weight.dtype}; convert one "
                "with .to()"
            )
        return features, weight, self.bias

    def _weight_shape(self) -> tuple[int, ...]:
        return self.out_channels, *self.kernel_size, self.in_channels // self.groups

    def _extents(self) -> dict[str, int]:
        """Return the weight's shape by the names of its axes."""
        names = internal.axis_names(self._layout, self.ndim)
        return dict(zip(names, self._weight_shape(), strict=True))

    def _weight_mismatch(self, weight: Tensor) -> str:
        """Explain a weight of the wrong shape, or return nothing."""
        shape = tuple(weight.shape)
        expected = self._weight_shape()
        if shape == expected:
            return ""
        extents = self._extents()
        other = internal.matching_layouts(shape, self._spreads, **extents)
        return f"weight has shape {shape}; expected {expected}, as ({', '.join(extents)})" + (
            other and f". It looks like {other}; see xsparse.torch.convert_state_dict"
        )

    # spconv multiplies by a pointwise weight's memory as if it were (in, out), whatever its shape
    # says. The parameter keeps that order, so that it is the very tensor of a checkpoint.
    def _stored(self, kernel: Tensor) -> Tensor:
        """Put a weight that means what its shape says in the order that the layer reads."""
        if not self._holds_matrix:
            return kernel
        return kernel.reshape(self.out_channels, self.in_channels).T.reshape(kernel.shape)

    def _from_spconv2(self, weight: Tensor) -> Tensor:
        """Turn the weight that spconv 2 has for this layer into its own."""
        return weight

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_geometry" in state:  # Version 0.1 kept these settings in other forms.
            state.setdefault("conv1x1", state.pop("_is_pointwise"))
            extra = state["_geometry"].output_padding or [0] * len(state["kernel_size"])
            state.setdefault("output_padding", list(extra))
        super().__setstate__(state)

    def _load_from_state_dict(self, state_dict: dict[str, object], prefix: str, *rest: Any) -> None:
        if (count := self.get_max_num_voxels()) is not None:
            state_dict.setdefault(prefix + VOXEL_COUNT, torch.zeros_like(count))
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
