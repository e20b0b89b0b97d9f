"""The guard pages catch a stray access, and a sample of the suite makes none."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.nested_pytest import assert_passed, run_pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="protects pages with mprotect")
ROOT = Path(__file__).parents[2]

STRAY_READ = """
import pytest
import xsparse as xs
from xsparse.ops.gathering import gather
from tests.steadiness.guard_pages import fence

with xs.default_device("{device}") as device, device._backend.forcing(device._backend.modes[1]):
    fence(pytest.MonkeyPatch(), "{side}", device)
    x = xs.zeros((1, 5, 1), dtype=xs.int32)
    for index in (4, -5, {index}):
        xs.to_numpy(gather(x, xs.asarray([index])))
        print(index, flush=True)
"""


@pytest.mark.parametrize(("side", "index"), [("end", 5), ("start", -6)])
def test_one_element_too_far_is_fatal(device, side, index):
    code = STRAY_READ.format(device=device, side=side, index=index)
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-signal.SIGSEGV, "4\n-5\n"), done.stderr


def test_a_sample_of_the_suite_stays_in_bounds(device):
    plugin = ["-p", "tests.steadiness.guard_pages", "--guard=end", f"--device={device}"]
    files = ["conformance/test_selection.py", "conformance/test_convolution.py"]
    assert_passed(run_pytest(*plugin, *files, "-k", "not numpy and not bad_input"))
