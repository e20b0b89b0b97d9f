"""``xsparse demo``: a point cloud through a small sparse network, on every device."""

from ._command import demo

__all__ = ["demo"]
