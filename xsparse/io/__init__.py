"""Arrays and point clouds in files."""

from ._arrays import read, write
from ._points import read_points

__all__ = ["read", "read_points", "write"]
