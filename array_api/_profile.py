"""A record of what each public call ran, for how long, and what it moved to or from the host."""

from __future__ import annotations

import functools
import inspect
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast

if TYPE_CHECKING:
    from ._device import Device

_P = ParamSpec("_P")
_R = TypeVar("_R")
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


@dataclass(frozen=True)
class Call:
    """One public call seen by `profile`.

    Attributes
    ----------
    op
        The function's name. What it called in turn is part of the same record.
    device
        Where it ran.
    implementation
        What ran, compiled kernels first, as in ``"spirv:gather + dpnp:add"``.
    seconds
        Wall time, with the wait for the device included.
    host_bytes
        Bytes moved to or from the host.
    steps
        Every kernel and library function that it ran, in order, as ``"spirv:gather"``.
    launches
        How many kernels, loops and library functions it started. A view starts none.
    waits
        How many times the host waited for the device, not counting the wait that timing adds.
    joined
        Under `xs.fuse` each generated kernel has a record whose `op` is ``"fuse"``. These are the
        calls that it joined, which have no records of their own.
    ended_by
        What had such a kernel run: ``"return"``, ``"limit"``, or the call that could not wait.
    """

    op: str
    device: Device
    implementation: str
    seconds: float
    host_bytes: int
    steps: tuple[str, ...]
    launches: int = 0
    waits: int = 0
    joined: tuple[str, ...] = ()
    ended_by: str | None = None


@dataclass
class _Trace:
    op: str = ""
    steps: list[tuple[str, str]] = field(default_factory=list)
    host_bytes: int = 0
    launches: int = 0
    waits: int = 0
    is_deferred: bool = False
    start: float = field(default_factory=time.perf_counter)


_logs: ContextVar[tuple[list[Call], ...]] = ContextVar("xsparse_profiles", default=())
_trace: ContextVar[_Trace | None] = ContextVar("xsparse_trace", default=None)

open_profiles = _logs.get
current_call = _trace.get


@contextmanager
def profile() -> Iterator[list[Call]]:
    """Collect a `Call` for each public call made in the block by this thread or task.

    Each call waits for its device, so that its time is its own.

    Yields
    ------
    list of Call
        It grows as calls return. A call that raises, or that involves no array, is left out.

    Examples
    --------
    >>> x = xs.asarray([1, 2, 3], device="cpu")
    >>> with xs.profile() as calls:
    ...     y = xs.add(x, x)
    >>> [(call.op, str(call.device), call.implementation) for call in calls]
    [('add', 'cpu', 'numpy:add')]
    """
    calls: list[Call] = []
    token = _logs.set((*_logs.get(), calls))
    try:
        yield calls
    finally:
        _logs.reset(token)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Keep a block's steps out of the record of the call that it is part of."""
    token = _trace.set(_Trace())
    try:
        yield
    finally:
        _trace.reset(token)


def note_step(engine: str, name: str, launches: int = 1) -> None:
    """Tell `profile` that a kernel or a library's function ran. Outside a profile it does nothing.

    Parameters
    ----------
    engine
        What ran it, such as ``"spirv"`` or ``"numba"``.
    name
        The kernel's or the function's.
    launches
        How many kernels or loops that was: zero for a view, or if `note_launch` counts them.
    """
    if (trace := _trace.get()) is not None:
        trace.steps.append((engine, name))
        trace.launches += launches


def note_launch() -> None:
    """Tell `profile` that one of a step's kernels or loops was started."""
    if (trace := _trace.get()) is not None:
        trace.launches += 1


def note_wait() -> None:
    """Tell `profile` that the host waited for the device."""
    if (trace := _trace.get()) is not None:
        trace.waits += 1


def note_deferral() -> None:
    """Tell `profile` that work was put off, and will show in the record of a later kernel."""
    if (trace := _trace.get()) is not None:
        trace.is_deferred = True


def note_transfer(nbytes: int) -> None:
    """Tell `profile` of a transfer. Outside a profile it does nothing.

    Parameters
    ----------
    nbytes
        How many bytes moved to or from the host.
    """
    if (trace := _trace.get()) is not None:
        trace.host_bytes += nbytes


