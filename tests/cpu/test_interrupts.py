"""Signal handlers run between chunks, and one that raises stops every thread."""

import signal
import sys
import time

import numpy as np
import pytest

import xsparse as xs

from .loops import LongCall, check_shift
from .scripts import run_script

needs_timer = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")


@pytest.fixture
def soon():
    """Have a handler run after some more processor time, which the machine's load cannot skew."""

    def start(handler, seconds=0.05):
        signal.signal(signal.SIGPROF, handler)
        signal.setitimer(signal.ITIMER_PROF, seconds)

    before = signal.getsignal(signal.SIGPROF)
    yield start
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)


def test_ctrl_c_stops_a_loop_on_any_system():
    code = """
import signal, threading, time
call = loops.LongCall()
signal.signal(signal.SIGINT, signal.default_int_handler)
def press():
    while not call.counts[0]:
        time.sleep(0.01)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=press).start()
try:
    call()
except KeyboardInterrupt:
    print(call.counts[-1])
"""
    assert run_script(code) == "0"


@needs_timer
@pytest.mark.parametrize("error", [KeyboardInterrupt(), TimeoutError("mine"), SystemExit(3)])
def test_a_handlers_exception_ends_the_work_of_every_thread(soon, error):
    def handler(*_):
        raise error

    call = LongCall()
    soon(handler)
    with pytest.raises(type(error)) as caught:
        call()
    done = call.counts.sum()
    assert caught.value is error
    check_shift()
    time.sleep(0.01)
    np.testing.assert_array_equal(call.counts, np.arange(call.counts.size) < done)


@needs_timer
def test_a_handler_that_returns_lets_the_loop_go_on_and_may_run_another(soon):
    def handler(*_):
        check_shift()
        call.hurry()

    call = LongCall()
    soon(handler)
    call()
    assert (call.counts == 1).all()


@needs_timer
def test_ctrl_c_stops_a_product_with_very_long_rows(soon):
    def full_corner(size):
        """The million empty rows around it make the mean row short."""
        offsets = np.minimum(np.arange(10**6 + 1), size) * size
        parts = np.tile(np.arange(size), size), np.ones(size**2, np.float32)
        return xs.csr(offsets, *parts, (10**6, 10**6), device="cpu")

    small, large = full_corner(800), full_corner(2500)
    few = small[:2]
    with small.device._backend.forcing("numba"):
        np.testing.assert_array_equal(xs.to_numpy((few @ small).values), np.full(1600, 800))
    soon(signal.default_int_handler, 0.3)
    start = time.thread_time()
    with pytest.raises(KeyboardInterrupt):
        large @ large
    assert time.thread_time() - start < 1.3


def test_dropping_a_result_runs_no_python_code_in_which_a_ctrl_c_would_be_lost():
    result, frames = xs.repeat(xs.ones(1, device="cpu"), 2**18), []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    del result
    sys.setprofile(None)
    assert frames == []


def test_python_may_exit_while_a_daemon_thread_is_in_a_loop():
    code = """
import threading
threading.Thread(target=loops.LongCall(), daemon=True).start()
class Slow:
    def __del__(self, wait=threading.Event().wait):
        wait(0.3)
slow = Slow()
print("done")
"""
    assert run_script(code, XSPARSE_NUM_THREADS=2) == "done"


@needs_timer
def test_a_child_that_a_handler_forks_finishes_the_call():
    code = """
import signal
call, parent = loops.LongCall(), os.getpid()
def handler(*_):
    call.hurry()
    if os.fork():
        os.wait()
signal.signal(signal.SIGPROF, handler)
signal.setitimer(signal.ITIMER_PROF, 0.05)
call()
print(os.getpid() == parent, (call.counts == 1).all())
"""
    assert run_script(code, XSPARSE_NUM_THREADS=2) == "False True\nTrue True"


@needs_timer
def test_a_handler_may_call_us_at_any_moment(device):
    code = f"""
import signal
from tests.steadiness.work import mixed_calls
mixed_calls("{device}")
x, calls = xs.arange(2**17, device="{device}"), []
def handler(*_):
    calls.append(int(xs.repeat(x, 2)[-1]))
    xs.release_memory()
    signal.setitimer(signal.ITIMER_REAL, 2e-4)
signal.signal(signal.SIGALRM, handler)
handler()
while len(calls) < 100:
    mixed_calls("{device}")
signal.signal(signal.SIGALRM, signal.SIG_IGN)
print(set(calls))
"""
    assert run_script(code) == str({2**17 - 1})
