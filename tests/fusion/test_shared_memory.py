"""Memory that another library holds too may change in the middle of a fused function."""

import dataclasses
import functools
import types

import numpy as np
import pytest

import xsparse as xs

SIZE = 2**13  # Large enough to be put off on every device.


@pytest.mark.parametrize("export", [xs.to_numpy, np.asarray, np.from_dlpack])
def test_an_export_sees_earlier_writes_and_may_change_the_memory(export):
    @xs.fuse
    def program(x):
        before = x + 1
        x *= 2
        host = export(x)
        seen, between = host[3], x + 1
        host[:] = 0
        x += 5
        return before, between, seen, host[3]

    before, between, *seen = program(xs.arange(SIZE, dtype=xs.float32, device="cpu"))
    assert (float(before[3]), float(between[3]), *seen) == (4, 7, 6, 5)


def test_memory_that_is_taken_in_may_change():
    @xs.fuse
    def program():
        host, results = np.zeros(SIZE), []
        for step in range(3):
            host[:] = step
            results.append(xs.asarray(host, device="cpu")[1:] * 2)
        return results

    assert [float(each[0]) for each in program()] == [0, 2, 4]


class Holder:
    def __init__(self, host):
        self.host = host

    def step(self, x):
        y = x + 1
        self.refill()
        return y

    def refill(self):
        self.host[:] = 9

    __call__, fused_step = step, xs.fuse(step)


@dataclasses.dataclass(slots=True)
class Slotted:
    host: object


def ways_to_name(host):
    """Return calls of one array, each of which adds one to it and then overwrites `host`."""

    def then(x, write, *arguments):
        y = x + 1
        write(*arguments)
        return y

    def by_default(x, *, given=host):
        return Holder(given).step(x)

    def loader(given):
        while True:
            yield given.fill(9)

    def by_path(write, given):
        return lambda x: xs.fuse(then)(x, write, given)

    module = types.ModuleType("settings")
    exec("def refill(): host[:] = 9", vars(module))
    module.host = host
    return {
        "closure": xs.fuse(lambda x: Holder(host).step(x)),
        "default": xs.fuse(by_default),
        "partial": xs.fuse(functools.partial(by_default, given=host)),
        "decorated": xs.fuse(np.errstate(all="ignore")(by_default)),
        "bound method": xs.fuse(Holder(host).step),
        "decorated method": Holder(host).fused_step,
        "callable object": xs.fuse(Holder(host)),
        "argument": by_path(lambda given: given.fill(9), host),
        "containers": by_path(lambda given: given["a"][0].fill(9), {"a": [host]}),
        "attributes": by_path(lambda given: given.host.refill(), Holder(Holder(host))),
        "slots": by_path(lambda given: given.host.fill(9), Slotted(host)),
        "global of a helper": by_path(lambda given: given.refill(), module),
        "generator": by_path(next, loader(host)),
        "memoryview": by_path(lambda given: given.__setitem__(0, 9.0), memoryview(host)),
    }


@pytest.mark.parametrize("way", ways_to_name(np.zeros(1)))
def test_a_numpy_array_that_the_function_can_name_may_change(way):
    host = np.zeros(SIZE)
    found = ways_to_name(host)[way](xs.asarray(host, device="cpu"))
    assert (float(found[0]), host[0]) == (1, 9)


def test_a_bytearray_that_the_function_can_name_may_change():
    @xs.fuse
    def program(x, raw):
        y = x + 1
        raw[0] = 9
        return y

    raw = bytearray(SIZE)
    assert int(program(xs.asarray(np.frombuffer(raw, np.uint8), device="cpu"), raw)[0]) == 1


def test_a_dpnp_array_that_the_function_can_name_may_change(device):
    if device.kind != "xpu":
        pytest.skip("only xpu shares memory with dpnp")
    import dpnp

    theirs = dpnp.zeros(SIZE, dtype="f4", sycl_queue=device._hardware._stream.queue)
    assert float(Holder(theirs).fused_step(xs.asarray(theirs))[0]) == 1


def test_arrays_that_nobody_else_can_change_do_not_end_a_kernel(device):
    class Model:
        @xs.fuse
        def step(self, x):
            weights = xs.asarray([1.0, 2.0], dtype=x.dtype)
            return xs.sum(x[:, None] * weights - xs.asarray(np.ones(2), dtype=x.dtype), axis=1)

    model = Model()
    model.unused = np.ones(SIZE, np.float32)
    x = xs.asarray(model.unused)
    with xs.profile() as calls:
        found = model.step(x)
    assert (float(found[0]), sum(call.launches for call in calls)) == (1, 1)
