"""Which SYCL devices are offered, and what is said when there are none."""

from types import SimpleNamespace

import pytest

from xsparse.backends.xpu._runtime import discovery as _discovery

EXPLAIN = """
from xsparse.backends.xpu import XpuBackend
from array_api.backend import DeviceUnavailableError
try:
    XpuBackend.discover()
except DeviceUnavailableError as error:
    print(error)
"""


def fake(name, interface):
    is_cpu = name == "Xeon"
    backend = SimpleNamespace(name=interface)
    return SimpleNamespace(name=name, backend=backend, is_cpu=is_cpu, is_gpu=not is_cpu)


@pytest.mark.parametrize(
    ("found", "chosen"),
    [
        ([], []),
        ([("Xeon", "opencl"), ("Xeon", "opencl")], [0]),
        ([("Xeon", "opencl"), ("Arc", "opencl"), ("Arc", "level_zero")], [2]),
        ([("Arc", "opencl")] * 2 + [("Arc", "level_zero")] * 2, [2, 3]),
        ([("UHD", "opencl"), ("Arc", "opencl"), ("Arc", "level_zero")], [2, 0]),
        ([("RTX", "cuda"), ("Xeon", "opencl")], [1]),
    ],
)
def test_each_gpu_is_offered_once_and_the_cpu_only_without_one(found, chosen):
    devices = [fake(*each) for each in found]
    assert list(map(id, _discovery.choose_devices(devices))) == [id(devices[i]) for i in chosen]


def test_the_users_choice_of_drivers_wins(backend, fresh_process):
    if backend.is_gpu:
        pytest.skip("a GPU's driver is found without the variable")
    message = fresh_process(EXPLAIN, OCL_ICD_FILENAMES="mine.so")
    assert "OCL_ICD_FILENAMES is 'mine.so'" in message


def test_a_missing_dpctl_is_explained(fresh_process):
    message = fresh_process("import sys; sys.modules['dpctl'] = None" + EXPLAIN)
    assert "is not installed" in message
    assert 'pip install ".[xpu]"' in message


def test_a_broken_dpctl_is_explained(fresh_process, tmp_path):
    (tmp_path / "dpctl.py").write_text("raise ImportError('libsycl.so.9: no such file')")
    message = fresh_process(EXPLAIN, PYTHONPATH=str(tmp_path))
    assert "does not load" in message
    assert "libsycl.so.9" in message


def test_finding_nothing_is_explained(xpu, fresh_process):
    message = fresh_process(EXPLAIN, ONEAPI_DEVICE_SELECTOR="!*:*")
    assert "found no device" in message
    assert "ONEAPI_DEVICE_SELECTOR" in message
    assert 'pip install ".[sycl-cpu]"' in message


def test_the_cpu_device_says_what_it_is(xpu):
    assert ("SYCL CPU device" in xpu.name) != xpu.is_gpu
