"""NumPy's names that xarray looks for in a namespace. They are for it, and not in `__all__`."""

from __future__ import annotations

from types import SimpleNamespace

import numpy as np

from . import _creation, _manipulation, _methods, _transfer
from ._array import Array, wrap
from ._profile import recorded
from ._shapes import Axes, as_axis, as_integers, as_shape


@recorded
def sliding_window_view(x: Array, window_shape: Axes, axis: Axes | None = None) -> Array:
    """Do NumPy's. Only for a dense array in host memory is it a view, and not a copy per window."""
    widths = as_shape(window_shape)
    axes = as_integers(range(x.ndim) if axis is None else axis, "axis")
    if len(widths) != len(axes):
        raise ValueError(f"the window {widths} needs an extent for each of the axes {axes}")
    if x.format == "dense" and _transfer.is_host(x._device):
        view = np.lib.stride_tricks.sliding_window_view(_transfer.to_numpy(x), widths, axes)
        return wrap(x._device._backend.from_host(view), x._device)
    for along, width in zip([as_axis(each, x.ndim) for each in axes], widths, strict=True):
        if width > x.shape[along]:
            raise ValueError(f"a window of {width} is longer than axis {along} of shape {x.shape}")
        starts = _creation.arange(x.shape[along] - width + 1, device=x._device)
        places = starts[:, None] + _creation.arange(width, device=x._device)
        x = _manipulation.moveaxis(x[(*[slice(None)] * along, places)], along + 1, -1)
    return x


cumprod, cumsum, transpose = _methods.cumprod, _methods.cumsum, _methods.transpose
lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))
