"""Dense and sparse arrays that follow the Array API standard, on Intel XPUs and the CPU.

Every name of the standard is here, with sparse arrays, selection and `nn` beside them.
"""

import importlib as _importlib
import typing as _typing

import array_api as _standard

try:
    from array_api.extend import register_host  # Only our array_api has it.
except ImportError as _error:
    raise ImportError(
        f"the package 'array_api' at {_standard.__file__} is not xsparse's own: the PyPI project "
        "'array-api' installs one of the same name. Uninstall that project and reinstall xsparse, "
        "or give xsparse an environment of its own"
    ) from _error

from array_api import *  # noqa: F403

from . import dense as _dense  # noqa: F401 (it registers with the router)
from . import io, nn
from . import sparse as _sparse
from .fusion import fuse
from .interop import to_scipy, to_torch
from .sparse import *  # noqa: F403

__version__ = "0.1.0"

register_host("cpu")

__all__ = ["fuse", "io", "nn", "to_scipy", "to_torch"]
__all__ += _sparse.__all__
__all__ += _standard.__all__

# Not in __all__: "random" would hide Python's own.
_ON_FIRST_USE = ("random", "solvers", "spatial")

if _typing.TYPE_CHECKING:
    from . import random as random
    from . import solvers as solvers
    from . import spatial as spatial
else:

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _importlib.import_module(f"{__name__}.{name}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_ON_FIRST_USE})
