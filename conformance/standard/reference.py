"""The expected results: NumPy's, or arithmetic where NumPy lacks a form or leaves the standard."""

import operator
import warnings

import numpy as np

from ..absent import as_numbers, as_objects
from .table import Sparse

# NumPy's own float32 sums drift along a long first axis.
_SUMS, _LONG = ("sum", "mean", "var", "std", "linalg.vector_norm"), 2**11


def expected_result(case, call):
    """Make `call` on the host, on copies of its arrays."""
    name = case.stands_for or case.name
    if case.method and not case.stands_for:
        function = case.method
    else:
        function = _DEPARTURES.get(name) or operator.attrgetter(name)(np)
    call = call.mapped(np.array)
    if case.name.startswith("fft.") and not case.name.endswith("shift"):
        # NumPy would scale a transform of float16 in that precision, though it returns complex64.
        call = call.mapped(lambda x: x.astype(np.float32) if x.dtype == np.float16 else x)
    with warnings.catch_warnings(action="ignore"):
        result = function(*call.args, **call.options)
        is_finite = case.sparse is not Sparse.PRODUCT or np.isfinite(result).all()
        if call.operands and not is_finite:  # An absent zero is no term of a product.
            objects = call.holding(map(as_objects, call.arrays(), call.operands))
            return as_numbers(function(*objects.args, **objects.options), result.dtype)
        if call.size > _LONG and name in _SUMS and result.dtype == np.float32:
            wide = call.mapped(lambda x: x.astype(np.float64))
            return function(*wide.args, **wide.options).astype(np.float32)
        return result


def _argsort(x, axis=-1, descending=False, stable=True):
    """Sort ranks, which can be negated whatever the dtype. NaN ranks highest."""
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, axis, stable=True)


def _sort(x, axis=-1, **options):
    return np.take_along_axis(x, _argsort(x, axis, **options), axis)


def _unique(function):
    """NumPy's functions of these names do not promise sorted values."""

    def unique(x):
        parts = np.unique(x, True, True, True, equal_nan=False)
        fields = dict(zip(("values", "indices", "inverse_indices", "counts"), parts, strict=True))
        kind = type(function(x))
        return parts[0] if kind is np.ndarray else kind(*(fields[name] for name in kind._fields))

    return unique


def _floor_divide(x1, x2):
    """With an infinite operand NumPy follows Python, and the standard the plain quotient."""
    floored = np.floor_divide(x1, x2)
    if floored.dtype.kind != "f":
        return floored
    return np.where(np.isinf(x1) | np.isinf(x2), np.divide(x1, x2), floored)


def _expm1(x):
    """NumPy's complex form misses the standard's special cases, which are those of exp."""
    return (
        (np.exp(x.astype(np.clongdouble)) - 1).astype(x.dtype)
        if x.dtype.kind == "c"
        else np.expm1(x)
    )


def _nextafter(x1, x2):
    """The standard gives `x2` for equal operands. NumPy's float16 gives `x1`."""
    result = np.nextafter(x1, x2)
    return np.where(x1 == x2, np.asarray(x2, result.dtype), result)


def _complex(values):
    return values.astype(np.promote_types(values.dtype, np.complex64))


def _eig(x):
    result = np.linalg.eig(x)
    return result._make(map(_complex, result))


def _with_dtype(function):
    return lambda n, d=1.0, dtype=None: function(n, d).astype(dtype)


_DEPARTURES = {
    "argsort": _argsort,
    "sort": _sort,
    "expm1": _expm1,
    "nextafter": _nextafter,
    "floor_divide": _floor_divide,
    "round": lambda x: x if x.dtype.kind == "b" else np.round(x),
    "unique_all": _unique(np.unique_all),
    "unique_counts": _unique(np.unique_counts),
    "unique_inverse": _unique(np.unique_inverse),
    "unique_values": _unique(np.unique_values),
    "can_cast": lambda source, target: bool(np.result_type(source, target) == target),
    "count_nonzero": lambda x, **options: np.sum(x != 0, **options),
    "finfo": lambda of: np.finfo(getattr(of, "dtype", of)),
    "iinfo": lambda of: np.iinfo(getattr(of, "dtype", of)),
    "fft.fftfreq": _with_dtype(np.fft.fftfreq),
    "fft.rfftfreq": _with_dtype(np.fft.rfftfreq),
    "linalg.eig": _eig,
    "linalg.eigvals": lambda x: _complex(np.linalg.eigvals(x)),
    "index_select": lambda x, index, axis=0: np.take(x, index, axis),
    "masked_select": lambda x, mask: operator.getitem(*np.broadcast_arrays(x, mask)),
    "repeat_interleave": np.repeat,
}
