"""Real drivers beside the SYCL CPU device: Mesa's rusticl, and Intel's for an Arc card.

Both are Debian's packages, unpacked into the cache on first use.
"""

import json
import re
import subprocess
import sys

import pytest

from tools import _capture, _driver, _rusticl
from xsparse.backends.xpu._runtime.fitted_gpus import PACKAGES

pytestmark = pytest.mark.exhaustive

WORK = """
import dpctl, numpy as np, xsparse as xs
x = xs.asarray(np.float32([[2, 0], [0, 4]]), device="xpu")
assert xs.to_numpy(xs.linalg.inv(x @ x)).tolist() == [[1 / 4, 0], [0, 1 / 16]]
assert xs.to_numpy(xs.to_csr(x) @ x[0, :]).tolist() == [4, 0]
print(*[device.name for device in xs.devices()[1:]], "|", *map(repr, dpctl.get_devices()))
"""


@pytest.fixture(autouse=True)
def _on_debian(backend):
    if backend.is_gpu or sys.platform != "linux":
        pytest.skip("these are for Linux with no GPU")


@pytest.fixture
def beside_mesa(fresh_process, monkeypatch):
    monkeypatch.chdir(_rusticl.root())
    return lambda script, kind="gpu", **more: fresh_process(
        script, **_rusticl.settings(kind) | more
    )


@pytest.mark.parametrize(
    ("kind", "selector"), [("gpu", None), ("cpu", None), ("gpu", "opencl:*"), ("cpu", "*:cpu")]
)
def test_mesa_is_passed_over(beside_mesa, kind, selector):
    offered, listed = beside_mesa(WORK, kind, ONEAPI_DEVICE_SELECTOR=selector).split("|")
    assert "llvmpipe" in listed
    assert offered.count("SYCL CPU device") == 1
    assert "llvmpipe" not in offered


def test_mesa_is_passed_over_if_sycl_has_started_already(beside_mesa):
    early = "import dpctl; assert 'llvmpipe' in dpctl.select_default_device().name"
    output = beside_mesa(early + WORK, OCL_ICD_FILENAMES=f"{sys.prefix}/lib/libintelocl.so")
    assert "SYCL CPU device" in output


def test_mesa_alone_is_named_and_not_used(beside_mesa, explain):
    message = beside_mesa(explain, ONEAPI_DEVICE_SELECTOR="*:gpu")
    assert re.search(r"found only llvmpipe.*\(rusticl\).*ONEAPI_DEVICE_SELECTOR", message)


def test_a_default_device_that_does_not_open_can_be_left_out_as_advised(beside_mesa, explain):
    broken = """
from tests.xpu import faulty_driver
from xsparse.backends.xpu._runtime import pip_runtime
with pip_runtime.exposed():
    import dpctl
    dpctl.get_devices()
faulty_driver.refuse_contexts("Mesa")
"""
    selector = re.search(
        r"llvmpipe.*set ONEAPI_DEVICE_SELECTOR to `(.*)`", beside_mesa(broken + explain)
    )
    assert "SYCL CPU device" in beside_mesa(broken + WORK, ONEAPI_DEVICE_SELECTOR=selector[1])


def test_the_advised_packages_give_an_arc_card_through_both_interfaces(tmp_path):
    assert set(re.search(r"install ([^`]+)", PACKAGES)[1].split()) <= set(_driver.PACKAGES)
    (tmp_path / "intel.icd").write_text(f"{_driver.libraries()}/intel-opencl/libigdrcl.so")
    script = """
import json, dpctl, xsparse as xs
offered = [[device.name, device._backend.driver] for device in xs.devices()[1:]]
print(json.dumps([offered, [d.backend.name for d in dpctl.get_devices(device_type="gpu")]]))
"""
    python, settings = _capture.python(tmp_path)
    del settings["ONEAPI_DEVICE_SELECTOR"]
    done = subprocess.run(
        [*python, "-W", "error", "-c", script],
        cwd=tmp_path,
        env=settings | {"OCL_ICD_VENDORS": str(tmp_path)},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    [(name, driver)], interfaces = json.loads(done.stdout)
    assert "Graphics" in name
    assert driver.startswith("level_zero")
    assert sorted(interfaces) == ["level_zero", "opencl"]
