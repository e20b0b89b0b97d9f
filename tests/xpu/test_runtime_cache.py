"""Damage to the SYCL runtime's cache, and the habits of the user's program, only cost time."""

import os
import shutil
import time

import pytest

SCRIPT = """
import numpy as np, xsparse as xs
x = xs.asarray(np.float32([0, 0]), device="xpu")
assert xs.to_numpy(xs.exp(x)[::-1]).tolist() == [1, 1]  # A kernel of dpnp's, and one of ours.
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


@pytest.mark.parametrize("choice", [None, "SYCL_CACHE_DIR", "SYCL_CACHE_PERSISTENT"])
def test_files_with_zeroed_tails_are_rebuilt_once(run, tmp_path, choice):
    given = {choice: "1" if "PERSISTENT" in choice else str(tmp_path / "own")} if choice else {}
    run(**given)
    first = binaries(tmp_path)
    assert list(tmp_path.rglob("0.seal"))
    for path in first:
        path.write_bytes(DAMAGE["zeroed tail"](path.read_bytes()))
    run(**given)
    rebuilt = binaries(tmp_path)
    assert rebuilt.keys() == first.keys()
    assert all(any(path.read_bytes()[-99:]) for path in rebuilt)
    if not choice:
        run()
        assert binaries(tmp_path) == rebuilt


def test_what_a_killed_process_leaves_is_kept_only_if_it_is_whole(run, backend, tmp_path):
    from xsparse.backends.xpu._runtime.runtime_cache import _remove_damaged

    run(SCRIPT + "import os; os._exit(0)")
    assert not list(tmp_path.rglob("*.seal"))
    written = next(tmp_path.rglob("0.bin")).parent
    folder, driver = tmp_path / "copy", backend._stream.device.driver_version.encode()
    entry = folder / "1/2/3/4"

    def survives(change, is_sealed=False):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(written, entry)
        if is_sealed:
            _remove_damaged(folder, driver)
        change()
        _remove_damaged(folder, driver)
        return any((entry / name).exists() for name in ("0.bin", "0.src", "0.lock"))

    def spoil(path, damage):
        before = path.stat()
        path.write_bytes(damage(path.read_bytes()))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def date(seconds, *names):
        for name in names:
            (entry / name).touch()
            os.utime(entry / name, (seconds, seconds))

    assert survives(lambda: None)
    assert survives(lambda: date(1, "0.bin", "0.src"), is_sealed=True)
    assert not survives(lambda: date(1, "0.bin", "0.src"))  # The machine went down since.
    assert not survives(lambda: date(time.time() + 9, "0.bin"))
    assert not survives((entry / "0.src").unlink)
    assert survives(lambda: date(time.time(), "0.lock"))
    assert not survives(lambda: date(time.time() - 99, "0.lock"))
    for name, damage in DAMAGE.items():
        for part in ("0.bin", "0.src"):
            assert not survives(lambda p=part, d=damage: spoil(entry / p, d), is_sealed=True)
        if name != "one bit":
            assert not survives(lambda d=damage: spoil(entry / "0.bin", d))


def test_a_full_disk_costs_this_run_and_the_next_only_time(run, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    run(limit + SCRIPT, PYTHONDONTWRITEBYTECODE="1")
    assert {path.stat().st_size for path in binaries(tmp_path)} == {4000}
    run()
    assert min(path.stat().st_size for path in binaries(tmp_path)) > 4000


def test_nothing_writable_and_no_standard_streams(run, tmp_path):
    (nowhere := tmp_path / "file").touch()  # Unlike permissions, this stops root as well.
    closed = "import os, sys; os.closerange(0, 3); sys.stdin = sys.stdout = sys.stderr = None"
    free = "assert [os.open(os.devnull, os.O_RDWR) for _ in range(3)] == [0, 1, 2]"
    run(closed + SCRIPT + free, **dict.fromkeys(["XDG_CACHE_HOME", "HOME", "TMPDIR"], str(nowhere)))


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
