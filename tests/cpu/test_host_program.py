"""The habits of the user's program may cost time, and nothing else."""

import os

import pytest

from .scripts import ROOT, run_script

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and descriptors")

# Each dtype needs the compiler once. Numba stays out of the process unless the child has failed.
PRELUDE = """
import signal, socket, time
from xsparse.backends.cpu._jit import _server
def check(dtype):
    assert backend.primitives.extrema(np.arange(2**20, dtype=dtype)) == (0, 2**20 - 1)
def compiler():
    return _server.SERVER._idle[-1].process
"""


@pytest.fixture
def with_cold_cache(tmp_path):
    def run(code, **environment):
        code = f"{PRELUDE}{code}\nassert compiler() and 'numba' not in sys.modules"
        return run_script(code, NUMBA_CACHE_DIR=tmp_path / "cache", **environment)

    return run


def test_start_up_code_may_print_and_read(with_cold_cache, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nprint('Welcome', flush=True)\nos.write(1, b'0')\n"
        "if '-P' in sys.orig_argv: sys.stdin.read()"
    )
    assert with_cold_cache("check('i4')", PYTHONPATH=f"{tmp_path}:{ROOT}") == "Welcome\n0"


def test_the_compiler_may_leave_under_default_sigpipe_and_ignored_sigchld(with_cold_cache):
    with_cold_cache("""
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
socket.setdefaulttimeout(0.001)
_server._IDLE_SECONDS = 0.5
check("i4")
compiler().wait()
check("i8")
""")


def test_streams_may_be_closed_and_descriptors_taken_over(with_cold_cache, tmp_path):
    with_cold_cache(f"""
os.closerange(0, 3)
sys.stdin = sys.stdout = sys.stderr = None
check("i4")
assert [os.open(os.devnull, os.O_RDWR) for _ in range(3)] == [0, 1, 2]

os.closerange(3, 64)
mine = [os.open("{tmp_path}/mine", os.O_CREAT | os.O_WRONLY | os.O_APPEND) for _ in range(20)]
check("i8")
for descriptor in mine:
    os.write(descriptor, b".")
""")
    assert (tmp_path / "mine").read_text() == "." * 20


def test_a_handler_may_raise_or_need_the_compiler_while_it_is_busy(with_cold_cache):
    printed = with_cold_cache("""
def on_waiting(action):
    def handler(_, frame):
        if frame.f_code.co_name == "readinto":
            signal.setitimer(signal.ITIMER_REAL, 0)
            action()
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
def time_out():
    raise TimeoutError("mine")
on_waiting(time_out)
try:
    check("i4")
except TimeoutError as error:
    print(error)
on_waiting(lambda: print(check("i8")))
check("i4")
""")
    assert printed.split() == ["mine", "None"]


def test_a_full_disk_is_left_as_it_was(with_cold_cache, tmp_path):
    code = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); check('i4')"
    with_cold_cache(code, PYTHONDONTWRITEBYTECODE=1)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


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
