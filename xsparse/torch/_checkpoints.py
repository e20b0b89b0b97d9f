"""Bringing a checkpoint from another library's layout to that of these modules."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from ..nn.internal import WeightLayout, axis_names, check_layout, matching_layouts, permutation
from ._convolution import SparseConvolution

_PADDLE_NAMES = {"_mean": "running_mean", "_variance": "running_var"}


def convert_state_dict(
    model: torch.nn.Module, state_dict: Mapping[str, object], layout: WeightLayout
) -> dict[str, Tensor]:
    """Return a checkpoint in the form that ``model.load_state_dict`` takes.

    Parameters
    ----------
    model
        Built from these modules, under the names that the checkpoint uses.
    state_dict
        Tensors or NumPy arrays. It is not changed.
    layout
        Of its sparse convolutions' weights, as for `xs.nn.convert_weight`. With ``"paddle"``,
        running statistics are also renamed and the weights of ``Linear`` layers transposed. With
        ``"torch"``, transposed and inverse layers have the layout of ``ConvTranspose3d``.

    Returns
    -------
    dict
        Tensors by name. They may share memory with those of `state_dict`.

    Raises
    ------
    ValueError
        If `layout` is unknown, or a convolution's weight does not have the shape that it implies.

    Examples
    --------
    >>> from xsparse.torch import SubMConv3d
    >>> layer, saved = SubMConv3d(4, 16, 3, bias=False), {"weight": torch.ones(3, 3, 3, 4, 16)}
    >>> layer.load_state_dict(convert_state_dict(layer, saved, "spconv1"))
    <All keys matched successfully>
    """
    check_layout(layout)
    modules = dict(model.named_modules(remove_duplicate=False))
    converted = {}
    for key, value in state_dict.items():
        path, dot, name = key.rpartition(".")
        module, tensor = modules.get(path), torch.as_tensor(value)
        if name == "weight" and isinstance(module, SparseConvolution):
            tensor = _weight(key, tensor, module, layout)
        elif layout == "paddle":
            name = _PADDLE_NAMES.get(name, name)
            if name == "weight" and isinstance(module, torch.nn.Linear):
                tensor = tensor.T
        converted[path + dot + name] = tensor
    return converted


def _weight(key: str, weight: Tensor, layer: SparseConvolution, layout: WeightLayout) -> Tensor:
    extents = layer._extents()
    is_swapped, own = layer._spreads and layout == "torch", extents
    if is_swapped:  # There the groups divide the output's channels instead of the input's.
        own = extents | {"in": layer.in_channels, "out": layer.out_channels // layer.groups}
    shape = tuple(weight.shape)
    expected = tuple(own[name] for name in axis_names(layout, layer.ndim, layer._spreads))
    if shape != expected:
        other = matching_layouts(shape, layer._spreads, **extents)
        raise ValueError(
            f"{key} has shape {shape}; in the layout {layout!r} it would be {expected}"
            + (other and f". It looks like {other}")
        )
    if layout == "spconv2":
        return layer._from_spconv2(weight)
    if is_swapped:
        weight = torch.unflatten(weight, 0, (layer.groups, -1)).transpose(1, 2).flatten(0, 1)
    kernel = weight.permute(permutation(layout, "spconv2", layer.ndim))
    return layer._from_spconv2(layer._stored(kernel))
