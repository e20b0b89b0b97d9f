"""``xsparse check``: runs the conformance kit in worker processes, and reports."""

from ._command import check

__all__ = ["check"]
