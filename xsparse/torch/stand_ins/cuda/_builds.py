"""``torch.utils.cpp_extension`` with no CUDA compiler: those extensions are not built."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def skip_builds(builder: ModuleType, stand_in: Callable[[str], ModuleType]) -> None:
    """Make ``setup.py`` install only the Python around them, and ``load`` give a stand-in."""
    load, finalize = builder.load, builder.BuildExtension.finalize_options

    def cuda_extension(name: str, sources: Sequence[str], *_: object, **__: object) -> object:
        extension = builder.setuptools.Extension(name, list(sources))
        extension.needs_cuda = True
        return extension

    @functools.wraps(finalize)
    def finalize_options(command: Any) -> None:  # setuptools is untyped.
        listed = command.distribution.ext_modules or ()
        command.distribution.ext_modules = [e for e in listed if not hasattr(e, "needs_cuda")]
        finalize(command)

    @functools.wraps(load)
    def load_or_stand_in(
        name: str, sources: str | Sequence[str], *arguments: object, **options: object
    ) -> object:
        files = [sources] if isinstance(sources, str) else sources
        if any(os.fspath(file).endswith(".cu") for file in files):
            return stand_in(name)
        return load(name, sources, *arguments, **options)

    vars(builder).update(CUDAExtension=cuda_extension, load=load_or_stand_in)
    builder.BuildExtension.finalize_options = finalize_options
