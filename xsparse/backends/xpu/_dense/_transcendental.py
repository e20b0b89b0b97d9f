"""dpnp's transcendental functions, into memory from the pool.

dpnp allocates each result afresh. That is a call of the driver, and on the CPU device the first
touch of those pages takes twice as long as the function.
"""

from __future__ import annotations

import dpnp

from .._runtime.buffers import Buffer, is_contiguous
from .._runtime.stream import Stream
from . import _elementwise, _slabs

NAMES = frozenset(
    """
    acos acosh asin asinh atan atan2 atanh cos cosh exp expm1 hypot log log10 log1p log2 logaddexp
    nextafter pow sin sinh sqrt tan tanh
    """.split()  # noqa: SIM905
)


def into_pool(stream: Stream, name: str, *operands: Buffer | complex) -> Buffer | None:
    """Apply a function whose result is laid out as its arrays all are, or else return None."""
    first, *others = (x for x in operands if not isinstance(x, int | float | complex))
    needs_repair = first.dtype.kind == "c" and name in _elementwise.REPLACEMENTS
    if first.dtype.char not in "fdFD" or needs_repair or not 0 < first.size < _slabs.TOO_MANY:
        return None
    are_alike = all((x.shape, x.dtype) == (first.shape, first.dtype) for x in others)
    widens = any(isinstance(x, complex) for x in operands)
    if widens or not are_alike or not all(map(is_contiguous, (first, *others))):
        return None
    out = stream.empty(first.shape, first.dtype)
    getattr(dpnp, name)(*operands, out=out)
    return out
