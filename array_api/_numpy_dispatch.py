"""Answers NumPy's ufuncs and functions with ours, on the array's device, for xarray and Dask.

What has no counterpart here goes to NumPy itself if every array is dense and in host memory, and
so is a NumPy array inside. Otherwise it raises, rather than quietly moving or densifying data.
"""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import EllipsisType, NoneType
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from . import _numpy_names, _operands, _transfer
from ._array import Array
from ._dtypes import DTypeLike
from ._late import namespace as xp
from ._router import delegate
from ._shapes import as_shape
from ._typing import ArrayLike, HostArray

_Function: TypeAlias = Callable[..., object]

# With what `ufunc.at` takes as a key.
_KNOWN = (Array, np.ndarray, list, tuple, range, slice, EllipsisType, NoneType, *_operands.SCALARS)


_wrapper_tests: list[Callable[[object], bool]] = []


def register_wrapper(test: Callable[[object], bool]) -> Callable[[object], bool]:
    """Hand calls to an operand that passes `test`: an array, such as Dask's, that wraps ours."""
    _wrapper_tests.append(test)
    return test


def wrapper_among(operands: Iterable[object]) -> Any:
    """Find the operand that is to answer a call, though it may have declined it once."""
    return next((each for each in operands if any(test(each) for test in _wrapper_tests)), None)


@functools.cache
def _ufuncs() -> dict[np.ufunc, Callable[..., Array]]:
    pairs = ((getattr(np, name, None), getattr(xp, name)) for name in xp.__all__)
    return {theirs: ours for theirs, ours in pairs if isinstance(theirs, np.ufunc)}


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[object], options: dict[str, Any]
) -> object:
    """Do ``__array_ufunc__``."""
    outputs = options.get("out", ())
    if not all(isinstance(each, _KNOWN) for each in (*inputs, *outputs)):
        if (wrapper := wrapper_among((*inputs, *outputs))) is None:
            return NotImplemented
        return wrapper.__array_ufunc__(ufunc, method, *inputs, **options)
    reason = None
    if method == "__call__" and ufunc in _ufuncs():
        try:
            return _our_ufunc(ufunc, inputs, **options)
        except TypeError as error:
            reason = error
    name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
    return _in_numpy(name, getattr(ufunc, method), inputs, options, reason)


def _our_ufunc(
    ufunc: np.ufunc,
    inputs: Sequence[object],
    out: Sequence[Array | HostArray | None] = (None,),
    dtype: DTypeLike | None = None,
    **others: object,
) -> object:
    if others:
        raise TypeError(f"xsparse's takes no {', '.join(others)}")
    if dtype is not None:
        given, device = _operands.gathered(inputs)
        inputs = tuple(xp.asarray(each, dtype=dtype, device=device) for each in given)
    result, target = _ufuncs()[ufunc](*inputs), out[0]
    if target is None:
        return result
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(f"{ufunc.__name__} cannot store {result.dtype} in {target.dtype}")
    target[...] = result if isinstance(target, Array) else np.asarray(result)
    return target


def call_function(
    function: _Function, types: Iterable[type], args: Iterable[object], options: dict[str, object]
) -> object:
    """Do ``__array_function__``. The default device is that of the array that NumPy asked."""
    if not all(issubclass(each, Array | np.ndarray) for each in types):
        if (wrapper := wrapper_among(_leaves([args, *options.values()]))) is None:
            return NotImplemented
        return wrapper.__array_function__(function, types, args, options)
    name, reason = f"{function.__module__}.{function.__name__}".removeprefix("numpy."), None
    if name in _FUNCTIONS or name in _AS_THEY_ARE:
        given = {key: value for key, value in options.items() if key != "out" or value is not None}
        try:
            return (_FUNCTIONS.get(name) or _ours(name))(*args, **given)
        except TypeError as error:
            if name == "empty_like":  # Dask asks with it whether our arrays can hold records.
                raise
            reason = error
    # Past the dispatch, which would come back here for an array in a container that we do not open.
    plain = getattr(function, "__wrapped__", function)
    if not list(_arrays_in([args, *options.values()])):  # A creation function, called with `like`.
        return xp.asarray(plain(*args, **options))
    return _in_numpy(f"{function.__module__}.{function.__name__}", plain, args, options, reason)


