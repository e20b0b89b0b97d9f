"""Making "cuda" mean another device in PyTorch.

Tensor calls and checkpoints go through PyTorch's own hooks. It has none for ``torch.cuda``, mixed
precision, distributed start-up or extension builds, so there public names are wrapped.
"""

from __future__ import annotations

from . import _checkpoints, _mode, _namespace, _patches
from ._builds import skip_builds
from ._target import Target, choose_device_type

__all__ = ["choose_device_type", "redirect", "skip_builds"]


def redirect(device_type: str) -> None:
    """Make "cuda" mean this type of device, for the rest of the process's life."""
    target = Target(device_type)
    _namespace.replace(target)
    _checkpoints.redirect(target)
    _patches.apply(target)
    _mode.enter_everywhere(target)
