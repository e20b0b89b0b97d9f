"""Calls a loop: finds the machine code for its arguments, and shares its chunks among threads."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Callable
from threading import get_ident
from types import FunctionType
from typing import NamedTuple, cast

import numpy as np

from array_api.extend import DType, DTypeLike

from .._memory import Buffer, empty
from ._job import (
    CALLER,
    CANCELLED,
    CHANGING_FIELDS,
    CODE,
    ERROR,
    GUEST,
    GUEST_SLOTS,
    THREAD_IDS,
    Variant,
)
from ._linker import Scheduler, link_loop, scheduler
from ._neighbours import spinning_team
from ._threads import POOL
from ._watchdog import WATCHDOG

_UNSTARTED = (0,) * CHANGING_FIELDS
_CACHE_LINE = 64
# Work is counted in items that NumPy streams through, at a nanosecond or two each. Below this much
# a call takes a fraction of a millisecond, and a script of such calls should not load a compiler.
MIN_WORK = 2**17


class Split(NamedTuple):
    """How much work makes a chunk, in bytes moved. It never depends on the thread count."""

    budget: int

    def step(self, cost: int, *, minimum: int = 1) -> int:
        """Return the items in a chunk, a power of two, if each costs `cost` bytes."""
        return max(minimum, self.budget >> (max(cost, 1) - 1).bit_length())


class Scratch(NamedTuple):
    """An argument that is a separate array in each thread, kept from chunk to chunk."""

    length: int
    dtype: DTypeLike = np.int64
    zeroed: bool = False


def chunk_count(length: int, step: int) -> int:
    """Return how many chunks of `step` items cover `length`."""
    return -(-length // step)


class Loop:
    """A function ``body(chunk, start, stop, *arguments, *constants)`` that Numba can compile.

    ``loop(length, step, *arguments, **constants)`` runs it on each chunk of `step` items out of
    `length`. Chunks are begun in order. An argument is an integer, a contiguous array or a
    `Scratch`. Each set of dtypes and constants is compiled on first use.

    Signal handlers run during a call. If one raises, every thread leaves its chunk half done.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self.body = cast("FunctionType", body)
        self._linked: dict[tuple[object, ...], int] = {}

    def __call__(
        self, length: int, step: int, *arguments: int | Buffer | Scratch, **constants: int
    ) -> None:
        chunks = -(-length // step)
        if chunks == 0:
            return
        threads = min(chunks, POOL.size) if chunks > 1 else 1
        fields = [*_UNSTARTED, 0, chunks, length, step, threads, 0]
        kinds: list[DType | None] = []
        scratch = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                flags = argument.flags
                if argument.ndim > 2 and not flags.c_contiguous:
                    # The weight gradient passes its result with the axes permuted, and its strides.
                    flags = argument.transpose(np.argsort(argument.strides)[::-1]).flags
                if not (flags.c_contiguous and flags.aligned and argument.dtype.isnative):
                    raise ValueError(
                        f"argument {len(kinds)} of the loop {self.body.__name__} is a strided, "
                        "misaligned or byte-swapped view; pass a contiguous copy"
                    )
                kinds.append(argument.dtype)
                fields += id(argument), 0
            elif isinstance(argument, Scratch):
                padded = (argument.length // _CACHE_LINE + 2) * _CACHE_LINE
                allocate = np.zeros if argument.zeroed else empty
                scratch.append(rows := allocate((threads, padded), argument.dtype))
                kinds.append(rows.dtype)
                fields += id(rows), rows.strides[0]
            else:
                kinds.append(None)
                fields += argument, 0
        key = (*kinds, *constants.items())
        if (code := self._linked.get(key)) is None:
            variant = Variant(tuple(kinds), tuple(constants.items()))
            code = self._linked[key] = link_loop(self.body, variant)
        fields[CODE], fields[THREAD_IDS] = code, len(fields)
        fields += (0,) * threads
        job = array("q", fields)
        shared = scheduler()
        if get_ident() != WATCHDOG.main_thread:
            _share(shared, job, threads - 1)
            return
        interrupted = WATCHDOG.job
        try:
            WATCHDOG.job = job
            if not WATCHDOG.is_awake:
                WATCHDOG.wake()
            # Under a signal handler, a team may be busy with the job that was interrupted.
            if threads > 1 and interrupted is None and (team := spinning_team(threads)):
                job[CALLER], job[GUEST_SLOTS] = WATCHDOG.main_thread, threads - 1
                team.run(threads, shared.assist, job.buffer_info()[0])
                team.met(job[GUEST])
            else:
                _share(shared, job, threads - 1)
        finally:
            WATCHDOG.job = interrupted
        if job[CANCELLED]:  # This raises what the handler did.
            ctypes.pythonapi.PyErr_Restore(*map(ctypes.c_void_p, job[ERROR : ERROR + 3]))


def _share(code: Scheduler, job: array[int], workers: int) -> None:
    state = POOL.state
    if workers:
        POOL.wake(code.serve, workers)
    code.lead(state, job.buffer_info()[0], workers)
    if workers and POOL.state != state and not job[CANCELLED]:
        raise RuntimeError(
            "a signal handler forked during this call, and the child lacks the threads that "
            "had part of the work: make the call again"
        )