def _in_numpy(
    name: str,
    function: _Function,
    args: Iterable[object],
    options: dict[str, object],
    reason: TypeError | None,
) -> object:
    """Let NumPy answer a call that we lack, or refused for `reason`, if no data has to move."""
    for x in _arrays_in([args, *options.values()]):
        if x.format != "dense" or not _transfer.is_host(x._device):
            raise _refusal(name, x, reason)
    originals: dict[int, Array] = {}

    def viewed(value: object) -> object:
        if isinstance(value, Array):
            originals[id(view := _transfer.to_numpy(value))] = value
            return view
        if type(value) is list or type(value) is tuple:
            return type(value)(map(viewed, value))
        return value

    views, named = list(map(viewed, args)), {key: viewed(value) for key, value in options.items()}
    result = function(*views, **named)
    return originals.get(id(result), result) if "out" in options else result


def _arrays_in(value: object) -> Iterator[Array]:
    return (each for each in _leaves(value) if isinstance(each, Array))


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | deque):
        for each in value:
            yield from _leaves(each)
    else:
        yield value


def _refusal(name: str, x: Array, reason: TypeError | None) -> TypeError:
    kind = f"an array on {x._device}" if x.format == "dense" else f"a {x.format} array"
    effect = "copies it to the host" if x.format == "dense" else "makes it dense on the host"
    return TypeError(
        f"{name} is not available for {kind}{f' ({reason})' if reason else ''}. Pass "
        f"xs.to_numpy(x) in place of each xsparse array x, which {effect}"
    )


def _ours(name: str) -> _Function:
    return functools.reduce(getattr, name.split("."), xp)  # type: ignore[return-value]


def _adapted(name: str, *optional: str, leading: int = 1, **renamed: str) -> _Function:
    """Call ours with NumPy's `optional` positional arguments by keyword, some of them `renamed`."""

    def call(*args: object, **options: object) -> object:
        if len(args) > leading + len(optional):
            raise TypeError(f"xsparse's {name} takes fewer than {len(args)} positional arguments")
        options.update(zip(optional, args[leading:], strict=False))
        options = {renamed.get(key, key): value for key, value in options.items()}
        return _ours(name)(*args[:leading], **options)

    return call


def _moment(name: str) -> _Function:
    def call(
        x: Array, axis: object = None, dtype: DTypeLike | None = None, **options: object
    ) -> object:
        x = x if dtype is None else xp.astype(x, dtype, copy=False)
        return _adapted(name, ddof="correction")(x, axis=axis, **options)

    return call


def _running(name: str) -> _Function:
    def call(x: Array, axis: int | None = None, dtype: object = None) -> object:
        return _ours(name)(xp.reshape(x, -1) if axis is None else x, axis=axis, dtype=dtype)

    return call


def _like(name: str) -> _Function:
    leading = ("fill_value",) if name == "full_like" else ()

    def call(x: Array, *args: object, **options: object) -> object:
        options.update(zip((*leading, "dtype", "order", "subok", "shape"), args, strict=False))
        if (shape := options.get("shape")) is not None:
            if x.format == "dense":
                x = xp.empty(as_shape(shape), dtype=x.dtype, device=x.device)
            else:
                x = delegate("zeros_of_shape", x, as_shape(shape))
        wanted = options.keys() - {"order", "subok", "shape"}
        return _ours(name)(x, **{key: options[key] for key in wanted})

    return call


def _array(
    obj: object, dtype: DTypeLike | None = None, *, copy: bool | None = True, ndmin: int = 0
) -> Array:
    x = xp.asarray(obj, dtype=dtype, copy=copy)
    return x[(None,) * (ndmin - x.ndim)]


