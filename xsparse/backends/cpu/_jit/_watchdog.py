"""Has the main thread run Python's signal handlers during a long loop, at no cost to the loop.

Each tick, a thread marks the main thread's job as due, which the scheduler looks at between chunks.
If one chunk outlasts the next tick too, the thread breaks into it with a signal that the program
has no use for, as Go's runtime does. A loop holds no lock and owns nothing, so from there it is
safe both to run Python and to jump out. Checks inside the loops would do without the signal, but
slowed merges by 5 to 9% and sparse times sparse by 19% (one core of an AMD EPYC).
"""

from __future__ import annotations

import _thread
import ctypes
import os
import signal
import threading
import time
from array import array
from contextlib import suppress
from queue import SimpleQueue

from ._job import CANCELLED, DUE, THREAD_IDS

_TICK_SECONDS = 0.1  # Taking the GIL from a busy thread costs a twentieth of this.
# By default these are ignored, so one that arrives late does nothing.
_SIGNALS = [getattr(signal, name) for name in ("SIGURG", "SIGWINCH") if hasattr(signal, name)]


class Watchdog:
    """A thread that ticks while the main thread is in a loop, which sets `job` and wakes it."""

    def __init__(self) -> None:
        self.handler = 0  # The address of the scheduler's `break_in`.
        self.reset(threading.main_thread().ident)

    def reset(self, main_thread: int | None) -> None:
        """Forget the thread, which a forked child does not have."""
        self.main_thread = main_thread
        self.job: array[int] | None = None
        self.is_awake = False
        self._wakeups: SimpleQueue[None] | None = None

    def wake(self) -> None:
        """Start ticking."""
        if self._wakeups is None:
            with suppress(RuntimeError):  # At exit or at the system's limit, nobody watches.
                _thread.start_new_thread(self._watch, (wakeups := SimpleQueue[None](),))
                self._wakeups = wakeups
        if self._wakeups is not None:
            self.is_awake = True
            self._wakeups.put(None)

    def _watch(self, wakeups: SimpleQueue[None]) -> None:
        while True:
            wakeups.get()
            number = None
            while True:
                time.sleep(_TICK_SECONDS)
                self.is_awake = False
                if (job := self.job) is None:
                    break
                self.is_awake = True
                if job[DUE] or job[CANCELLED]:
                    number = self._break_into(job)
                job[DUE] = 1
            if number:
                _replace_handler(number, self.handler, 0)

    def _break_into(self, job: array[int]) -> int | None:
        """Signal the caller, or every thread of a cancelled job, and return the signal's number."""
        for number in _SIGNALS:
            if _replace_handler(number, 0, self.handler):
                for thread in job[job[THREAD_IDS] :][: None if job[CANCELLED] else 1]:
                    if thread and self.job is job:
                        signal.pthread_kill(thread, number)
                return int(number)
        return None


def _replace_handler(number: int, old: int, new: int) -> bool:
    """Set a signal's handler in C, unless the program has set its own. Zero is the default."""
    libc, action = ctypes.PyDLL(None), (ctypes.c_size_t * 32)()
    libc.sigaction(number, None, action)  # The structure starts with the handler.
    if action[0] == old:
        libc.signal(number, ctypes.c_void_p(new))
    return action[0] in (old, new)


WATCHDOG = Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: WATCHDOG.reset(threading.get_ident()))
