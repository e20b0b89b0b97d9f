"""The warning that a sparse result has to store many times what its operands do."""

from __future__ import annotations

import inspect
import warnings

from array_api import Array

from ._arrays import SparseArray

MIN_ADDED_ELEMENTS = 2**14
MIN_GROWTH_FACTOR = 10
KEEP_ZERO = "To count absent entries as zero instead, pass xs.sparse_mask(x, x)"


class SparseGrowthWarning(RuntimeWarning):
    """A sparse result will hold over 16,384 elements, and over ten times what its operands do.

    It is given before the memory is taken, so turning it into an error stops the call in time.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=xs.SparseGrowthWarning):
    ...     xs.eye(1000, format="csr") / xs.zeros((1000, 1))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    xsparse.SparseGrowthWarning: ...
    """

    __module__ = "xsparse"


def storage(*arrays: Array) -> int:
    """Count the elements that the arrays hold."""
    return sum((x._values if isinstance(x, SparseArray) else x).size for x in arrays)


def is_growth(added: int, given: int) -> bool:
    """Tell whether adding so many elements to the operands' is worth a warning."""
    return added > max(MIN_ADDED_ELEMENTS, MIN_GROWTH_FACTOR * given)


def check_growth(added: int, given: int, cause: str, advice: str) -> None:
    """Warn, at the user's line, if `is_growth`."""
    if not is_growth(added, given):
        return
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("array_api.", "xsparse.")):
        level, frame = level + 1, frame.f_back
    message = f"a sparse result grows from {given:,} to about {added:,} elements: {cause}. {advice}"
    warnings.warn(message, SparseGrowthWarning, stacklevel=level)
