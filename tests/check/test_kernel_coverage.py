"""The self-test launches every module of the manifest that a device would use, across tiles."""

import dataclasses

import pytest

from conformance.check.session import fail_on_faulty_kernels, run_trial
from conformance.check.subjects import DeviceSubject
from conformance.devices import sampling

pytestmark = pytest.mark.filterwarnings("ignore")
OF_ONE_TILE = ("quotient_", "strike_overlaps")  # Kernels that never have a second tile.


@pytest.fixture
def planned(xpu, monkeypatch):
    """Give the device its own plan or a GPU's, with no module loaded yet."""
    from xsparse.backends.xpu._runtime import launch, modules, plans

    def subject(choice, **changes):
        backend, stream = xpu._backend, xpu._backend._stream
        plan = dataclasses.replace(getattr(plans, choice)(stream.device), **changes)
        loaded = modules.Modules(stream)
        monkeypatch.setattr(backend, "default_mode", plan.name)
        for mode, each in {None: plan, **plans.FORCED_PLANS}.items():
            monkeypatch.setitem(backend._launchers, mode, launch.Launcher(stream, loaded, each))
        return DeviceSubject(xpu)

    return subject


@pytest.fixture
def before_launch(xpu, monkeypatch):
    """Have a function told of each launch's module and tiling."""
    from xsparse.backends.xpu._runtime.launch import Launcher

    def watch(tell, launch=Launcher.__call__):
        def watched(run, kernel, tiling, *arguments):
            tell(run.module_name(kernel), tiling)
            launch(run, kernel, tiling, *arguments)

        monkeypatch.setattr(Launcher, "__call__", watched)

    return watch


def likeliest_first(subject):
    trials = subject.trials(full=False)
    return sorted(trials, key=lambda t: (not t.id.startswith("ops/"), not t.id.endswith("/large")))


@pytest.mark.exhaustive
@pytest.mark.parametrize("plan", ["natural_plan", "groups_plan"])
def test_every_module_crosses_a_tile_boundary(plan, planned, before_launch):
    subject = planned(plan)
    missing = set(subject.modules())
    assert missing
    assert not any(subject.modules().values())

    def note(name, tiling):
        if tiling.groups > 1 or name.startswith(OF_ONE_TILE):
            missing.discard(name)

    before_launch(note)
    for attempt in (each for trial in likeliest_first(subject) for each in trial.attempts()):
        attempt.run()
        if not missing:
            break
    assert not missing, f"add cases, or name the one plan that uses them: {' '.join(missing)}"
    assert all(subject.modules().values())


@sampling("width", [8, 16], 8)
def test_each_xmx_module_is_tried_and_its_fault_reported(
    width, planned, before_launch, monkeypatch
):
    """Only a GPU can run these, so here each fails as a driver that refuses it would."""
    others = set(planned("groups_plan", xmx_width=0).modules())
    subject = planned("groups_plan", xmx_width=width)
    monkeypatch.setattr(subject.device, "is_gpu", True)
    own, refused = set(subject.modules()) - others, set()

    def refuse(name, _):
        if name in own:
            refused.add(name)
            raise RuntimeError("refused")

    before_launch(refuse)
    fail_on_faulty_kernels()
    for trial in subject.trials(full=False):
        if {"convolve", "weight_gradient"} & set(trial.functions):
            assert "without its XMX units" in run_trial(trial, subject)["failure"]["message"]
    assert refused == own != set()
