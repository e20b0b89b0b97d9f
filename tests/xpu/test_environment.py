"""Our settings take effect in the SYCL runtime, and are seen by nothing else."""

import json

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


@pytest.mark.parametrize("has_own_folder", [False, True])
def test_settings_work_and_do_not_leak(backend, fresh_process, tmp_path, has_own_folder):
    if backend.is_gpu:
        pytest.skip("nothing is set for a GPU")
    own = str(tmp_path / "own") if has_own_folder else None
    given = dict.fromkeys(NAMES) | {"SYCL_CACHE_DIR": own}
    seen = json.loads(fresh_process(SCRIPT, XDG_CACHE_HOME=str(tmp_path), **given))
    assert seen == [[None, own, None]] * 4
    (folder,) = {path.parents[4] for path in tmp_path.rglob("0.bin")}
    assert folder.match("own" if has_own_folder else "xsparse/sycl-cpu/dpnp-*")
    # A kernel's source holds its name. This one was compiled after the settings were removed.
    assert any(b"pow_contig" in path.read_bytes() for path in folder.rglob("*.src"))
