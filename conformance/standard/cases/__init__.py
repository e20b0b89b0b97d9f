"""The table of cases, one module for each group of the standard's chapters."""

from ..table import CASES
from . import (  # noqa: F401 (importing a module registers its cases)
    creation,
    elementwise,
    fft,
    indexing,
    linalg,
    manipulation,
    operators,
    reductions,
    searching,
)

__all__ = ["CASES"]
