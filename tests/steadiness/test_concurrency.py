"""Threads, forks, spawned processes and Ctrl-C."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Far longer than any of these takes: it turns a hang into a failure that shows each thread.
PATIENCE = 300
PRELUDE = f"""
import faulthandler
faulthandler.dump_traceback_later({PATIENCE}, exit=True)
from tests.steadiness.work import *
"""


def printed_by(code):
    command = [sys.executable, "-c", PRELUDE + code]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


THREADS = """
from concurrent.futures import ThreadPoolExecutor
def work(thread):
    for turn in range(4):
        mixed_calls(("cpu", "xpu")[(thread + turn) % 2], seed=thread)
    return "right"
with ThreadPoolExecutor(8) as pool:
    print(*pool.map(work, range(8)))
"""


def test_eight_threads_on_both_devices(xpu):
    assert printed_by(THREADS) == ["right"] * 8


CHILDREN = """
import multiprocessing
for device in ("cpu", "xpu"):
    mixed_calls(device)
with multiprocessing.get_context("{method}").Pool(1) as pool:
    for device in ("cpu", "xpu"):
        try:
            print(pool.apply(mixed_calls, (device,)) or "works")
        except RuntimeError as error:
            print("refused" if "spawn" in str(error) else error)
mixed_calls("xpu")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(("method", "on_xpu"), [("fork", "refused"), ("spawn", "works")])
def test_a_child_of_a_process_that_uses_both_devices(xpu, method, on_xpu):
    assert printed_by(CHILDREN.format(method=method)) == ["works", on_xpu]


INTERRUPTED = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
mixed_calls("{device}")
for _ in range(5):
    try:
        print("working", flush=True)
        while True:
            mixed_calls("{device}")
    except KeyboardInterrupt:
        mixed_calls("{device}")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_job_and_leaves_the_library_usable(device):
    command = [sys.executable, "-c", PRELUDE + INTERRUPTED.format(device=device)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as job:
        try:
            for turn in range(5):
                assert job.stdout.readline() == "working\n"
                time.sleep(0.037 * (turn + 1))  # To land in different calls.
                job.send_signal(signal.SIGINT)
            assert job.wait(PATIENCE) == 0
        finally:
            job.kill()
