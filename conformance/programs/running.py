"""Runs a program on the default device, and cuts one that fails down to a short script."""

import warnings

import numpy as np

import xsparse as xs
from array_api.extend import resolve_device

from ..checks import assert_equal, noted
from .inputs import ON_DEVICE
from .program import modelled, source


def unwrapped(program):
    return program


def run(steps, wrapper=unwrapped):
    """Call ``wrapper(program)``, and hold its results and its inputs against the model's.

    Nothing is looked at before the end, so whatever a device puts off stays put off.
    """
    _compare(steps, modelled(steps), wrapper)


def _compare(steps, expected, wrapper):
    names = dict(ON_DEVICE)
    with warnings.catch_warnings(action="ignore", category=xs.SparseGrowthWarning):
        exec(source(steps, expected), names)
        results = wrapper(names["program"])(*names["inputs"])
    approximate = {step.name for step in steps if step.rounds}
    for (name, wanted), found in zip(expected.items(), results, strict=True):
        with noted(f"in {name}"):
            assert_equal(found, wanted, **_tolerances(wanted) if name in approximate else {})


def _tolerances(wanted):
    if wanted.dtype.kind not in "fc":
        return {}
    share = float(np.finfo(wanted.dtype).eps) * (8 if wanted.dtype == np.float16 else 128)
    return {"rtol": share, "atol": 4 * share}


def check(steps, wrapper=unwrapped):
    """Do `run`. The error of a program that fails ends with a script that fails in the same way."""
    try:
        run(steps, wrapper)
    except Exception as error:
        shorter, last = _shrunk(steps, wrapper, error)
        raise AssertionError(f"{_described(last)}\n\n{script(shorter, wrapper)}") from last


def _shrunk(steps, wrapper, error):
    """Drop ever shorter stretches of steps, from the end, for as long as it still fails."""
    for length in (16, 4, 1, 1):
        for start in reversed(range(0, len(steps), length)):
            fewer = steps[:start] + steps[start + length :]
            try:
                expected = modelled(fewer)
            except Exception:
                continue  # A later step needs one of these.
            try:
                _compare(fewer, expected, wrapper)
            except Exception as other:
                if type(other) is type(error):
                    steps, error = fewer, other
    return steps, error


def _described(error):
    return "\n".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])


def script(steps, wrapper=unwrapped):
    """Write a program as Python that runs it on the default device, in its present mode."""
    device = resolve_device(None)
    lines = [f"from {__package__}.inputs import ON_DEVICE", "globals().update(ON_DEVICE)"]
    setting = f"with xp.default_device({str(device)!r}) as device"
    if mode := device._backend.mode:
        setting += f", device._backend.forcing({mode!r})"
    called = "program" if wrapper is unwrapped else f"{wrapper.__name__}(program)"
    if wrapper is not unwrapped:
        lines.append(f"from {wrapper.__module__} import {wrapper.__name__}")
    body = [*source(steps, modelled(steps)).splitlines(), f"results = {called}(*inputs)"]
    return "\n".join([*lines, f"{setting}:", *(f"    {line}" for line in body)])
