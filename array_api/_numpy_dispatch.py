"""Answers NumPy's ufuncs and functions with ours, on the array's device, for xarray and Dask.

What has no counterpart here goes to NumPy itself if every array is dense and in host memory, and
so is a NumPy array inside. Otherwise it raises, rather than quietly moving or densifying data.
"""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import EllipsisType, NoneType
from typing import Any, TypeAlias

import numpy as np

from . import _operands, _transfer
from ._array import Array
from ._dtypes import DTypeLike
from ._late import namespace as xp
from ._numpy_functions import FUNCTIONS
from ._typing import HostArray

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
    result = _ufuncs()[ufunc](*inputs) if dtype is None else _in_dtype(ufunc, inputs, dtype)
    target = out[0]
    if target is None:
        return result
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(f"{ufunc.__name__} cannot store {result.dtype} in {target.dtype}")
    target[...] = result if isinstance(target, Array) else np.asarray(result)
    return target


def _in_dtype(ufunc: np.ufunc, inputs: Sequence[object], dtype: DTypeLike) -> Array:
    """`dtype` is the result's. NumPy says which operands take it too: a comparison's do not."""
    given, device = _operands.gathered(inputs)
    types = [np.dtype(bool) if each is bool else each for each in map(_operands.type_of, given)]
    signature = (*[None] * ufunc.nin, np.dtype(dtype))
    *loop, wanted = ufunc.resolve_dtypes((*types, None), signature=signature)
    operands = (
        xp.asarray(each, dtype=wanted, device=device) if own == wanted else each
        for each, own in zip(given, loop, strict=True)
    )
    result: Array = xp.astype(_ufuncs()[ufunc](*operands), wanted, copy=False)
    return result


def call_function(
    function: _Function, types: Iterable[type], args: Iterable[object], options: dict[str, object]
) -> object:
    """Do ``__array_function__``. The default device is that of the array that NumPy asked."""
    if not all(issubclass(each, Array | np.ndarray) for each in types):
        if (wrapper := wrapper_among(_leaves([args, *options.values()]))) is None:
            return NotImplemented
        return wrapper.__array_function__(function, types, args, options)
    name, reason = f"{function.__module__}.{function.__name__}".removeprefix("numpy."), None
    if name in FUNCTIONS:
        given = {key: value for key, value in options.items() if key != "out" or value is not None}
        try:
            return FUNCTIONS[name](*args, **given)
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
