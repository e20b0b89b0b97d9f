"""The device that "cuda" means, and the ways in which a program spells a device."""

from __future__ import annotations

import sys
from numbers import Integral
from typing import TypeAlias

import torch

DeviceLike: TypeAlias = torch.device | str | int | None


def choose_device_type() -> str:
    """Return the type of PyTorch's best device."""
    # `is_available` would start the driver before the program has chosen its visible devices.
    if torch.cuda.device_count():
        return "cuda"
    return "xpu" if torch.xpu.device_count() else "cpu"


def is_asked_by_pytorch(depth: int) -> bool:
    """Tell whether the code `depth` calls above the caller is PyTorch's, which must see no CUDA."""
    module: str = sys._getframe(depth + 1).f_globals.get("__name__", "")
    return module == "torch" or module.startswith("torch.")


class Target:
    """The type of device that stands for CUDA."""

    def __init__(self, device_type: str) -> None:
        self.type = device_type
        self.is_cpu = device_type == "cpu"
        # Each translation to the CPU gives this very object, so it can be told from `x.device`.
        self.default = torch.device(device_type)

    def device(self, index: int | None = None) -> torch.device:
        """Return what stands for ``cuda:index``. The CPU stands for every index."""
        if self.is_cpu or index is None:
            return self.default
        return torch.device(self.type, index) if index >= 0 else torch.device("cpu")

    def translate(self, given: object) -> torch.device | None:
        """Return what stands for a CUDA device, or None if `given` is anything else."""
        if given is self.default:
            return self.default
        if isinstance(given, torch.device):
            return self.device(given.index) if given.type == "cuda" else None
        if isinstance(given, str):
            kind, _, index = given.partition(":")
            if kind != "cuda":
                return None
            # A program may format `x.device.index`, which is None on the CPU.
            return self.device(None if index in ("", "None") else int(index))
        if isinstance(given, Integral) and not isinstance(given, bool):
            return self.device(int(given))
        return None
