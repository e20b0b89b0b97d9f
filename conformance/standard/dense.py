"""Tries a case on dense arrays of an xsparse device: contiguous, strided, and from outside."""

import functools
import zlib

import numpy as np

import xsparse as xs

from ..attempts import Attempt
from ..inputs import STRIDES, view
from ..outside import ODD_BYTES, OUTSIDE, from_outside
from .large import large_calls
from .operands import Intact
from .source import described, script
from .trials import absent, lacks, sampled
from .verdict import takes_device, verify

_REPRESENTATIVE = ["bool", "int64", "uint8", "float32", "float64", "complex64"]
_REPEATED = "with a stride of zero"
_LAYOUTS = [*STRIDES, *OUTSIDE, _REPEATED]


def is_usual(case, dtype):
    """Tell whether a dtype is worth a try where each costs a compilation.

    A case has one of those that it must take, so that between them the cases have all. A function
    also has float32.
    """
    required = [each for each in _REPRESENTATIVE if case.requires(each)] or _REPRESENTATIVE
    own = required[zlib.crc32(case.name.encode()) % len(required)]
    return dtype == own or (dtype == "float32" and dtype in required and not case.method)


def attempts(case, dtype, device):
    """Yield each of the case's calls with its operands laid out in some ways, the first in all."""
    if lacks(device, dtype):
        yield absent(case, dtype, device)
        return
    for place, call in enumerate(case.calls(dtype, device.has_float64)):
        seed = f"{case.name} {dtype}"
        if call.arrays():
            ways = sampled(_LAYOUTS, place, seed, first=len(_LAYOUTS))
            ways += [ODD_BYTES] * any(array.dtype == bool for array in call.arrays())
        else:
            ways = ["default device", "named device"][: 1 + takes_device(case)]
            ways = sampled(ways, place, seed, first=len(ways))
        for way in ways:
            yield _attempt(case, call, way, device, case.requires(dtype))


def large_attempts(case, dtype, device, sizes):
    """Yield the calls that cross tiles, at each of `sizes`."""
    if not lacks(device, dtype):
        for exact, call, strides in large_calls(case, dtype, sizes, device.has_float64):
            yield _attempt(exact, call, strides, device, is_required=True)


def _repeated(case, call):
    """Have each operand that is only read, and whose values are free, repeat its first row."""
    arrays = call.arrays()
    for place, array in enumerate(arrays):
        if place >= case.mutates and array.size > 1 and not isinstance(array, Intact):
            arrays[place] = np.broadcast_to(array[:1], array.shape)
    return call.holding(arrays)


def _placed(array, way, writable):
    if way == _REPEATED:
        repeats = array.size > 1 and not array.strides[0] and not writable
        return (
            xs.broadcast_to(xs.asarray(np.array(array[:1])), array.shape)
            if repeats
            else view(array, "contiguous")
        )
    return view(array, way) if way in STRIDES else xs.asarray(from_outside(array, way, writable))


def _attempt(case, call, way, device, is_required):
    call = _repeated(case, call) if way == _REPEATED else call

    def run():
        try:
            with xs.default_device(device):
                operands = [
                    _placed(array, way, case.mutates and not place)
                    for place, array in enumerate(call.arrays())
                ]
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
    attempt = Attempt(case.name, f"{described(case, call)}, {way}", run, call.size)
    is_plain = way in STRIDES or not call.arrays()  # A script makes no other layout.
    return attempt._replace(script=lines) if is_plain else attempt
