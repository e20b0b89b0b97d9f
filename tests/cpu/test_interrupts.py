"""Signal handlers run in the middle of a chunk, and one that raises stops every thread."""

import signal
import time

import numpy as np
import pytest

import xsparse as xs
from xsparse.backends.cpu.ops.products import _dots

from . import workloads
from .endless import endless
from .scripts import run_script

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")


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


@pytest.mark.parametrize("chunks", [1, 2, 50])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), TimeoutError("mine"), SystemExit(3)])
def test_a_handlers_exception_ends_a_chunk_that_never_would(soon, chunks, error):
    def handler(*_):
        raise error

    _, run = endless(chunks)
    soon(handler)
    with pytest.raises(type(error)) as caught:
        run()
    assert caught.value is error
    workloads.select()


def test_a_handler_that_returns_lets_the_loop_go_on_and_may_run_another(soon):
    def handler(*_):
        workloads.select()
        flag[0] = 1

    flag, run = endless(4)
    soon(handler)
    run()
    assert flag[0] == 1


def test_ctrl_c_stops_a_product_with_very_long_rows(soon):
    def full_corner(size):
        """The million empty rows around it make the chunks long."""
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


def test_what_an_interrupted_chunk_had_not_reached_is_untouched(soon):
    row, pairs = np.ones(2**18, np.float32), np.zeros(2**21, np.int64)  # A minute's work.
    out = np.zeros(len(pairs), np.float32)
    _dots(1, 1, row, row, len(row), pairs, pairs, out[:1].copy())
    soon(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        _dots(len(pairs), len(pairs), row, row, len(row), pairs, pairs, out)
    assert (out[0], out[-1]) == (len(row), 0)


@pytest.mark.parametrize("taken", [[], ["SIGURG"]])
def test_the_signal_that_breaks_in_is_not_one_of_the_programs_and_is_given_back(taken):
    code = f"""
import ctypes, signal, time
from tests.cpu.endless import endless
def has_handler(number):
    ctypes.CDLL(None).sigaction(number, None, action := (ctypes.c_size_t * 32)())
    return bool(action[0])
for name in {taken}:
    signal.signal(getattr(signal, name), print)
signal.signal(signal.SIGPROF, signal.default_int_handler)
run = endless(4)[1]
signal.setitimer(signal.ITIMER_PROF, 0.05)
try:
    run()
except KeyboardInterrupt:
    while has_handler(signal.SIGURG) + has_handler(signal.SIGWINCH) != {len(taken)}:
        time.sleep(0.01)
    print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""
    assert run_script(code, XSPARSE_NUM_THREADS=3) == "set()"


def test_python_may_exit_while_a_daemon_thread_is_in_a_loop():
    code = """
import threading, time
from tests.cpu.endless import endless
threading.Thread(target=endless(4)[1], daemon=True).start()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
slow = Slow()
print("done")
"""
    assert run_script(code, XSPARSE_NUM_THREADS=2) == "done"


def test_a_child_that_a_handler_forks_is_told_to_call_again():
    code = """
import signal, warnings
from tests.cpu.endless import endless
warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
flag, run = endless(4)
def handler(*_):
    if os.fork():
        print(os.wait()[1])
    flag[0] = 1
signal.signal(signal.SIGPROF, handler)
signal.setitimer(signal.ITIMER_PROF, 0.05)
try:
    run()
except RuntimeError as error:
    workloads.select()
    print(error, flush=True)
    os._exit(0)
"""
    assert run_script(code, XSPARSE_NUM_THREADS=2).endswith("make the call again\n0")
