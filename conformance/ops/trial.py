"""Runs an operation's cases on a device, and holds the backend to what it declares."""

import contextlib
import functools
from typing import NamedTuple
from unittest import mock

import numpy as np

import xsparse as xs
from array_api.backend import Overrides
from xsparse.ops import registry

from ..inputs import supported
from . import cases  # noqa: F401 (it fills the table)
from .table import CASES, settings_of


class Version(NamedTuple):
    """A backend's version of an operation: where its function is kept, and what it accepts."""

    label: str
    holder: object
    attribute: str
    dtypes: tuple
    skipped: int  # The arguments before the operation's own.


def versions_of(operation, device):
    primitives = device._backend.primitives
    if isinstance(primitives, Overrides):
        return [
            Version(each.function.__name__, each, "function", each.dtypes or (), skipped=1)
            for each in primitives.declared_for(operation)
        ]
    has_method = getattr(primitives, operation.name, None) is not None
    return [Version(operation.name, primitives, operation.name, (), skipped=0)] * has_method


def try_operation(operation, device):
    """Fail unless it has cases, they hold, and they ran each override in each declared dtype."""
    assert CASES[operation.name], (
        f"{operation.name} has no case; add one to conformance/ops/cases/{operation.family}.py"
    )
    versions, ran = versions_of(operation, device), set()
    for function in CASES[operation.name]:
        ran |= {run[1:] for run in _run(function, device) if run[0] == operation.name}
    for label, _, _, dtypes, _ in versions:
        used = {dtype for name, dtype in ran if name == label}
        assert used, f"no case ran {label} on {device}: every call went to another version"
        untried = sorted(set(supported([dtype.name for dtype in dtypes], device)) - used)
        assert not untried, f"{label} on {device} declares {untried}, but no case ran it so"


@functools.cache  # A case may be for several operations.
def _run(function, device):
    """Return the operation, version and dtype of each call that an override answered."""
    ran, backend = set(), device._backend
    with contextlib.ExitStack() as stack:
        stack.enter_context(xs.default_device(device))
        for name, operation in registry().items():
            for version in versions_of(operation, device) if function in CASES[name] else ():
                stack.enter_context(_watched(operation, version, ran))
        for mode in backend.modes or [None]:
            with backend.forcing(mode) if mode else contextlib.nullcontext():
                for settings in settings_of(function):
                    _run_once(function, device, settings, mode)
    return ran


def _run_once(function, device, settings, mode):
    if "dtype" in settings and not supported([settings["dtype"]], device):
        return
    try:
        function(device, np.random.default_rng(0), **settings)
    except Exception as error:
        error.add_note(f"in the case {function.__name__}, with {settings}, in the mode {mode}")
        raise


def _watched(operation, version, ran):
    original = getattr(version.holder, version.attribute)

    def watch(*arguments):
        result = original(*arguments)
        if result is not NotImplemented:
            typed = arguments[version.skipped + operation.typed]
            ran.add((operation.name, version.label, str(getattr(typed, "dtype", ""))))
        return result

    return mock.patch.object(version.holder, version.attribute, watch)
