"""The kinds of step that a program is made of. Importing this fills the table."""

from . import calls, matrices, views, writes  # noqa: F401
from .table import STEPS, UnsuitableError, require

__all__ = ["STEPS", "UnsuitableError", "require"]
