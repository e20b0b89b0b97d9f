"""Makes one call on a device and holds everything about it against the reference."""

import inspect
import operator

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_canonical, densify

from .reference import expected_result

# Room for the sizes and flags that a call reads back. Every case has an operand larger than this.
SCALAR_BYTES = 512
# And for the parameters that are sent with its kernels, of which a sparse call may run a hundred.
_BYTES_PER_STEP = 32

_SINGLE = {np.dtype("float64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("complex64")}


def verify(case, call, operands, device, *, name_device=False):
    """Make `call` with `operands` in the places of its arrays.

    Return the arrays in the result, and whether data crossed to or from the host.
    """
    function = case.method or operator.attrgetter(case.name)(xs)
    placed = call.holding(operands)
    options = placed.options | ({"device": device} if name_device else {})
    # With another default device, an array that is made without naming its device shows up.
    with xs.default_device("cpu" if operands or name_device else device), xs.profile() as records:
        if call.error:
            _assert_raises(call.error, function, placed.args, options)
        else:
            result = function(*placed.args, **options)

    in_place = case.mutates and not call.error and operands[0].format == "dense"
    assert not in_place or result is operands[0], "the result is not the array that was changed"
    for operand, original in list(zip(operands, call.arrays(), strict=True))[in_place:]:
        after = _on_host(operand, device)
        same = after.tobytes() == original.tobytes() or (
            operand.format != "dense" and np.array_equal(after, original, equal_nan=True)
        )
        assert same, "an input was changed"
    if call.error:
        return [], False

    moved = sum(record.host_bytes for record in records)
    steps = sum(len(record.steps) for record in records)
    used_host = moved > SCALAR_BYTES + _BYTES_PER_STEP * steps
    assert case.may_use_host or not used_host, f"{moved} bytes crossed to or from the host"
    dense = all(operand.format == "dense" for operand in operands)
    _compare(case, result, expected_result(case, call), device, case.signed_zeros and dense)
    return [part for part in _parts(result) if isinstance(part, xs.Array)], used_host


def takes_device(case):
    """Tell whether the function has a ``device`` parameter."""
    function = case.method or operator.attrgetter(case.name)(xs)
    return not case.method and "device" in inspect.signature(function).parameters


def _assert_raises(error, function, args, options):
    try:
        function(*args, **options)
    except error:
        return
    pytest.fail(f"{error.__name__} was not raised")


def _parts(result):
    return result if isinstance(result, tuple | list) else (result,)


def _on_host(x, device):
    assert x.device == device, f"an array is on {x.device}"
    if x.format == "dense":
        return xs.to_numpy(x)
    assert_canonical(x)
    return densify(x)


def _compare(case, result, expected, device, signed_zeros):
    assert isinstance(result, tuple) == isinstance(expected, tuple)
    assert getattr(result, "_fields", None) == getattr(expected, "_fields", None)
    found, wanted = [], []
    for ours, theirs in zip(_parts(result), _parts(expected), strict=True):
        if isinstance(theirs, np.ndarray | np.generic):
            assert isinstance(ours, xs.Array), f"got a {type(ours).__name__}, not an array"
            ours, theirs = _on_host(ours, device), np.asarray(theirs)
            with np.errstate(over="ignore"):
                theirs = theirs.astype(_held(theirs.dtype, device))
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        found.append(ours)
        wanted.append(theirs)
    if case.summary:
        found, wanted = case.summary(*found), case.summary(*wanted)
    for ours, theirs in zip(found, wanted, strict=True):
        if not isinstance(theirs, np.ndarray | np.generic):
            theirs = _held(theirs, device) if isinstance(theirs, np.dtype) else theirs
            assert type(ours) is type(theirs)
            assert ours == theirs
        elif theirs.dtype.kind in "fc":
            _compare_floats(case, np.asarray(ours), np.asarray(theirs), signed_zeros)
        else:
            np.testing.assert_array_equal(ours, theirs)


def _held(dtype, device):
    return dtype if device.has_float64 else _SINGLE.get(dtype, dtype)


def _compare_floats(case, found, wanted, signed_zeros):
    """Finite values are close; NaN, infinities and the signs of zeros are the same."""
    limits, is_real = np.finfo(wanted.dtype), wanted.dtype.kind == "f"
    found, wanted = (np.ravel(each).astype(np.complex128) for each in (found, wanted))
    pairs = [(found.real, wanted.real), (found.imag, wanted.imag)]
    size = np.hypot(*(np.where(np.isfinite(part), part, 0) for _, part in pairs))
    least = 1 if case.logarithmic and not is_real else float(limits.tiny)
    size = size.max(initial=1) if case.normwise else np.maximum(size, least)
    allowed = case.ulps * float(limits.eps) * size
    wrong = np.zeros(wanted.shape, bool)
    for ours, theirs in pairs:
        with np.errstate(all="ignore"):
            # Beside a NaN, the standard leaves the sign of a complex number's other part open.
            same = np.where(np.isnan(wanted), abs(ours) == abs(theirs), ours == theirs)
            same |= (abs(ours - theirs) <= allowed) | (np.isnan(ours) & np.isnan(theirs))
        wrong |= ~same
    if signed_zeros and is_real:
        zeros = (wanted == 0) & (found == 0)
        wrong |= zeros & (np.signbit(found.real) != np.signbit(wanted.real))
    found, wanted = (found.real, wanted.real) if is_real else (found, wanted)
    places = np.flatnonzero(wrong)[:6]
    assert not places.size, (
        f"{wrong.sum()} of {wrong.size} values differ: at {places.tolist()}, "
        f"expected {wanted[places].tolist()}, got {found[places].tolist()}"
    )
