"""The pytest plugin that runs a test on each device, and on each of a device's code paths.

A test that takes `device` runs once per device, with that device as the default. Marked
`every_mode`, it runs once per mode of the backend instead: NumPy and Numba on ``cpu``, and each
launch plan on ``xpu``.
"""

import contextlib
import functools
import os

import pytest

import xsparse as xs
from array_api.extend import device_kinds, resolve_device


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        action="append",
        metavar="NAME",
        help="run on this device, and fail if it is absent; may be repeated (default: all found)",
    )
    parser.addoption(
        "--exhaustive",
        action="store_true",
        help="run the cases of the standard in every dtype and format, not in a sample",
    )


def pytest_configure(config):
    # The tests meet thousands of generated kernels once each, on tiny arrays, and the SYCL CPU
    # device compiles them three times faster unoptimised. Built kernels do not read this setting.
    if not config.getoption("exhaustive"):
        os.environ.setdefault("SYCL_PROGRAM_APPEND_COMPILE_OPTIONS", "-cl-opt-disable")
    config.addinivalue_line("markers", "every_mode: run on each code path of each device")
    config.addinivalue_line("markers", "extra: run on cpu, and elsewhere only with --exhaustive")
    config.addinivalue_line("markers", "exhaustive: run only with --exhaustive")


def pytest_collection_modifyitems(config, items):
    """Leave breadth out, above all on devices that compile a kernel for each function and dtype."""
    if config.getoption("exhaustive"):
        return
    kept, spared = [], []
    for item in items:
        extra = item.get_closest_marker("extra") and item.callspec.params["device"][0] != "cpu"
        (spared if extra or item.get_closest_marker("exhaustive") else kept).append(item)
    config.hook.pytest_deselected(items=spared)
    items[:] = kept


def varying_on_cpu(name, first, *others):
    """Parametrize a test. Every value but the first is `extra`."""
    extra = [pytest.param(each, marks=pytest.mark.extra) for each in others]
    return pytest.mark.parametrize(name, [first, *extra], ids=str)


def sampling(name, values, *usual):
    """Parametrize a test. It takes all but the `usual` values only with --exhaustive."""
    rare = pytest.mark.exhaustive
    marked = [pytest.param(each, marks=() if each in usual else rare) for each in values]
    return pytest.mark.parametrize(name, marked, ids=str)


@functools.cache
def _find(name):
    try:
        return resolve_device(name)
    except RuntimeError as error:
        return error


def pytest_generate_tests(metafunc):
    if "device" not in metafunc.fixturenames:
        return
    targets = []
    for name in metafunc.config.getoption("device") or device_kinds():
        found = _find(name)
        forced = metafunc.definition.get_closest_marker("every_mode")
        modes = found._backend.modes if forced and isinstance(found, xs.Device) else ()
        targets += [(name, mode) for mode in modes or [None]]
    ids = [f"{name}-{mode}" if mode else name for name, mode in targets]
    metafunc.parametrize("device", targets, ids=ids, indirect=True)


def require_device(name, config):
    """Return a device. If it is absent, skip; but fail in CI, or if it was asked for by name."""
    found = _find(name)
    if isinstance(found, xs.Device):
        return found
    required = os.environ.get("CI") or name in (config.getoption("device") or ())
    return (pytest.fail if required else pytest.skip)(str(found))


@pytest.fixture
def device(request):
    name, mode = request.param
    found = require_device(name, request.config)
    with (
        xs.default_device(found),
        found._backend.forcing(mode) if mode else contextlib.nullcontext(),
    ):
        yield found


@pytest.fixture
def xpu(request):
    """The first SYCL device, for a test of that backend alone or of two devices together."""
    return require_device("xpu", request.config)
