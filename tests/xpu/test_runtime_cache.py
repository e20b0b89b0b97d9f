"""Damage to the cache of kernels, and the habits of the user's program, only cost time."""

import sys

import pytest

SCRIPT = """
import numpy as np, xsparse as xs
x = xs.asarray(np.float32([0, 0]), device="xpu")
assert xs.to_numpy(xs.sort(xs.exp(x))).tolist() == [1, 1]  # A generated kernel, and a built one.
assert xs.searchsorted(x, x).tolist() == [0, 0]  # One of dpnp's.
"""
DAMAGE = {
    "zeroed tail": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "cut": lambda data: data[:-1],
    "empty": lambda data: b"",
    "huge length": lambda data: b"\x7f" * 16 + data[16:],
    "one bit": lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
}


@pytest.fixture
def run(backend, fresh_process, tmp_path):
    if backend.is_gpu:
        pytest.skip("a GPU's driver keeps its own cache")
    places = dict.fromkeys(["SYCL_CACHE_DIR", "SYCL_CACHE_PERSISTENT"])
    places["XDG_CACHE_HOME"] = str(tmp_path)
    return lambda script=SCRIPT, **settings: fresh_process(script, **places | settings)


def binaries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.bin")}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caches the CPU device's kernels")
def test_damaged_files_are_rebuilt_once(run, tmp_path):
    run()
    first = {path: path.read_bytes() for path in binaries(tmp_path)}
    assert len(first) >= 2
    for damages in (list(DAMAGE.values())[:2], list(DAMAGE.values())[2:4], [DAMAGE["one bit"]] * 2):
        for path, damage in zip(first, damages, strict=False):
            path.write_bytes(damage(first[path]))
        damaged = {path: path.read_bytes() for path in list(first)[:2]}
        run()
        assert all(path.read_bytes() != content for path, content in damaged.items())
    rebuilt = binaries(tmp_path)
    run()
    assert binaries(tmp_path) == rebuilt


def test_the_runtimes_own_cache_is_not_turned_on(run, tmp_path):
    """It trusts what it reads back, so a damaged entry would abort every later run."""
    run(SYCL_CACHE_DIR=str(tmp_path / "runtime"))
    assert not list((tmp_path / "runtime").rglob("*"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caches the CPU device's kernels")
def test_a_full_disk_costs_this_run_and_the_next_only_time(run, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    run(limit + SCRIPT, PYTHONDONTWRITEBYTECODE="1")
    assert not binaries(tmp_path)
    run()
    assert binaries(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="closes POSIX descriptors")
def test_nothing_writable_and_no_standard_streams(run, tmp_path):
    (nowhere := tmp_path / "file").touch()  # Unlike permissions, this stops root as well.
    closed = "import os, sys; os.closerange(0, 3); sys.stdin = sys.stdout = sys.stderr = None"
    free = "assert [os.open(os.devnull, os.O_RDWR) for _ in range(3)] == [0, 1, 2]"
    run(closed + SCRIPT + free, **dict.fromkeys(["XDG_CACHE_HOME", "HOME", "TMPDIR"], str(nowhere)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads POSIX handlers")
def test_the_handling_of_signals_is_left_as_it_was(run):
    script = """
import ctypes, signal
import numpy
def handlers():
    found = [(ctypes.c_size_t * 32)() for _ in range(32)]
    for number in range(1, 32):
        ctypes.CDLL(None).sigaction(number, None, found[number])
    return [action[0] for action in found]
for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP):
    signal.signal(number, print)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
before = handlers()
"""
    changed = "print([number for number, now in enumerate(handlers()) if now != before[number]])"
    assert run(script + SCRIPT + changed) == "[]\n"
