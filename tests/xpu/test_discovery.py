"""Which SYCL devices are offered, what is said of the others, and that following it helps."""

import importlib.metadata
import os
import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from array_api.backend import DeviceUnavailableError
from xsparse.backends.xpu._runtime import advice, discovery, fitted_gpus, pip_runtime

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Windows has test_windows.py")
PRODUCTS = {"Arc": 0x56A0, "B580": 0xE20B, "UHD": 0x4680}
CPU, ARC, UHD = ("Xeon", "opencl"), ("Arc", "level_zero"), ("UHD", "level_zero")
ARC_OPENCL, UHD_OPENCL = ("Arc", "opencl"), ("UHD", "opencl")


class Device:
    """Stands in for dpctl's."""

    def __init__(self, name, interface, vendor="Intel(R) Corporation", has_usm=True):
        self.name, self.is_cpu, self.is_gpu = name, name == "Xeon", name != "Xeon"
        self.backend = SimpleNamespace(name=interface)
        self.sycl_platform = SimpleNamespace(name=vendor, vendor=vendor)
        self.has_aspect_usm_device_allocations = self.has_aspect_usm_host_allocations = has_usm


class Machine:
    """Stands in for dpctl's list of devices and for Linux's files. It has an Intel network card."""

    def __init__(self, root):
        self.root, self.devices, self.may_open = root, [], True
        self.fit("network", 0x1533, kind=0x020000)

    def write(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def fit(self, slot, product, vendor=0x8086, kind=0x030000):
        for name, value in {"vendor": vendor, "device": product, "class": kind}.items():
            self.write(f"sys/bus/pci/devices/{slot}/{name}", f"{value:#x}\n")

    def add(self, *found):
        self.devices += [Device(*each) for each in found]

    def offered(self, broken=()):
        def open_one(device):
            if (device.name, device.backend.name) in broken:
                raise OSError("no queue")
            return self.devices.index(device)

        return discovery.open_devices(open_one)

    def warns(self, pattern):
        with pytest.warns(RuntimeWarning, match=pattern) as caught:
            self.offered()
        return str(caught[0].message)


@pytest.fixture
def machine(xpu, monkeypatch, tmp_path):
    machine = Machine(tmp_path)
    monkeypatch.delenv("ONEAPI_DEVICE_SELECTOR", raising=False)
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setattr("dpctl.get_devices", lambda: machine.devices)
    monkeypatch.setattr(discovery, "product_of", lambda device: PRODUCTS[device.name])
    monkeypatch.setattr(fitted_gpus, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: machine.may_open)
    return machine


@pytest.mark.parametrize(
    ("found", "offered"),
    [
        ([CPU, CPU], [0]),
        ([CPU, ARC_OPENCL, ARC], [2]),
        ([ARC_OPENCL, ARC_OPENCL, ARC, ARC], [2, 3]),
        ([UHD_OPENCL, ARC_OPENCL, ARC], [2, 0]),
        ([("RTX", "cuda"), CPU], [1]),
        ([("Arc", "opencl", "Mesa/X.org", False), CPU], [1]),
        ([("Arc", "opencl", "Microsoft"), ARC_OPENCL], [1]),
        ([("Xeon", "opencl", "The pocl project"), CPU], [1]),
        ([("UHD", "opencl", "Intel", False), CPU], [1]),
    ],
)
def test_each_intel_gpu_is_offered_once_and_the_cpu_only_without_one(machine, found, offered):
    machine.add(*found)
    assert machine.offered() == offered


@pytest.mark.parametrize(
    ("broken", "offered", "said"),
    [
        ([ARC], [1], "Arc was found through level_zero.*no queue"),
        ([ARC, ARC_OPENCL], [2], "Arc.*no queue"),
    ],
)
def test_a_device_that_does_not_open_gives_way_to_the_next(machine, broken, offered, said):
    machine.add(ARC, ARC_OPENCL, CPU)
    with pytest.warns(RuntimeWarning, match=said) as caught:
        assert machine.offered(broken) == offered
    assert ("not a GPU" in str(caught[-1].message)) == (offered == [2])


def test_if_none_opens_each_is_named(machine):
    machine.add(UHD_OPENCL, CPU)
    with pytest.raises(DeviceUnavailableError, match=r"UHD.*no queue.*Xeon.*no queue"):
        machine.offered([UHD_OPENCL, CPU])


def test_the_cpu_device_says_what_it_is(xpu):
    assert ("SYCL CPU device" in xpu.name) != xpu.is_gpu


@on_linux
def test_a_linux_owner_is_led_to_the_gpu_step_by_step(machine):
    machine.fit("0000:03:00.0", PRODUCTS["Arc"])
    machine.may_open = False
    with pytest.raises(DeviceUnavailableError, match="i915 or xe"):
        machine.offered()
    machine.add(CPU)
    machine.warns("not a GPU.*0000:03:00.0.*i915 or xe")
    machine.write("sys/bus/pci/devices/0000:03:00.0/drm/renderD128")
    machine.warns("--device /dev/dri")
    machine.write("dev/dri/renderD128")
    machine.warns("`render` group")
    machine.may_open = True
    machine.warns("intel-opencl-icd libze-intel-gpu1 libze1")
    machine.add(ARC, ("Arc", "opencl", "Mesa/X.org", False))
    machine.warns("FFTs.*intel-opencl-icd")
    machine.add(ARC_OPENCL)
    assert machine.offered() == [1]


@on_linux
def test_a_wsl_owner_is_led_to_the_gpu_step_by_step(machine):
    machine.write("proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n")
    machine.add(CPU)
    machine.warns("not a GPU.*--device /dev/dxg")
    machine.write("dev/dxg")
    machine.write("usr/lib/wsl/lib/libdxcore.so")
    machine.warns("no Intel driver in Windows.*graphics driver for Windows")
    machine.write("usr/lib/wsl/lib/libcuda.so.1")
    assert machine.offered() == [0]  # Nothing suggests an Intel GPU beside NVIDIA's.
    machine.write("usr/lib/wsl/drivers/iigd_dch_d.inf_amd64_49b17bc90a910771/igdkmdnd64.sys")
    machine.warns("inside WSL.*intel-opencl-icd libze-intel-gpu1 libze1")
    machine.add(ARC, ARC_OPENCL)
    assert machine.offered() == [1]


@on_linux
def test_an_unused_card_is_reported_beside_working_integrated_graphics(machine):
    machine.fit("0000:00:02.0", PRODUCTS["UHD"])
    machine.fit("0000:03:00.0", PRODUCTS["B580"])
    machine.add(UHD, UHD_OPENCL)
    machine.warns("xpu is UHD, and not the Arc card.*0000:03:00.0")
    machine.devices.clear()
    machine.add(("B580", "opencl"))
    assert machine.offered() == [0]


@on_linux
def test_another_makers_gpu_is_not_reported(machine):
    machine.fit("0000:03:00.0", 0x2684, vendor=0x10DE)
    machine.add(CPU)
    assert machine.offered() == [0]


@on_linux
def test_the_advised_selector_gives_the_cpu_device_quietly(machine, monkeypatch, fresh_process):
    machine.fit("0000:03:00.0", PRODUCTS["Arc"])
    machine.add(CPU)
    name, value = re.search(r"set (\w+)=(\S+)", machine.warns("not a GPU")).groups()
    monkeypatch.setenv(name, value)
    assert machine.offered() == [0]
    assert "SYCL CPU device" in fresh_process("import xsparse as xs; print(xs.devices()[1].name)")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ONEAPI_DEVICE_SELECTOR", "gpu"),  # Malformed.
        pytest.param("ONEAPI_DEVICE_SELECTOR", "", marks=[pytest.mark.exhaustive, on_linux]),
        pytest.param("ONEAPI_DEVICE_SELECTOR", "!*:*", marks=pytest.mark.exhaustive),
        pytest.param("ONEAPI_DEVICE_SELECTOR", "opencl:7", marks=pytest.mark.exhaustive),
        pytest.param("ONEAPI_DEVICE_SELECTOR", "opencl:0.9.9", marks=pytest.mark.exhaustive),
        pytest.param("SYCL_DEVICE_ALLOWLIST", "nonsense", marks=pytest.mark.exhaustive),
        pytest.param("OCL_ICD_FILENAMES", "mine.so", marks=[pytest.mark.exhaustive, on_linux]),
    ],
)
def test_a_setting_that_hides_every_device_is_named(backend, fresh_process, explain, name, value):
    if backend.is_gpu:
        pytest.skip("a GPU is found in spite of some of these")
    assert f"{name} is {value!r}, which may hide one: unset it" in fresh_process(
        explain, **{name: value}
    )


