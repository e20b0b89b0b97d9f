"""The standard's dense functions from NumPy, with fixes where NumPy departs from it."""

from __future__ import annotations

import contextvars
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from array_api.backend import Backend, note_step
from array_api.extend import DType

from . import _factors, _sums
from ._memory import Buffer, empty
from ._streaming import MIN_PARALLEL_SIZE, copy, mapped

_MAX_SMALL_SORT = 2**7
_MIN_BATCHED_QUERIES = 2**16
_BOOL = np.dtype(np.bool)
_COMPARING = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_COMPARING |= {"bitwise_xor", "logical_xor"}

# NumPy keeps its error state in a context variable. Running in a copy of this context silences
# arithmetic warnings at a tenth of the cost of `np.errstate`.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
_quiet = _QUIET.copy

# What NumPy's functions of these names come to. They take the same positional arguments.
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "all": np.logical_and.reduce,
    "any": np.logical_or.reduce,
    "max": np.maximum.reduce,
    "mean": np.ndarray.mean,
    "min": np.minimum.reduce,
    "prod": _factors.product,
    "sum": _sums.total,
}


def quietly(compute: Callable[..., Buffer], *operands: object) -> Buffer:
    """Call a function without NumPy's arithmetic warnings."""
    return _quiet().run(compute, *operands)


def function(name: str, backend: Backend[Any]) -> Callable[..., Any]:
    """Return the function `name`, giving arrays rather than scalars and no arithmetic warnings."""
    native = _REPLACEMENTS.get(name) or operator.attrgetter(name)(np)
    if name == "searchsorted":
        native = functools.partial(_searchsorted, backend)

    def call(*args: Any, **kwargs: Any) -> Any:
        note_step("numpy", name, launches=name not in ("broadcast_to", "permute_dims"))
        result = _quiet().run(native, *args, **kwargs)
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)

    # Packing and unpacking arguments costs as much as a small operation, so the commonest do not.
    def call_one(x: Any) -> Any:
        note_step("numpy", name)
        if x.size >= MIN_PARALLEL_SIZE:
            return quietly(mapped, native, x)
        return np.asarray(_quiet().run(native, x))

    def call_two(x1: Any, x2: Any) -> Any:
        note_step("numpy", name)
        if (
            getattr(x1, "size", 0) >= MIN_PARALLEL_SIZE
            or getattr(x2, "size", 0) >= MIN_PARALLEL_SIZE
        ):
            return quietly(mapped, native, x1, x2)
        return np.asarray(_quiet().run(native, x1, x2))

    def call_matmul(x1: Buffer, x2: Buffer) -> Buffer:
        note_step("numpy", name)
        return np.asarray(_quiet().run(_sums.matmul, x1, x2))

    def call_comparing(x1: Any, x2: Any) -> Any:
        if getattr(x1, "dtype", None) == _BOOL or getattr(x2, "dtype", None) == _BOOL:
            x1, x2 = _comparable(x1), _comparable(x2)
        return call_two(x1, x2)

    def call_reduce(x: Any, axis: Any, keepdims: bool, dtype: Any = None) -> Any:
        note_step("numpy", name)
        return np.asarray(_quiet().run(native, x, axis, dtype, None, keepdims))

    def call_create(shape: Any, dtype: Any) -> Any:
        note_step("numpy", name)
        return native(shape, dtype)

    def call_reshape(x: Any, shape: Any, copy: bool | None) -> Any:
        note_step("numpy", name, launches=0)
        return x.reshape(shape) if copy is None else x.reshape(shape, copy=copy)

    if name in _COMPARING:
        return call_comparing
    if name == "reshape":
        return call_reshape
    if name == "matmul":
        return call_matmul
    if isinstance(native, np.ufunc) and native.signature is None:
        return call_one if native.nin == 1 else call_two
    return (
        call_reduce if name in _REDUCTIONS else call_create if name in ("ones", "zeros") else call
    )


def _floor_divide(x1: Any, x2: Any) -> Any:
    """Divide plainly where an operand is infinite. NumPy gives NaN or -1 there."""
    result = mapped(np.floor_divide, x1, x2)
    if result.dtype.kind != "f":
        return result
    x1, x2 = np.asarray(x1, result.dtype), np.asarray(x2, result.dtype)
    infinite = np.isinf(x1) | np.isinf(x2)
    return np.where(infinite, x1 / x2, result) if infinite.any() else result


def _pow(x1: Any, x2: Any) -> Any:
    """Square by multiplying, as NumPy's operator does and its function does not."""
    is_square = type(x2) is not np.ndarray and x2 == 2 and x1.dtype.kind != "b"
    return mapped(np.square, x1) if is_square else mapped(np.power, x1, x2)


def _expm1(x: Any) -> Any:
    """Go through `exp` for complex results that are not finite, where NumPy gives NaN."""
    result = mapped(np.expm1, x)
    if x.dtype.kind != "c":
        return result
    if not np.isfinite(result).all():
        result = np.where(np.isfinite(result), result, np.exp(x) - 1)
    return result + complex(0.0, -0.0)  # The standard wants no negative zero in the real part.


