"""Our settings take effect in the SYCL runtime, and are seen by nothing else."""

import json
import sys

import pytest

NAMES = "OCL_ICD_FILENAMES", "SYCL_CACHE_DIR", "SYCL_CACHE_PERSISTENT"
SCRIPT = f"""
import ctypes, json, multiprocessing, os, subprocess
import xsparse as xs
x = xs.asarray([1, 2], device="xpu")
import dpnp
assert (dpnp.asarray([1, 2]) * 3).asnumpy().tolist() == [3, 6]
assert xs.to_numpy(x**x).tolist() == [1, 4]

getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
shell = lambda name: subprocess.getoutput("printenv " + name) or None
with multiprocessing.get_context("spawn").Pool(1) as pool:
    spawned = pool.map(os.getenv, {NAMES})
print(json.dumps([
    [os.getenv(name) for name in {NAMES}],
    [(getenv(name.encode()) or b"").decode() or None for name in {NAMES}],
    [shell(name) for name in {NAMES}],
    spawned,
]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the C library's environment")
def test_settings_work_and_do_not_leak(backend, fresh_process):
    if backend.is_gpu:
        pytest.skip("nothing is set for a GPU")
    assert json.loads(fresh_process(SCRIPT, **dict.fromkeys(NAMES))) == [[None] * 3] * 4
