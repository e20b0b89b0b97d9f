"""The self-test catches each planted fault, and nothing in the same function without it."""

import functools
import operator
import sys
import types

import array_api_strict as strict
import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Overrides
from conformance.check.session import run_trial
from conformance.check.subjects import DeviceSubject, NamespaceSubject
from tests.check import faults
from tests.plugin.site import toy_backend

pytestmark = pytest.mark.filterwarnings("ignore")


def each(planted):
    ids = [f"{name}-{fault.__name__}" for name, fault in planted]
    return pytest.mark.parametrize(("name", "fault"), planted, ids=ids)


def findings(subject, name):
    """Yield the kinds of finding that the self-test puts down to the function `name`."""
    trials = [trial for trial in subject.trials(full=False) if name in trial.functions]
    assert trials
    for trial in trials:
        outcome = run_trial(trial, subject)
        for kind in ("failure", "inaccuracy"):
            if name in outcome.get(kind, {}).get("function", "").split(", "):
                yield kind


def mapped(convert, kind, value):
    if type(value) in (tuple, list):
        return type(value)(mapped(convert, kind, item) for item in value)
    return convert(value) if isinstance(value, kind) else value


def wrapped(monkeypatch, name, replace):
    """Return array-api-strict as a subject, with `replace` applied to one function."""
    xp = types.ModuleType("wrapped")
    vars(xp).update({key: getattr(strict, key) for key in dir(strict)}, __name__="wrapped")
    xp.linalg = types.SimpleNamespace(**vars(strict.linalg))
    owner, _, last = name.rpartition(".")
    setattr(getattr(xp, owner, xp), last, replace(operator.attrgetter(name)(strict)))
    monkeypatch.setitem(sys.modules, "wrapped", xp)
    return NamespaceSubject("wrapped", None)


def in_strict(fault):
    def replace(function):
        def faulty(*args, **options):
            device = next(x.device for x in args if hasattr(x, "device"))
            opened = functools.partial(mapped, lambda x: x._array, type(strict.empty(0)))
            sealed = functools.partial(
                mapped, lambda x: strict.asarray(x, device=device), np.ndarray | np.generic
            )

            def sound(*args, **options):
                return opened(function(*sealed(args), **options))

            return sealed(fault(sound, *opened(args), **options))

        return faulty

    return replace


def no_fault(sound, *args, **options):
    return sound(*args, **options)


def toy_with(name, fault):
    def planted(sound):
        def faulty(*args, **options):
            result = fault(sound, *args, **options)
            return np.asarray(result) if isinstance(result, np.generic) else result

        return toy_backend._on_buffers(faulty)

    backend, host = toy_backend.ToyBackend(), toy_backend._HOST
    backend.from_host = toy_backend.Buffer  # It shares memory as it lies, like a host device.
    if name in dict(faults.PRIMITIVE):
        faulty = planted(getattr(host.primitives, name))

        def borrow(override, arguments):
            return faulty if override.name == name else toy_backend.borrow(override, arguments)

        backend.primitives = Overrides(toy_backend.__name__, borrow)
    else:
        usual = backend.function
        backend.function = lambda key: planted(host.function(key)) if key == name else usual(key)
    return DeviceSubject(xs.Device("toy", 0, backend))


@each(faults.DENSE + faults.MISROUNDED)
def test_in_a_namespace(name, fault, monkeypatch):
    assert "failure" in findings(wrapped(monkeypatch, name, in_strict(fault)), name)


@each(faults.INACCURATE)
def test_accuracy_is_apart_from_conformance(name, fault, monkeypatch):
    assert set(findings(wrapped(monkeypatch, name, in_strict(fault)), name)) == {"inaccuracy"}


@pytest.mark.parametrize(
    ("name", "replace"),
    [
        ("abs", lambda f: lambda x: f(x).to_device(strict.empty(0).device)),
        ("ones", lambda f: lambda shape, dtype=None, device=None: f(shape, dtype=dtype)),
        ("prod", lambda f: lambda x, **options: f(x, **options)._array.tolist()),
        ("unstack", lambda f: lambda x, **options: list(f(x, **options))),
        ("hypot", lambda f: None),
    ],
    ids=["moves", "ignores_device", "gives_a_number", "gives_a_list", "is_missing"],
)
def test_in_a_namespaces_objects(name, replace, monkeypatch):
    assert "failure" in findings(wrapped(monkeypatch, name, replace), name)


@each(faults.DENSE + faults.EXTENSIONS + faults.INACCURATE + faults.PRIMITIVE)
def test_in_the_toy_backend(name, fault):
    assert any(findings(toy_with(name, fault), name))


@pytest.mark.parametrize(
    "name", sorted(dict(faults.DENSE + faults.EXTENSIONS + faults.MISROUNDED + faults.INACCURATE))
)
def test_the_wrapping_is_not_what_fails(name, monkeypatch, pytestconfig):
    if name not in ("max", "subtract", "where") and not pytestconfig.getoption("exhaustive"):
        pytest.skip("needs --exhaustive: every function is wrapped alike")
    assert "failure" not in findings(wrapped(monkeypatch, name, in_strict(no_fault)), name)
    assert not any(findings(toy_with(name, no_fault), name))
