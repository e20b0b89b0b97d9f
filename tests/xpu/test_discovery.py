"""Which SYCL devices are offered, and what is said when there are none."""

import os
import sys
from types import SimpleNamespace

import pytest

from array_api.backend import DeviceUnavailableError
from xsparse.backends.xpu._runtime import advice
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


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Stand in for dpctl and for Linux's list of PCI devices, which has an Intel network card."""
    monkeypatch.delenv("ONEAPI_DEVICE_SELECTOR", raising=False)
    monkeypatch.setattr(advice, "_PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(advice, "_RENDER_NODES", tmp_path / "dri")
    monkeypatch.setitem(sys.modules, "dpnp", SimpleNamespace())

    def fit(slot, vendor, kind):
        (tmp_path / "pci" / slot).mkdir(parents=True)
        (tmp_path / "pci" / slot / "vendor").write_text(f"{vendor}\n")
        (tmp_path / "pci" / slot / "class").write_text(f"{kind}\n")

    def build(*found, gpu=None, files=()):
        fit("0000:01:00.0", "0x8086", "0x020000")
        if gpu:
            fit("0000:03:00.0", gpu, "0x030000")
        for name in files:
            (tmp_path / name).mkdir(parents=True)
        devices = [fake(*each) for each in found]
        monkeypatch.setitem(sys.modules, "dpctl", SimpleNamespace(get_devices=lambda: devices))
        return devices

    return build


CPU, BOUND, NODE = ("Xeon", "opencl"), "pci/0000:03:00.0/drm/renderD128", "dri/renderD128"


@pytest.mark.parametrize(
    ("files", "may_open", "fix"),
    [
        ([], True, "i915 or xe"),
        ([BOUND], True, "--device /dev/dri"),
        ([BOUND, NODE], False, "`render` group"),
        ([BOUND, NODE], True, "intel-opencl-icd libze-intel-gpu1 libze1"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_reported(machine, monkeypatch, files, may_open, fix):
    devices = machine(CPU, gpu="0x8086", files=files)
    monkeypatch.setattr(os, "access", lambda *_: may_open)
    with pytest.warns(RuntimeWarning, match=f"not a GPU.*0000:03:00.0.*{fix}"):
        assert _discovery.find_devices() == devices
    devices.clear()
    with pytest.raises(DeviceUnavailableError, match=fix):
        _discovery.find_devices()


@pytest.mark.parametrize(("gpu", "selector"), [(None, None), ("0x10de", None), ("0x8086", "*:cpu")])
def test_the_cpu_device_is_quiet_if_chosen_or_alone(machine, monkeypatch, gpu, selector):
    devices = machine(CPU, gpu=gpu)
    if selector:
        monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", selector)
    assert _discovery.find_devices() == devices


def test_level_zero_without_opencl_is_reported(machine):
    devices = machine(("Arc", "level_zero"), CPU)
    with pytest.warns(RuntimeWarning, match="FFTs.*intel-opencl-icd"):
        assert _discovery.find_devices() == devices[:1]


def test_a_broken_device_does_not_hide_the_others(machine):
    devices = machine(("UHD", "opencl"), ("Arc", "opencl"))

    def open_one(device):
        if device.name == "UHD":
            raise OSError("no queue")
        return device.name

    with pytest.warns(RuntimeWarning, match="UHD.*no queue"):
        assert _discovery.open_devices(open_one) == ["Arc"]
    devices.pop()
    with pytest.raises(DeviceUnavailableError, match=r"UHD.*no queue"):
        _discovery.open_devices(open_one)


def test_an_old_pytorch_is_blamed_for_a_runtime_that_does_not_load(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "dpctl", SimpleNamespace())
    monkeypatch.setattr("importlib.metadata.version", lambda _: "2.9.1+xpu")
    with pytest.raises(DeviceUnavailableError, match=r"PyTorch 2\.9\.1\+xpu.*2\.13 or later"):
        _discovery.find_devices()


def test_windows_is_told_where_the_runtime_is(machine, monkeypatch, tmp_path):
    machine(CPU, files=["Library/bin/sycl9.dll"])
    added, folder = [], str(tmp_path / "Library" / "bin")
    monkeypatch.setattr(os, "add_dll_directory", added.append, raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("PATH", "own")
    _discovery.find_devices()
    assert added == [folder]
    assert os.environ["PATH"].split(os.pathsep) == ["own", folder]
