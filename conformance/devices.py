"""The pytest plugin that runs a test on each device, and on each of a device's code paths.

A test that takes `device` runs once per device, with that device as the default. Marked
`every_mode`, it runs once per mode of the backend instead: NumPy and Numba on ``cpu``, and each
launch plan on ``xpu``. Without ``--exhaustive``, the modes share out a test's many variants.
"""

import collections
import contextlib
import functools
import os
import random

import pytest

import xsparse as xs
from array_api.extend import device_kinds, resolve_device

_MANY_VARIANTS = 6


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
    kept, spared, out_of_turn = [], [], _out_of_turn(items)
    for item in items:
        extra = item.get_closest_marker("extra") and item.callspec.params["device"][0] != "cpu"
        is_spared = extra or item.get_closest_marker("exhaustive") or item in out_of_turn
        (spared if is_spared else kept).append(item)
    config.hook.pytest_deselected(items=spared)
    items[:] = kept


def _out_of_turn(items):
    """Have a device's modes share out the variants of a test, if it has many."""
    variants = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in items:
        if item.get_closest_marker("every_mode") and "device" in item.fixturenames:
            name, mode = item.callspec.params["device"]
            variants[item.function, name][mode].append(item)
    return {
        item
        for by_mode in variants.values()
        for turn, own in enumerate(by_mode.values())
        if len(own) >= _MANY_VARIANTS
        for place, item in enumerate(own)
        # Drawn, as a plain rotation would give a mode the same value of the last parameter.
        if random.Random(place).getrandbits(16) % len(by_mode) != turn
    }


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
