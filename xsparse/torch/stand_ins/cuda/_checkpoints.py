"""Loading checkpoints that were saved on CUDA, by programs older than ``weights_only``."""

from __future__ import annotations

import functools
import os
import pickle
import re
from typing import IO

import numpy as np
import torch
from torch import UntypedStorage

from ._target import Target

_BEFORE_CUDA = 19  # PyTorch tries deserializers in order, and its own for CUDA has 20.


class _NumberType:
    """A pickled dtype of numbers. NumPy's own class trusts its state, so no file may reach it."""

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biuf]\d+", code):
            raise pickle.UnpicklingError(f"weights_only loads no NumPy scalar of type {code!r}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if state[1] == ">" else "<")


def _number(kind: _NumberType, data: bytes) -> object:
    return np.frombuffer(data, np.dtype(kind.dtype.str), 1)[0]


def redirect(target: Target) -> None:
    """Put CUDA's storages on the target, and let NumPy's numbers through ``weights_only``.

    Schedulers leave those in most checkpoints, and users would otherwise turn the check off.
    """

    def restore(storage: UntypedStorage, location: str) -> UntypedStorage | None:
        if target.translate(location) is None:
            return None
        return storage if target.is_cpu else storage.to(device=target.default)

    torch.serialization.register_package(_BEFORE_CUDA, lambda storage: None, restore)  # type: ignore[arg-type]
    original = torch.load
    scalars = [(_number, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]

    @functools.wraps(original)
    def load(
        f: str | os.PathLike[str] | IO[bytes], *arguments: object, **options: object
    ) -> object:
        attempt = functools.partial(original, f, *arguments, **options)  # type: ignore[arg-type]
        start = 0 if isinstance(f, str | os.PathLike) else f.tell()
        try:
            return attempt()
        except pickle.UnpicklingError as error:
            if "multiarray.scalar" not in str(error):
                raise
        if not isinstance(f, str | os.PathLike):
            f.seek(start)
        # Only now, since these names would displace any that the program has allowed.
        with torch.serialization.safe_globals([*scalars, (_NumberType, "numpy.dtype")]):
            return attempt()

    torch.load = load
