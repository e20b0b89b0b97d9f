"""Makes a call on a device, twice, and holds everything about it against the reference."""

import functools
import inspect
import operator

import numpy as np

import xsparse as xs

from ..checks import assert_canonical, assert_like, densify, noted, raises
from .comparison import compare_parts, parts_of
from .reference import expected_result

# Room for the sizes and flags that a call reads back. Every case has an operand larger than this.
SCALAR_BYTES = 512
# And for the parameters that are sent with its kernels, of which a sparse call may run a hundred.
_BYTES_PER_STEP = 32

_CHANGING_SPARSE = ("__setitem__", "__imul__", "__itruediv__")
_SINGLE = {np.dtype("float64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("complex64")}


def verify(case, call, operands, device, *, name_device=False):
    """Make `call` with `operands` in the places of its arrays: the long way, and then again.

    Return the arrays in the result, and whether data crossed to or from the host.
    """
    again = [xs.asarray(operands[0], copy=True), *operands[1:]] if case.mutates else operands
    expected = functools.cache(lambda: expected_result(case, call))
    xs.synchronize(device)  # Under `xs.fuse` both calls then find their operands in memory.
    device._shortcuts.clear()
    results, used_host = _call_once(case, call, operands, device, name_device, expected)
    with noted("at the second call"):
        repeated, _ = _call_once(case, call, again, device, name_device, expected)
        if case.ulps and not case.mutates:  # A copy has other strides, and may round otherwise.
            first, second = (
                [_on_host(x, device).tobytes() for x in r] for r in (results, repeated)
            )
            assert first == second, "the result has other bits"
    return results, used_host


def _call_once(case, call, operands, device, name_device, expected):
    function = case.method or operator.attrgetter(case.name)(xs)
    placed = call.holding(operands)
    options = placed.options | ({"device": device} if name_device else {})
    # With another default device, an array that is made without naming its device shows up.
    with xs.default_device("cpu" if operands or name_device else device), xs.profile() as records:
        if call.error:
            with raises(call.error):
                function(*placed.args, **options)
        else:
            result = function(*placed.args, **options)

    rebinds = case.mutates and case.name not in _CHANGING_SPARSE and operands[0].format != "dense"
    in_place = case.mutates and not call.error and not rebinds
    assert not in_place or result is operands[0], "the result is not the array that was changed"
    for operand, original in list(zip(operands, call.arrays(), strict=True))[in_place:]:
        after = _on_host(operand, device)
        same = after.tobytes() == original.tobytes() or (
            (operand.format != "dense" or operand.dtype == bool)
            and np.array_equal(after, original, equal_nan=True)
        )
        assert same, "an input was changed"
    if call.error:
        return [], False

    moved = sum(record.host_bytes for record in records)
    steps = sum(len(record.steps) for record in records)
    used_host = moved > SCALAR_BYTES + _BYTES_PER_STEP * steps
    assert case.may_use_host or not used_host, f"{moved} bytes crossed to or from the host"
    dense = all(operand.format == "dense" for operand in operands)
    _compare(case, call, result, expected(), device, case.signed_zeros and dense)
    return [part for part in parts_of(result) if isinstance(part, xs.Array)], used_host


def takes_device(case):
    """Tell whether the function has a ``device`` parameter."""
    function = case.method or operator.attrgetter(case.name)(xs)
    return not case.method and "device" in inspect.signature(function).parameters


def _on_host(x, device):
    assert x.device == device, f"an array is on {x.device}"
    if x.format == "dense":
        return xs.to_numpy(x)
    assert_canonical(x)
    return densify(x)


def _compare(case, call, result, expected, device, signed_zeros):
    assert isinstance(result, tuple) == isinstance(expected, tuple), f"got {type(result).__name__}"
    fields = getattr(expected, "_fields", None)
    assert getattr(result, "_fields", None) == fields, f"the result should have the fields {fields}"
    found, wanted = [], []
    for ours, theirs in zip(parts_of(result), parts_of(expected), strict=True):
        if isinstance(theirs, np.ndarray | np.generic):
            assert isinstance(ours, xs.Array), f"got a {type(ours).__name__}, not an array"
            ours, theirs = _on_host(ours, device), np.asarray(theirs)
            with np.errstate(over="ignore"):
                theirs = theirs.astype(_held(theirs.dtype, device))
            assert_like(ours, theirs)
        found.append(ours)
        wanted.append(theirs)
    if case.summary:
        found, wanted = case.summary(*found), case.summary(*wanted)
    wanted = [_held(each, device) if isinstance(each, np.dtype) else each for each in wanted]
    compare_parts(case, call, found, wanted, signed_zeros)


def _held(dtype, device):
    return dtype if device.has_float64 else _SINGLE.get(dtype, dtype)
