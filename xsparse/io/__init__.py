"""Arrays and point clouds in files."""

from ._points import read_points

__all__ = ["read_points"]
