"""What a Windows owner is told, and that following it helps. These edit the registry."""

import os
import re
import subprocess

import pytest

from xsparse.backends.xpu._runtime.pip_runtime import cpu_driver

winreg = pytest.importorskip("winreg", reason="these need Windows")
pytestmark = pytest.mark.skipif(
    "XSPARSE_TEST_REGISTRY" not in os.environ, reason="run `python -m tools.windows`"
)

WARNINGS = """
import warnings, xsparse as xs
with warnings.catch_warnings(record=True, action="always") as caught:
    assert len(xs.devices()) == 2
print(*[each.message for each in caught], end="")
"""


@pytest.fixture
def fit():
    """Add a PCI device with no driver, where Wine's SetupAPI looks."""
    added = []

    def add(vendor, product, kind):
        name = rf"PCI\VEN_{vendor}&DEV_{product}"
        added.append(rf"SYSTEM\CurrentControlSet\Enum\{name}&SUBSYS_10208086&REV_08")
        with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, rf"{added[-1]}\0") as key:
            names = [f"{name}&SUBSYS_10208086", f"{name}&CC_{kind}00", f"{name}&CC_{kind}"]
            winreg.SetValueEx(key, "HardwareID", 0, winreg.REG_MULTI_SZ, names)
            unknown_class = "{4D36E97E-E325-11CE-BFC1-08002BE10318}"
            winreg.SetValueEx(key, "ClassGUID", 0, winreg.REG_SZ, unknown_class)

    yield add
    for path in added:
        subprocess.run(["reg", "delete", rf"HKLM\{path}", "/f"], check=True, capture_output=True)


def test_a_card_without_its_driver_is_reported(fit, fresh_process):
    fit("8086", "1533", "0200")  # Intel's, but a network card.
    fit("10DE", "2684", "0300")
    fit("8086", "56A0", "0300")
    message = fresh_process(WARNINGS)
    assert re.findall(r"PCI (\w+:\w+)", message) == ["8086:56A0"]
    assert re.search("not a GPU.*graphics driver for Windows", message)
    name, value = re.search(r"set (\w+)=(\S+)", message).groups()
    assert fresh_process(WARNINGS, **{name: value}) == ""


def test_an_administrator_is_told_how_to_register_the_cpu_driver(fresh_process, explain):
    drivers = r"SOFTWARE\Khronos\OpenCL\Vendors"
    with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, drivers) as key:
        winreg.DeleteValue(key, str(cpu_driver()))
        try:
            command = re.search(r"administrator.*`(reg add .*)`", fresh_process(explain))[1]
            subprocess.run(command, shell=True, check=True, capture_output=True)
            assert fresh_process(explain) == ""
        finally:
            winreg.SetValueEx(key, str(cpu_driver()), 0, winreg.REG_DWORD, 0)
