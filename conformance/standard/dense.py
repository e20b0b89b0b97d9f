"""Tries a case on dense arrays of an xsparse device, contiguous and not."""

import functools

import xsparse as xs

from ..attempts import Attempt
from ..inputs import STRIDES, view
from .large import large_calls
from .source import described, script
from .trials import absent, lacks, sampled
from .verdict import takes_device, verify

_REPRESENTATIVE = ["bool", "int64", "uint8", "float32", "float64", "complex64"]


def is_usual(case, dtype):
    """Tell whether a dtype is worth a try where each costs a compilation."""
    # int64 is what a list of whole numbers becomes, so every function meets it.
    return dtype == "int64" or (dtype in _REPRESENTATIVE and case.requires(dtype))


def attempts(case, dtype, device):
    """Yield each of the case's calls with some strides, and the first with all."""
    if lacks(device, dtype):
        yield absent(case, dtype, device)
        return
    for place, call in enumerate(case.calls(dtype, device.has_float64)):
        ways = STRIDES if call.arrays() else ["default device", "named device"]
        ways = ways if call.arrays() or takes_device(case) else ways[:1]
        for way in sampled(ways, place, f"{case.name} {dtype}", first=len(ways)):
            yield _attempt(case, call, way, device, case.requires(dtype))


def large_attempts(case, dtype, device, sizes):
    """Yield the calls that cross tiles, at each of `sizes`."""
    if not lacks(device, dtype):
        for exact, call, strides in large_calls(case, dtype, sizes, device.has_float64):
            yield _attempt(exact, call, strides, device, is_required=True)


def _attempt(case, call, way, device, is_required):
    def run():
        try:
            with xs.default_device(device):
                operands = [view(array, way) for array in call.arrays()]
            results, used_host = verify(
                case, call, operands, device, name_device=way == "named device"
            )
        except TypeError:
            if is_required:
                raise
            return "refused"
        assert all(result.format == "dense" for result in results), "the result is sparse"
        return None if call.error else "host" if used_host else "yes"

    lines = functools.partial(script, case, call, way, "xsparse", str(device))
    return Attempt(case.name, f"{described(case, call)}, {way}", run, call.size, lines)
