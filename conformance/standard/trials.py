"""What the trials of a case share: which variants run, and what a missing dtype owes."""

import zlib

import xsparse as xs

from ..attempts import Attempt
from ..checks import raises
from ..inputs import supported


def sampled(variants, place, seed, first):
    """Choose the ways of storing the operands for the call at `place` in its case.

    Calls take turns with them, from a start that the string `seed` decides. The first call gets
    the `first` few as well.
    """
    if not variants:
        return variants
    turn = (place + zlib.crc32(seed.encode())) % len(variants)
    return list(dict.fromkeys([*variants[: 0 if place else first], variants[turn]]))


def lacks(device, dtype):
    return not supported([dtype], device)


def absent(case, dtype, device):
    """Asking for a dtype that the device lacks must say so."""

    def run():
        with raises(ValueError, match="no float64"):
            xs.zeros(1, dtype=dtype, device=device)
        return "absent"

    return Attempt(case.name, f"zeros(1, dtype={dtype})", run)