def _unravel_index(indices: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    _check_within(indices, math.prod(shape))
    return tuple(indices // math.prod(shape[at + 1 :]) % n for at, n in enumerate(shape))


def _ravel_multi_index(multi_index: Sequence[ArrayLike], dims: tuple[int, ...]) -> Array | int:
    flat: Array | int = 0
    for index, extent in zip(_operands.promoted(*multi_index), dims, strict=True):
        _check_within(index, extent)
        flat = xp.astype(index, xp.int64) + flat * extent
    return flat


def _check_within(index: Array, extent: int) -> None:
    _operands.check_kind("an index", index.dtype, "iu", "integers")
    for value in (int(xp.min(index)), int(xp.max(index))) if index.size else ():
        if not 0 <= value < extent:
            raise ValueError(f"index {value} is out of range for size {extent}")


def _isclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    a, b = (xp.multiply(each, 1.0) for each in _operands.promoted(a, b))
    close = ((xp.abs(a - b) <= atol + rtol * xp.abs(b)) & xp.isfinite(b)) | (a == b)
    return close | (xp.isnan(a) & xp.isnan(b)) if equal_nan else close


def _allclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(xp.all(_isclose(a, b, rtol, atol, equal_nan)))


def _array_equal(a: Array, b: Array, equal_nan: bool = False) -> bool:
    if np.shape(a) != np.shape(b):
        return False
    same = xp.equal(a, b)
    return bool(xp.all(same | (xp.not_equal(a, a) & xp.not_equal(b, b)) if equal_nan else same))


def _may_share_memory(a: object, b: object) -> bool:
    """Compare addresses on the host. Elsewhere, as NumPy's contract allows, only the devices."""
    away = [x._device if _is_away(x) else None for x in (a, b)]
    if any(away):
        return away[0] == away[1]
    return np.may_share_memory(np.asarray(a), np.asarray(b))


def _is_away(x: object) -> TypeGuard[Array]:
    return isinstance(x, Array) and not _transfer.is_host(x._device)


_AS_THEY_ARE = """
    arange astype bincount broadcast_arrays broadcast_to can_cast cumulative_prod cumulative_sum
    einsum expand_dims median nanmedian nanquantile pad quantile
    imag isin matrix_transpose meshgrid moveaxis nonzero real reshape result_type tile unique_all
    unique_counts unique_inverse unique_values unstack where linalg.cholesky linalg.det linalg.eigh
    linalg.eigvalsh linalg.inv linalg.matrix_norm linalg.matrix_power linalg.qr linalg.slogdet
    linalg.solve linalg.svd linalg.svdvals linalg.vector_norm
""".split()  # noqa: SIM905
_ALONG_AXIS = """
    all any argmax argmin count_nonzero flip max min nanargmax nanargmin nanmax nanmin stack
    sort argsort
""".split()  # noqa: SIM905
_BY_N_AND_AXIS = "diff", "fft.fft", "fft.ifft", "fft.rfft", "fft.irfft"

_FUNCTIONS: dict[str, _Function] = {
    **{name: _adapted(name, "axis") for name in _ALONG_AXIS},
    **{name: _adapted(name, "axis", "dtype") for name in ("sum", "prod", "nansum", "nanprod")},
    **{name: _moment(name) for name in ("mean", "std", "var", "nanmean", "nanstd", "nanvar")},
    **{f"{name}_like": _like(f"{name}_like") for name in ("empty", "full", "ones", "zeros")},
    **{name: _adapted(name, "n", "axis") for name in _BY_N_AND_AXIS},
    "allclose": _allclose,
    **{name: _adapted(name, "dtype") for name in ("asarray", "empty", "ones", "zeros")},
    "array": _array,
    "asanyarray": _adapted("asarray", "dtype"),
    "amax": _adapted("max", "axis"),
    "amin": _adapted("min", "axis"),
    "around": Array.round,
    "array_equal": _array_equal,
    "clip": _adapted("clip", "min", "max", a_min="min", a_max="max"),
    "concatenate": _adapted("concat", "axis"),
    "copy": lambda x, order=None: _transfer.copied(x),
    "cumprod": _running("cumulative_prod"),
    "cumsum": _running("cumulative_sum"),
    "diagonal": Array.diagonal,
    "dot": lambda a, b: _operands.promoted(a, b)[0].dot(b),
    "isclose": _isclose,
    "iscomplexobj": lambda x: x.dtype.kind == "c",
    "lib.stride_tricks.sliding_window_view": _numpy_names.sliding_window_view,
    "may_share_memory": _may_share_memory,
    "nancumprod": _running("nancumprod"),
    "nancumsum": _running("nancumsum"),
    "ndim": lambda x: x.ndim,
    "ravel": lambda x: xp.reshape(x, -1),
    "ravel_multi_index": _ravel_multi_index,
    "repeat": _adapted("repeat", "axis", leading=2),
    "roll": _adapted("roll", "shift", "axis"),
    "round": Array.round,
    "searchsorted": _adapted("searchsorted", "side", "sorter", leading=2),
    "shape": lambda x: x.shape,
    "size": lambda x, axis=None: x.size if axis is None else x.shape[axis],
    "squeeze": Array.squeeze,
    "swapaxes": Array.swapaxes,
    "take": Array.take,
    "take_along_axis": _adapted("take_along_axis", "axis", leading=2),
    "tensordot": _adapted("tensordot", "axes", leading=2),
    "trace": Array.trace,
    "transpose": lambda x, axes=None: x.T if axes is None else xp.permute_dims(x, axes),
    "tril": _adapted("tril", "k"),
    "triu": _adapted("triu", "k"),
    "unravel_index": _unravel_index,
}