def recorded(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a public function or method, so that `profile` records its outermost calls."""
    return recorded_as(function.__name__.strip("_"))(function)


def recorded_as(op: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Do `recorded` under the name `op`."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        plain = cast("Callable[..., _R]", function)

        def call(*args: object, **kwargs: object) -> _R:
            if not open_profiles():
                return plain(*args, **kwargs)
            return _record(op, plain, args, kwargs)

        # Passing arguments by name costs a third of packing them, and most calls are of this kind.
        def call_one(x: object, /) -> _R:
            return _record(op, plain, (x,), {}) if open_profiles() else plain(x)

        def call_two(x1: object, x2: object, /) -> _R:
            return _record(op, plain, (x1, x2), {}) if open_profiles() else plain(x1, x2)

        code = plain.__code__
        is_fixed = code.co_argcount == code.co_posonlyargcount and not (
            code.co_kwonlyargcount or plain.__defaults__ or code.co_flags & _VARIADIC
        )
        by_arity: dict[int, Callable[..., _R]] = {1: call_one, 2: call_two} if is_fixed else {}
        return functools.wraps(function)(by_arity.get(code.co_argcount, call))

    return decorate


def _record(
    op: str, function: Callable[..., _R], args: tuple[object, ...], kwargs: dict[str, object]
) -> _R:
    if _trace.get() is not None:
        return function(*args, **kwargs)
    source = _device_in((*args, *kwargs.values()))
    with _tracing(op, source) as trace:
        result = function(*args, **kwargs)
    device = _device_in((result,)) or source
    if device is not None and (trace.launches or trace.host_bytes or not trace.is_deferred):
        _log(trace, device)
    return result


def record_work(device: Device, op: str, run: Callable[[], _R]) -> _R:
    """Run a call whose arguments are not arrays. It has a record only if it used the device."""
    if _trace.get() is not None or not open_profiles():
        return run()
    with _tracing(op, device) as trace:
        result = run()
    if trace.steps or trace.waits:
        _log(trace, device)
    return result


def record_kernel(
    device: Device, joined: tuple[str, ...], reason: str, run: Callable[[], None]
) -> None:
    """Run a fused kernel, with a record of its own even if it is in the middle of another call."""
    outer = _trace.get()
    with _tracing("fuse", device) as trace:
        run()
    call = _log(trace, device, joined, reason if outer is None else outer.op)
    if outer is not None:
        outer.start += call.seconds


@contextmanager
def _tracing(op: str, device: Device | None) -> Iterator[_Trace]:
    if device is not None:
        with unrecorded():
            device._hardware.synchronize()
    token = _trace.set(trace := _Trace(op))
    try:
        yield trace
    finally:
        _trace.reset(token)


def _log(
    trace: _Trace, device: Device, joined: tuple[str, ...] = (), ended_by: str | None = None
) -> Call:
    with unrecorded():
        device._hardware.synchronize()
    seconds = time.perf_counter() - trace.start
    implementation = _summarize(trace.steps, device._hardware.library)
    steps = tuple(f"{engine}:{name}" for engine, name in trace.steps)
    counts = trace.host_bytes, steps, trace.launches, trace.waits
    call = Call(trace.op, device, implementation, seconds, *counts, joined, ended_by)
    for log in _logs.get():
        log.append(call)
    return call


def _device_in(values: Sequence[object]) -> Device | None:
    for value in values:
        # Only the first item of a sequence: it may be a long list of numbers.
        first = value[:1] if isinstance(value, tuple | list) else None
        device = _device_in(first) if first else getattr(value, "_device", None)
        if device is not None and hasattr(device, "_backend"):
            return device
    return None


def _summarize(steps: list[tuple[str, str]], library: str) -> str:
    names: dict[str, list[str]] = {}
    for engine, name in dict.fromkeys(steps):
        names.setdefault(engine, []).append(name)
    engines = sorted(names, key=lambda engine: engine == library)
    return " + ".join(f"{engine}:{','.join(names[engine])}" for engine in engines) or library
