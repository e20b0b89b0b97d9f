"""When loops are compiled, for which processor, and where the code is kept."""

import shutil
import signal
import sys

import numpy as np
import pytest

import xsparse as xs

from .scripts import ROOT, run_script

# Numba is imported only when the cache has missed.
COMPILED = "loops.check_shift(); print('numba' in sys.modules)"
needs_posix = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs fork and timers")


def test_a_short_script_loads_no_compiler():
    code = "list(workloads.results(500)); print({'numba', 'llvmlite'} & set(sys.modules))"
    assert run_script(code) == "set()"


@pytest.mark.parametrize(
    ("size", "mode", "engine"),
    [
        (2**12, None, "numpy"),
        (2**20, None, "numba"),
        (100, "numba", "numba"),
        (2**20, "numpy", "numpy"),
    ],
)
def test_size_chooses_the_engine_unless_one_is_forced(monkeypatch, size, mode, engine):
    x = xs.arange(size, device="cpu")
    mask = x % 2 == 0
    monkeypatch.setattr(x.device._backend, "mode", mode)
    with xs.profile() as calls:
        kept = xs.masked_select(x, mask)
    assert calls[0].steps == (f"{engine}:compact",)
    np.testing.assert_array_equal(xs.to_numpy(kept), np.arange(0, size, 2))


def test_a_read_only_install_uses_the_users_cache_and_notices_damage_and_edits(tmp_path):
    shutil.copytree(ROOT / "xsparse", tmp_path / "xsparse", False, lambda *_: ["xpu"], shutil.copy)
    package = tmp_path / "xsparse" / "backends" / "cpu"
    shutil.rmtree(package / "_jit" / "__pycache__", ignore_errors=True)
    (package / "_jit" / "__pycache__").touch()  # Unlike permissions, this stops root as well.
    where = {"folder": tmp_path, "NUMBA_CACHE_DIR": None, "XDG_CACHE_HOME": tmp_path / "user"}
    code = "xs.nonzero(xs.arange(2**19) > 9); print('numba' in sys.modules)"
    assert [run_script(code, **where) for _ in range(2)] == ["True", "False"]

    stored = {path: path.read_bytes() for path in (tmp_path / "user").rglob("*.loop")}
    (scheduler,) = (path for path in stored if path.name.startswith("scheduler"))
    scheduler.write_bytes(stored[scheduler][:200])
    with (package / "_instructions.py").open("a") as source:
        source.write("# Edited.\n")
    assert run_script(code, **where) == "True"
    assert scheduler.read_bytes() == stored[scheduler]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_cold_start_has_no_child_process_and_no_signal_handler(tmp_path):
    code = """
import pathlib, signal
def handled():
    status = pathlib.Path("/proc/self/status").read_text()
    mask = int(status.partition("SigCgt:")[2].split()[0], 16)
    return {number for number in signal.valid_signals() if mask >> number - 1 & 1}
started, starts = [], ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system")
sys.addaudithook(lambda event, _: event in starts and started.append(event))
call, seen = loops.LongCall(), []
def look(*_):
    seen.extend(handled() - {signal.SIGINT, signal.SIGPROF})
    call.hurry()
signal.signal(signal.SIGPROF, look)
signal.setitimer(signal.ITIMER_PROF, 0.3)
call()
print("numba" in sys.modules, started, seen)
"""
    assert run_script(code, NUMBA_CACHE_DIR=tmp_path, XSPARSE_NUM_THREADS=2) == "True [] []"


@needs_posix
def test_a_full_disk_and_closed_streams_cost_only_time(tmp_path):
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
os.closerange(0, 2)
sys.stdin = sys.stdout = None
loops.check_shift()
"""
    run_script(code, NUMBA_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@needs_posix
def test_a_handler_may_raise_compile_or_fork_while_the_compiler_is_busy(tmp_path):
    code = """
import signal
def while_compiling(dtype, action):
    def handler(*_):
        if "numba" not in sys.modules:
            return signal.setitimer(signal.ITIMER_REAL, 0.005)
        action()
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.005)
    loops.check_shift(dtype)
def time_out():
    raise TimeoutError("mine")
def fork():
    if (child := os.fork()) == 0:
        os._exit(loops.check_shift("int8") or 0)
    print(os.waitpid(child, 0)[1])
try:
    while_compiling("int64", time_out)  # In the middle of Numba's import.
except TimeoutError as error:
    print(error, flush=True)
while_compiling("int32", lambda: print(loops.check_shift("float32"), flush=True))
while_compiling("int16", fork)
"""
    assert run_script(code, NUMBA_CACHE_DIR=tmp_path).split() == ["mine", "None", "0"]


def test_loops_are_compiled_and_run_while_python_exits(tmp_path):
    code = "import atexit; atexit.register(lambda: print(loops.check_shift()))"
    assert run_script(code, NUMBA_CACHE_DIR=tmp_path, XSPARSE_NUM_THREADS=3) == "None"


def test_a_users_settings_for_numba_hold_for_the_users_functions_alone(tmp_path):
    code = """
loops.check_shift()
assert int(xs.nonzero(xs.arange(2**19) > 9)[0][0]) == 10
if has_compiled := "numba" in sys.modules:
    assert sys.modules["numba"].njit(loops.check_shift) is loops.check_shift
print(has_compiled)
"""
    settings = {"NUMBA_DISABLE_JIT": 1, "NUMBA_BOUNDSCHECK": 1, "NUMBA_OPT": 0}
    printed = [run_script(code, NUMBA_CACHE_DIR=tmp_path, **settings) for _ in range(2)]
    assert printed == ["True", "False"]
    assert run_script(COMPILED, NUMBA_CACHE_DIR=tmp_path) == "True"


def test_loops_for_a_processor_without_extensions_agree_with_numpy(request):
    """By default, only the loops whose source depends on the processor."""
    code = f"""
from xsparse.backends.cpu._jit import target
assert not target.has("avx2")
rng = np.random.default_rng(0)
x, mask = np.arange(5000), rng.random(5000) < 0.6
sites = xs.nn.voxelize(rng.random((999, 3)), rng.random((999, 3), np.float32), voxel_size=0.1)
book, weight = xs.nn.build_rulebook(sites, 3, submanifold=True), rng.random((3, 3, 3, 3, 16), "f4")
def results():
    yield xs.masked_select(x.astype(np.uint16), mask)
    yield xs.nn.subm_conv3d(sites, weight, rulebook=book).values
    if {request.config.getoption("exhaustive")}:
        yield from (xs.masked_select(x.astype(dtype), mask) for dtype in ("u1", "u8"))
        yield from workloads.results()
with backend.forcing("numpy"):
    expected = list(results())
backend.mode = "numba"
for found, wanted in zip(results(), expected, strict=True):
    np.testing.assert_allclose(xs.to_numpy(found), xs.to_numpy(wanted), rtol=0, atol=1e-4)
"""
    run_script(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=None)
