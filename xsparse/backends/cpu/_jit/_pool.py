"""The one pool of threads, whose workers help a caller through its chunks.

A caller never waits for a worker to wake: it starts on the chunks itself, and workers claim what is
left when they arrive. So user threads can share the pool, and a busy pool only slows a call.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import SimpleQueue

import numpy as np

from .._memory import Buffer
from . import _scheduler
from ._deferred import uninterrupted
from ._limits import thread_count
from ._linker import MachineCode, compile_ir
from ._openmp import team_for
from ._scheduler import LEAD, NEXT_CHUNK, POLLING, RECALLS, SERVE, STATE, STATE_FIELDS


def run_chunks(code: int, chunks: int, fields: Iterable[int | Buffer], threads: int) -> None:
    """Call ``void code(int64 *fields, int64 chunk, int64 slot)`` for each chunk, without the GIL.

    An array among `fields`, of any strides, arrives as the address of its first element. `threads`
    comes from `thread_count`, and no two that run at once have the same `slot` below it. Chunks
    are begun in order. Each must be short, since Ctrl-C waits for those that have begun.
    """
    scheduler, workers = _POOL.scheduler or _POOL.link_scheduler(), threads - 1
    team = workers and team_for(threads)
    job = [0, chunks, code, workers, team, 0, 0, *fields]
    done = 0
    while done < chunks:
        if workers and not team:
            asleep = workers - scheduler.state[POLLING] - _POOL.tasks.qsize()
            _POOL.post(scheduler.serve, asleep, workers)
        job[NEXT_CHUNK] = done = scheduler.lead(job, np.ndarray)


def run_tasks(task: Callable[[int], object], count: int) -> None:
    """Call `task` with each number below `count`. It gains from threads if it releases the GIL.

    The caller repeats a call that failed in a worker, and so meets the error itself.
    """
    unclaimed, process = iter(range(count)), os.getpid()
    unfinished = dict.fromkeys(range(count), task)  # Once empty, a late worker holds no array.
    busy: list[threading.Lock] = []

    def work() -> None:
        for number in unclaimed:
            unfinished[number](number)
            del unfinished[number]

    def assist() -> None:
        with suppress(Exception), (lock := threading.Lock()):
            busy.append(lock)
            work()

    if workers := thread_count(count) - 1:
        if _POOL.scheduler:
            _POOL.scheduler.state[RECALLS] += 1
        _POOL.post(assist, workers, workers)
    try:
        work()
    finally:
        deque(unclaimed, maxlen=0)  # After an error, no more are begun.
        for lock in busy:
            # A child that a signal handler forked does not have the worker.
            while not lock.acquire(timeout=0.1) and os.getpid() == process:
                pass
    for number in list(unfinished):
        unfinished.pop(number)(number)


class _Scheduler:
    """The functions and the state of `_scheduler`, linked."""

    def __init__(self) -> None:
        from ._cache import cached

        stored = cached(
            "scheduler", None, ["_scheduler"], lambda: compile_ir(_scheduler.scheduler_ir(), 0)
        )
        self._code = MachineCode(stored, LEAD, SERVE, STATE)
        lead, serve, state = self._code.addresses.values()
        self.lead = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.py_object)(lead)
        self.serve = ctypes.CFUNCTYPE(None)(serve)
        self.state = (ctypes.c_int64 * STATE_FIELDS).from_address(state)


class _Pool:
    """Daemon threads, started as they are first needed, that run what is posted to them."""

    def __init__(self) -> None:
        self.scheduler: _Scheduler | None = None
        self.forget_workers()

    def forget_workers(self) -> None:
        """Start afresh, as a forked child must."""
        self._workers: list[threading.Thread] = []
        self.tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        if self.scheduler:
            self.scheduler.state[:] = [0] * STATE_FIELDS

    def link_scheduler(self) -> _Scheduler:
        """Load LLVM and the scheduler, which a program that runs no machine code never does."""

        def link() -> _Scheduler:
            self.scheduler = self.scheduler or _Scheduler()
            return self.scheduler

        return uninterrupted(link)

    def post(self, task: Callable[[], object], copies: int, workers: int) -> None:
        """Queue `copies` of `task`, in a pool of at least so many `workers`."""
        while len(self._workers) < workers:
            worker = threading.Thread(target=self._serve, name="xsparse", daemon=True)
            try:
                worker.start()
            except RuntimeError:  # At exit or at the system's limit, the caller does the work.
                break
            self._workers.append(worker)
        for _ in range(min(copies, len(self._workers))):
            self.tasks.put(task)

    def _serve(self) -> None:
        while True:
            self.tasks.get()()


_POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.forget_workers)
