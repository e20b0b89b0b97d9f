"""What the dense and the sparse test share: which variants run, and how a refusal is judged."""

import contextlib

import pytest

import xsparse as xs
from conformance.inputs import supported


def sampled(variants, place, config):
    """Choose the ways of storing the operands for the call at `place` in its case.

    The first call gets them all. The others get the plainest, and take turns with the rest.
    """
    if place == 0 or len(variants) < 3 or config.getoption("exhaustive"):
        return variants
    return [variants[0], variants[1 + place % (len(variants) - 1)]]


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
