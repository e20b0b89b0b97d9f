"""Tries a case on another library's namespace, and judges only what the standard requires."""

import contextlib
import dataclasses
import functools
import operator

import numpy as np

from ..attempts import Attempt
from ..checks import noted, raises
from ..inputs import STRIDES
from .comparison import compare_parts, parts_of
from .large import large_calls
from .reference import expected_result
from .requirements import required
from .source import described, script
from .trials import sampled
from .verdict import takes_device

# Real results of these must be correctly rounded, since the version given.
_ROUNDED = {"multiply": "2021.12", "divide": "2021.12", "sqrt": "2025.12", "reciprocal": "2025.12"}


def attempts(case, dtype, space, elsewhere=None):
    """Yield the calls that `space` owes. The first is made on the device `elsewhere` as well."""
    calls = case.calls(dtype, "float64" in space.dtypes)
    owed = list(filter(None, (required(case, call, space) for call in calls)))
    for place, call in enumerate(owed):
        ways = STRIDES if call.arrays() else STRIDES[:1]
        for strides in sampled(ways, place, f"{case.name} {dtype}", first=len(ways)):
            yield _attempt(case, call, strides, space)
    if owed and elsewhere and (call := required(case, owed[0], elsewhere)):
        yield _attempt(case, call, "contiguous", elsewhere)


def large_attempts(case, dtype, space, sizes):
    """Yield the calls that cross tiles, at each of `sizes`."""
    for judged, whole, strides in large_calls(case, dtype, sizes, "float64" in space.dtypes):
        if call := required(case, whole, space):
            yield _attempt(judged, call, strides, space)


def _attempt(case, call, strides, space):
    text = f"{described(case, call)}, {strides}"
    run = functools.partial(_verify, case, call, strides, space)
    if space.device is not None:  # A script could not name it.
        return Attempt(case.name, f"{text}, on {space.device}", run, call.size)
    lines = functools.partial(script, case, call, strides, space.name)
    return Attempt(case.name, text, run, call.size, lines)


def _verify(case, call, strides, space):
    """Make the call twice, since a library may take a short cut the second time."""
    expected = None if call.error else _expected(case, call, space)
    dtypes = [getattr(part, "dtype", part) for part in parts_of(expected)]
    if any(isinstance(each, np.dtype) and each.name not in space.dtypes for each in dtypes):
        return  # The result would need a dtype that it lacks.
    _call_once(case, call, strides, space, expected)
    with noted("at the second call"):
        _call_once(case, call, strides, space, expected)


def _call_once(case, call, strides, space, expected):
    function = case.method or operator.attrgetter(case.name)(space.xp)
    operands = [space.view(array, strides) for array in call.arrays()]
    placed = call.holding(operands)
    args = [_own(each, space) for each in placed.args]
    options = {key: _own(value, space) for key, value in placed.options.items()}
    if space.device is not None and not operands and takes_device(case):
        options["device"] = space.device
    with raises(call.error) if call.error else contextlib.nullcontext():
        result = function(*args, **options)

    for operand, original in list(zip(operands, call.arrays(), strict=True))[case.mutates :]:
        same = tuple(operand.shape) == original.shape and (
            space.fetch(operand).tobytes() == original.tobytes()
        )
        assert same, "an input was changed"
    if not call.error:
        _compare(case, call, result, expected, space)


def _own(value, space):
    return space.dtypes[value.name] if isinstance(value, np.dtype) else value


def _expected(case, call, space):
    def held(place, part):
        if not isinstance(part, np.ndarray | np.generic):
            return part
        if case.name.startswith("unique") and place:
            return np.asarray(part, space.defaults["indexing"])
        return np.asarray(part, space.result_dtype(case, call, part.dtype))

    result = expected_result(case, call)
    if not isinstance(result, tuple):
        return held(0, result)
    return getattr(result, "_make", tuple)(held(*each) for each in enumerate(result))


def _compare(case, call, result, expected, space):
    if case.name in ("finfo", "iinfo"):
        compare_parts(case, call, *(_limits(x) for x in (result, expected)), False)
        return
    if isinstance(expected, tuple):
        was_list = case.name in ("broadcast_arrays", "meshgrid") and space.version < "2025.12"
        kind = tuple | list if was_list else tuple
        assert isinstance(result, kind), f"expected a tuple, got a {type(result).__name__}"
        assert len(result) == len(expected), f"expected {len(expected)} parts, got {len(result)}"
        for field in getattr(expected, "_fields", ()):
            assert hasattr(result, field), f"the result has no field {field}"
    found = parts_of(result) if isinstance(expected, tuple) else [result]
    wanted = parts_of(expected)
    found = [_on_host(*pair, space) for pair in zip(found, wanted, strict=True)]
    if summary := _UNORDERED.get(case.name, case.summary):
        found, wanted = summary(*found), summary(*wanted)
    since = _ROUNDED.get(case.stands_for or case.name)
    if since and since <= space.version and wanted[0].dtype.kind == "f":
        case = dataclasses.replace(case, ulps=0)
    compare_parts(case, call, found, wanted, case.signed_zeros)


def _on_host(ours, theirs, space):
    if isinstance(theirs, np.dtype):
        return space.numpy_dtype(ours) or ours
    if not isinstance(theirs, np.ndarray):
        return ours
    is_array = all(hasattr(ours, name) for name in ("dtype", "shape", "device"))
    assert is_array, f"got a {type(ours).__name__}, not an array"
    dtype, shape = space.numpy_dtype(ours.dtype), tuple(ours.shape)
    same = dtype is not None and dtype == theirs.dtype
    assert same, f"expected the dtype {theirs.dtype}, got {ours.dtype}"
    assert shape == theirs.shape, f"expected the shape {theirs.shape}, got {shape}"
    assert ours.device == space.home, f"the result is on {ours.device}, not {space.home}"
    return space.fetch(ours)


def _limits(info):
    if not hasattr(info, "eps"):
        return int(info.bits), int(info.min), int(info.max)
    return int(info.bits), *map(float, (info.eps, info.max, info.min, info.smallest_normal))


def _order(values):
    return np.lexsort((values.imag, values.real))


def _unique_all(values, indices, inverse, counts):
    order = np.argsort(indices)
    return values[order], indices[order], values[inverse], counts[order]


def _unique_counts(values, counts):
    return values[_order(values)], counts[_order(values)]


def _eigh(values, vectors):
    adjoint = vectors.mT.conj()
    return np.sort(values), (vectors * values[..., None, :]) @ adjoint, adjoint @ vectors


# xsparse sorts these results. The standard leaves their order open.
_UNORDERED = {
    "unique_values": lambda values: [values[_order(values)]],
    "unique_counts": _unique_counts,
    "unique_inverse": lambda values, inverse: (values[_order(values)], values[inverse]),
    "unique_all": _unique_all,
    "linalg.eigh": _eigh,
    "linalg.eigvalsh": lambda values: [np.sort(values)],
}