@on_linux
@pytest.mark.exhaustive
def test_a_runtime_that_started_too_early_is_explained(backend, fresh_process, explain):
    if backend.is_gpu:
        pytest.skip("a GPU's driver is found whoever starts the runtime")
    other = "import dpctl; dpctl.get_devices()"
    message = fresh_process(other + explain, OCL_ICD_FILENAMES=None)
    call = re.search(r"Call `(.*)` before importing", message)[1]
    assert not fresh_process(f"import xsparse as xs; {call}; {other}{explain}")


def installs(message):
    """Name the packages that the `pip install` commands of a message bring."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    extras = project["project"]["optional-dependencies"]
    advised = re.findall(r'pip install "\.\[(.*?)]"', message)
    return {re.match(r"[\w-]+", each)[0] for extra in advised for each in extras[extra]}


def test_a_missing_dpctl_is_explained(fresh_process, explain):
    message = fresh_process("import sys; sys.modules['dpctl'] = None" + explain)
    assert "is not installed" in message
    assert {"dpctl", "dpnp"} <= installs(message)


def test_a_missing_cpu_runtime_is_explained(machine, monkeypatch):
    monkeypatch.setattr(pip_runtime, "_installed", lambda _: None)
    with pytest.raises(DeviceUnavailableError, match="found no device") as caught:
        machine.offered()
    assert "intel-opencl-rt" in installs(str(caught.value))


def test_a_broken_dpctl_is_explained(fresh_process, explain, tmp_path):
    (tmp_path / "dpctl.py").write_text("raise ImportError('libsycl.so.9: no such file')")
    message = fresh_process(f"import sys; sys.path.insert(0, {str(tmp_path)!r})" + explain)
    assert "does not load" in message
    assert "libsycl.so.9" in message


def test_an_old_pytorch_is_blamed_for_a_runtime_that_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "dpctl", SimpleNamespace())
    monkeypatch.setattr("importlib.metadata.version", lambda _: "2.9.1+xpu")
    with pytest.raises(DeviceUnavailableError, match=r"PyTorch 2\.9\.1\+xpu.*2\.13 or later"):
        discovery.open_devices(str)


def test_a_onemkl_that_is_newer_than_the_runtime_is_pinned_to_it(xpu, monkeypatch):
    needed = {re.match(r"[\w-]+", each)[0] for each in importlib.metadata.requires("dpnp")}
    versions = {"torch": "2.13.0+cpu", "mkl": "2026.2.0", "intel-sycl-rt": "2026.0.0"}
    monkeypatch.setattr("importlib.metadata.version", versions.get)
    pins = dict(re.findall(r'"([\w-]+)==(.*?)\.\*"', advice.no_runtime()))
    assert pins.keys() == {"mkl", *(name for name in needed if name.startswith("onemkl"))}
    versions |= pins
    assert "oneMKL" not in advice.no_runtime()
