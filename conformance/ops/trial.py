"""Runs an operation's cases on a device, and holds the backend to what it declares."""

import contextlib
import functools
import itertools
from unittest import mock

import numpy as np

import xsparse as xs
from xsparse.ops import registry

from ..attempts import Attempt, run_all
from ..inputs import supported
from . import cases  # noqa: F401 (it fills the table)
from .supervision import supervised
from .table import CASES, settings_of


def try_operation(operation, device):
    """Fail unless it has cases, they hold, and they ran each override in each declared dtype."""
    assert CASES[operation.name], (
        f"{operation.name} has no case; add one to conformance/ops/cases/{operation.family}.py"
    )
    ran = set()
    for function in CASES[operation.name]:
        ran |= {run[1:] for run in _run(function, device) if run[0] == operation.name}
    for override in device._backend.primitives.declared_for(operation):
        label, dtypes = override.function.__name__, override.dtypes or ()
        used = {dtype for name, dtype in ran if name == label}
        assert used, f"no case ran {label} on {device}: every call went to another version"
        untried = sorted(set(supported([dtype.name for dtype in dtypes], device)) - used)
        assert not untried, f"{label} on {device} declares {untried}, but no case ran it so"


def is_possible(settings, device):
    return "dtype" not in settings or bool(supported([settings["dtype"]], device))


def attempts(function, device, modes, settings):
    """Yield a run of the case `function` for each of `modes` and each of `settings`."""
    names = [name for name, functions in CASES.items() if function in functions]
    for mode, each in itertools.product(modes, settings):
        if is_possible(each, device):
            call = f"the case {function.__name__}, with {each}, in the mode {mode or 'unforced'}"
            run = functools.partial(_run_once, function, device, each, mode)
            yield Attempt(", ".join(names), call, supervised(names, call, run))


@functools.cache  # A case may be for several operations.
def _run(function, device):
    """Return the operation, version and dtype of each call that an override answered."""
    ran = set()
    with contextlib.ExitStack() as stack:
        for name, operation in registry().items():
            if function in CASES[name]:
                for override in device._backend.primitives.declared_for(operation):
                    stack.enter_context(_watched(operation, override, ran))
        run_all(attempts(function, device, device._backend.modes or [None], settings_of(function)))
    return ran


def _run_once(function, device, settings, mode):
    forcing = device._backend.forcing(mode) if mode else contextlib.nullcontext()
    with xs.default_device(device), forcing:
        function(device, np.random.default_rng(0), **settings)


def _watched(operation, override, ran):
    original = override.function

    @functools.wraps(original)
    def watch(context, *arguments):
        dtype = getattr(arguments[operation.typed], "dtype", "")
        ran.add((operation.name, original.__name__, str(dtype)))
        return original(context, *arguments)

    return mock.patch.object(override, "function", watch)
