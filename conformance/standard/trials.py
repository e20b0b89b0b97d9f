"""What the dense and the sparse test share: which variants run, and how a refusal is judged."""

import contextlib
import zlib

import pytest

import xsparse as xs
from conformance.inputs import supported


def sampled(variants, place, request, first):
    """Choose the ways of storing the operands for the call at `place` in its case.

    Calls take turns with them, from a start that differs between tests. The first call gets the
    `first` few as well.
    """
    if not variants:
        return variants
    turn = (place + zlib.crc32(request.node.name.partition("-")[2].encode())) % len(variants)
    return list(dict.fromkeys([*variants[: 0 if place else first], variants[turn]]))


def lacks(device, dtype):
    """Tell whether `device` lacks `dtype`, in which case asking for it must say so."""
    if supported([dtype], device):
        return False
    with pytest.raises(ValueError, match="no float64"):
        xs.zeros(1, dtype=dtype)
    return True


@contextlib.contextmanager
def described(case, call, variant):
    """Name the call in any failure in the block."""
    try:
        yield
    except (Exception, pytest.fail.Exception) as error:
        error.add_note(f"in {case.name} of {call}, {variant}")
        raise
