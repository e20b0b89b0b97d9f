"""A device that fails gives a Python exception: never an abort, and never a wrong result."""

import json
import sys

import pytest

START = """
import json
from tests.xpu import faulty_driver
import numpy as np, xsparse as xs

x = xs.asarray(np.float32([[2, 0], [0, 4]]), device="xpu")
import dpctl, dpnp
foreign = dpnp.ones(3, sycl_queue=dpctl.SyclQueue(x.device._backend._stream.device))
CALLS = {
    "synchronize": lambda: xs.synchronize("xpu"),
    "download": lambda: xs.to_numpy(x + 1),
    "upload": lambda: xs.asarray(np.ones(5), device="xpu"),
    "scalar": lambda: float(xs.sum(x)),
    "size": lambda: x[x > 0],
    "sparse": lambda: xs.to_csr(x),
    "lapack": lambda: xs.linalg.inv(x),
    "fft": lambda: xs.fft.rfft(x),
    "export": lambda: x.__dlpack__(),
    "import": lambda: xs.asarray(foreign),
    "release": xs.release_memory,
}

def outcome(call):
    try:
        call()
    except RuntimeError as error:
        return str(error)
    return "returned"

assert {outcome(call) for call in CALLS.values()} == {"returned"}
xs.synchronize("xpu")
"""


@pytest.fixture(autouse=True)
def _on_opencl(backend):
    if backend.is_gpu or sys.platform != "linux":
        pytest.skip("the faults are made in the SYCL CPU device's driver, on Linux")


# Level Zero's events just stay unfinished.
@pytest.mark.parametrize(
    "status", ["OUT_OF_RESOURCES", pytest.param("SUBMITTED", marks=pytest.mark.exhaustive)]
)
def test_every_wait_for_a_lost_device_raises_and_cpu_goes_on(fresh_process, status):
    script = f"""
from xsparse.backends.xpu._runtime.checked_queue import _lost_devices
faulty_driver.lose_device(faulty_driver.{status})
said = {{}}
for name, call in CALLS.items():
    _lost_devices.clear()  # So that each must find out for itself.
    said[name] = outcome(call)
assert xs.sum(xs.arange(4, device="cpu")) == 6
print(json.dumps(said))
"""
    said = json.loads(fresh_process(START + script))
    assert {name: text for name, text in said.items() if "did not finish" not in text} == {}


@pytest.mark.exhaustive
def test_results_stay_lost_if_the_driver_recovers(fresh_process):
    script = """
faulty_driver.lose_device(faulty_driver.OUT_OF_RESOURCES)
unfinished = x * 2
outcome(CALLS["synchronize"])
faulty_driver.mend()
print(outcome(lambda: xs.to_numpy(unfinished)))
"""
    assert "start a new process" in fresh_process(START + script)


@pytest.mark.exhaustive
def test_a_refused_launch_raises_and_loses_nothing(fresh_process):
    script = """
faulty_driver.refuse_launches()
print(outcome(lambda: x + 1))
faulty_driver.mend()
assert xs.to_numpy(x + 1).tolist() == [[3, 1], [1, 5]]
"""
    assert "refused to launch" in fresh_process(START + script)


def test_a_wait_that_returns_early_is_no_failure(backend):
    """SYCL's does so about once in 20,000 times behind a host task, on a busy machine."""
    from dpctl import event_status_type as status

    class Event:
        later = iter([status.submitted, status.complete])

        def wait(self):
            self.execution_status = next(self.later)

    backend._stream.queue.wait_for(event := Event())
    assert event.execution_status == status.complete
