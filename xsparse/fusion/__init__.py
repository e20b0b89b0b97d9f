"""`xs.fuse`: what is put off, and when it must run.

While a fused function runs, an interposer stands between each device and its backend. It writes the
calls that the generator knows on the thread's tape, and answers them with pending buffers. Before
anything else touches such a buffer, or memory that the tape reads or writes, the tape is run.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from array_api.extend import handles

__all__ = ["fuse"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


@handles("fuse", dense=True)
def fuse(function: Callable[_P, _R], /) -> Callable[_P, _R]:
    """Return a function that does what `function` does, in fewer passes over memory.

    The body runs at every call. Inside it, array work is put off and joined into generated kernels,
    which run when a value is needed or the function returns. So branches on data, closures, random
    numbers, writes through views and other libraries all work.

    Parameters
    ----------
    function
        Any function. A call in it that cannot be fused runs as it does outside.

    Returns
    -------
    Callable
        It has the results, errors and side effects of `function`, to rounding. Calls nest, and are
        local to their thread.

    Raises
    ------
    TypeError
        If `function` is not callable.

    Notes
    -----
    Each new kernel takes some tens of milliseconds to compile. Another size or another Python
    number does not make a new one.

    Examples
    --------
    >>> @xs.fuse
    ... def softmax(x):
    ...     weights = xs.exp(x - xs.max(x, axis=-1, keepdims=True))
    ...     return weights / xs.sum(weights, axis=-1, keepdims=True)
    >>> x = xs.zeros((1000, 100))
    >>> with xs.profile() as calls:
    ...     y = softmax(x)
    >>> [(call.launches, call.joined) for call in calls]
    [(1, ('max', 'subtract', 'exp', 'sum', 'divide'))]
    """
    if not callable(function):
        raise TypeError(f"fuse takes a function, got {function!r}")

    @functools.wraps(function)
    def fused(*arguments: _P.args, **options: _P.kwargs) -> _R:
        # cloudpickle copies this closure for Dask or joblib, so it holds nothing but `function`.
        return cast("_R", _runner()(function, arguments, options))

    return fused


@functools.cache
def _runner() -> Callable[..., object]:
    from ._session import run  # A program that calls no fused function need not import it.

    return run