def _nextafter(x1: Any, x2: Any) -> Any:
    """Step from one zero to the other, which NumPy's float16 does not."""
    result = np.nextafter(x1, x2)
    return np.where(x1 == x2, np.float16(x2), result) if result.dtype == np.float16 else result


def _tanh(x: Any) -> Any:
    """Where the real part is infinite, give the zero imaginary part the operand's sign."""
    result = np.asarray(mapped(np.tanh, x))
    if x.dtype.kind == "c":
        np.copysign(result.imag, x.imag, out=result.imag, where=np.isinf(x.real))
    return result


def _arange(start: Any, stop: Any, step: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind not in "iu" or max(abs(start), abs(stop)) < 2**52:
        return np.arange(start, stop, step, dtype=dtype)
    # NumPy finds the length in floating point. Unsigned arithmetic wraps to the exact values.
    steps = np.arange((stop - start) // step, dtype=np.uint64)
    return (steps * (step % 2**64) + start % 2**64).astype(dtype)


def _comparable(x: Any) -> Any:
    """Make each true byte 1, as other libraries' need not be.

    NumPy compares the bytes themselves in a sort, and beside an operand that is broadcast.
    """
    return np.asarray(x.view(np.uint8) != 0) if getattr(x, "dtype", None) == _BOOL else x


def _sort(x: Any, axis: int, descending: bool, stable: bool) -> Any:
    x = _comparable(x)
    # Only zeros and NaNs can be equal yet told apart, and NumPy's unstable sort is much faster.
    if stable and x.size > _MAX_SMALL_SORT:
        stable = x.dtype.kind in "fc" and not (x.all() and not np.isnan(x).any())
    if descending:
        return np.flip(np.sort(np.flip(x, axis), axis, stable=stable), axis).copy()
    return np.sort(x, axis, stable=stable)


def _argsort(x: Any, axis: int, descending: bool, stable: bool) -> Any:
    x = _comparable(x)
    if descending:
        return x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, stable=stable), axis)
    return x.argsort(axis, stable=stable)


def _searchsorted(backend: Backend[Any], keys: Any, queries: Any, side: Any) -> Any:
    """Hand many integer queries to the primitive, which overlaps their cache misses."""
    keys, queries = _comparable(keys), _comparable(queries)
    if queries.size < _MIN_BATCHED_QUERIES or not np.can_cast(keys.dtype, np.int64):
        return keys.searchsorted(queries, side)
    keys, flat = (np.require(x, np.int64, ["C", "A"]) for x in (keys, queries.ravel()))
    if side == "left":
        return backend.primitives.search_sorted(keys, flat).reshape(queries.shape)
    places = backend.primitives.search_sorted(keys, flat + 1)
    places[flat == np.iinfo(np.int64).max] = keys.size
    return places.reshape(queries.shape)


def _count_nonzero(x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    # NumPy counts far faster when it is given no axis.
    return np.count_nonzero(x, None if len(axis) == x.ndim else axis, keepdims=keepdims)


def _astype(x: Buffer, dtype: DType) -> Buffer:
    drops_part = x.dtype.kind == "c" != dtype.kind
    if x.size < MIN_PARALLEL_SIZE or not x.flags.c_contiguous or drops_part:
        return x.astype(dtype)
    copy(out := empty(x.shape, dtype), x)
    return out


def _concat(arrays: list[Buffer], axis: int) -> Buffer:
    first = arrays[0]
    if axis or first.size < MIN_PARALLEL_SIZE:
        return np.concatenate(arrays, axis)
    out, start = empty((sum(map(len, arrays)), *first.shape[1:]), first.dtype), 0
    for x in arrays:
        copy(out[start : (start := start + len(x))], x)
    return out


def _as_complex(result: Any, x: Any) -> Any:
    return result.astype(np.promote_types(x.dtype, np.complex64), copy=False)


_REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "arange": _arange,
    "argsort": _argsort,
    "astype": _astype,
    "concat": _concat,
    "count_nonzero": _count_nonzero,
    "cumulative_prod": _factors.running,
    "cumulative_sum": _sums.running,
    "linalg.eig": lambda x: tuple(_as_complex(part, x) for part in np.linalg.eig(x)),
    "linalg.eigvals": lambda x: _as_complex(np.linalg.eigvals(x), x),
    "expm1": _expm1,
    "floor_divide": _floor_divide,
    "nextafter": _nextafter,
    "pow": _pow,
    "sort": _sort,
    "tanh": _tanh,
    "vecdot": _sums.vecdot,
    # NumPy returns the operand, or a view of it, where every other function gives a new array.
    "imag": lambda x: x.imag.copy(),
    "linalg.diagonal": lambda x, offset: x.diagonal(offset, -2, -1).copy(),
    "real": lambda x: x.real.copy(),
    "round": lambda x: mapped(np.rint, x) if x.dtype.kind in "fc" else x.copy(),
    # The same as NumPy's functions, less a layer of Python.
    **_REDUCTIONS,
    "argmax": np.ndarray.argmax,
    "argmin": np.ndarray.argmin,
    "permute_dims": lambda x, axes: x.transpose(axes),
}
