"""Choosing devices, what `profile` shows, and installs that lack a part."""

import asyncio
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import xsparse as xs

WITHOUT_SYCL = "import sys; sys.modules['dpctl'] = sys.modules['dpnp'] = None\n"


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-P", "-c", code],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def test_a_device_equals_its_string(xpu):
    assert xs.devices()[:2] == ("cpu", "xpu")
    assert xs.zeros(1, device="xpu:0").device is xpu
    assert {xpu: 1}["xpu"] == 1


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("tpu", RuntimeError, "'tpu'.*found cpu"),
        ("cpu:1", RuntimeError, "'cpu:1'; found cpu"),
        ("xpu:x", ValueError, "'xpu:x'"),
        (0, TypeError, "got 0"),
    ],
)
def test_a_device_that_is_not_there(name, error, message):
    with pytest.raises(error, match=message):
        xs.zeros(1, device=name)


def test_the_default_is_local_to_a_thread_or_task(xpu, monkeypatch):
    monkeypatch.delenv("XSPARSE_DEVICE", raising=False)
    seen = []

    async def task(name):
        with xs.default_device(name):
            await asyncio.sleep(0)
            return xs.empty(1).device

    async def both():
        return await asyncio.gather(task("xpu"), task("cpu"))

    with xs.default_device(xpu):
        thread = threading.Thread(target=lambda: seen.append(xs.empty(1).device))
        thread.start()
        thread.join()
        seen.append(xs.empty(1).device)
    assert [*seen, xs.empty(1).device, *asyncio.run(both())] == ["cpu", "xpu", "cpu", "xpu", "cpu"]


def test_the_environment_sets_the_default(xpu):
    assert (
        python("import xsparse as xs; print(xs.empty(1).device)", XSPARSE_DEVICE="xpu").stdout
        == "xpu\n"
    )


def grid(device):
    return xs.coo([[0], [1], [1], [1]], np.ones((1, 1), "float32"), (1, 3, 3, 3, 1), device=device)


WEIGHT = np.ones((3, 3, 3, 1, 1), np.float32)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: xs.masked_select(xs.asarray([1], device=a), xs.asarray([True], device=b)),
        lambda a, b: xs.index_select(xs.asarray([1], device=a), xs.asarray([0], device=b)),
        lambda a, b: xs.repeat(xs.asarray([1], device=a), xs.asarray([2], device=b)),
        lambda a, b: xs.coo(xs.asarray([[0]], device=a), xs.asarray([1], device=b), (1,)),
        lambda a, b: grid(a) + grid(b),
        lambda a, b: grid(a).with_values(grid(b).values),
        lambda a, b: xs.sparse_mask(xs.to_dense(grid(a)), grid(b)),
        lambda a, b: xs.nn.conv3d(grid(a), xs.asarray(WEIGHT, device=b)),
        lambda a, b: xs.nn.conv3d(grid(a), WEIGHT, rulebook=xs.nn.build_rulebook(grid(b), 3)),
    ],
)
def test_operands_on_two_devices(xpu, call):
    for first, second in (("cpu", "xpu"), ("xpu", "cpu")):
        with pytest.raises(ValueError, match=f"{first} and {second}"):
            call(first, second)


def matrices(format):
    return [
        xs.random_sparse((300, 300), 0.3, format=format, dtype=xs.float32, seed=s) for s in (0, 1)
    ]


def values():
    return xs.asarray(np.arange(30_000, dtype=np.float32))


def sites():
    return xs.nn.voxelize(np.random.default_rng(0).random((9000, 3), np.float32), voxel_size=0.02)


OWN_KERNELS = {
    "masked_select": lambda: (xs.masked_select, values(), values() > 9),
    "nonzero": lambda: (xs.nonzero, xs.reshape(values(), (100, 300))),
    "index_select": lambda: (xs.index_select, values(), xs.asarray(np.arange(30_000)[::-1].copy())),
    "repeat_interleave": lambda: (
        xs.repeat_interleave,
        values(),
        xs.asarray(np.arange(30_000) % 3),
    ),
    "to_csr": lambda: (xs.to_csr, matrices("coo")[0]),
    "to_coo": lambda: (xs.to_coo, xs.reshape(values(), (100, 300))),
    "to_dense": lambda: (xs.to_dense, matrices("csr")[0]),
    "sparse_mask": lambda: (xs.sparse_mask, xs.to_dense(matrices("coo")[1]), matrices("csr")[0]),
    "add": lambda: (xs.add, *matrices("coo")),
    "divide": lambda: (xs.divide, *matrices("csr")),
    "conv3d": lambda: (xs.nn.conv3d, sites(), xs.asarray(WEIGHT)),
    "subm_conv3d": lambda: (xs.nn.subm_conv3d, sites(), xs.asarray(WEIGHT)),
}


@pytest.mark.parametrize("name", OWN_KERNELS)
def test_on_xpu_the_core_runs_on_our_kernels_and_stays_there(xpu, name):
    with xs.default_device(xpu):
        function, *arguments = OWN_KERNELS[name]()
    with xs.profile() as calls:
        function(*arguments)
    (call,) = calls
    assert (call.op, call.device) == (name, xpu)
    assert call.seconds > 0
    assert {step.partition(":")[0] for step in call.steps} == {"spirv"}
    assert call.implementation.startswith("spirv")
    assert call.host_bytes < 4096


def test_profile_counts_transfers_and_nests(xpu):
    with xs.profile() as outer:
        x = xs.asarray(np.ones(1000, np.float32), device=xpu)
        with xs.profile() as inner:
            xs.to_numpy(x)
    xs.to_numpy(x)
    assert [(call.op, call.host_bytes) for call in outer] == [("asarray", 4000), ("to_numpy", 4000)]
    assert inner == outer[1:]


def test_without_sycl_cpu_works_and_xpu_says_how_to_get_it():
    code = """
import xsparse as xs
from xsparse.cli import main
assert xs.devices() == ("cpu",)
assert int(xs.sum(xs.eye(3, format="csr") * 2)) == 6
main(["devices", "--json"])
xs.zeros(1, device="xpu")
"""
    done = python(WITHOUT_SYCL + code)
    assert "sycl-cpu" in json.loads(done.stdout)["missing"]["xpu"]
    assert "DeviceUnavailableError" in done.stderr.splitlines()[-1]


def test_another_package_called_array_api_is_named(tmp_path):
    (tmp_path / "array_api").mkdir()
    (tmp_path / "array_api" / "__init__.py").touch()
    message = python("import xsparse", PYTHONPATH=str(tmp_path)).stderr.splitlines()[-1]
    assert str(tmp_path) in message
    assert "'array-api'" in message


def test_the_dense_library_waits_for_our_queued_kernels(xpu):
    """oneMKL, behind dpnp's multiply and matmul, does not follow the queue's order by itself."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        data, index = rng.integers(0, 9, (2000, 64)).astype("float32"), rng.permutation(2000)
        x, picks = xs.asarray(data, device=xpu), xs.asarray(index, device=xpu)
        np.testing.assert_array_equal(
            xs.to_numpy(xs.index_select(x, picks) * x), data[index] * data
        )
        np.testing.assert_array_equal(
            xs.to_numpy(xs.index_select(x, picks) @ x[:64, :]), data[index] @ data[:64]
        )


def test_constructors_leave_data_on_the_device_that_holds_it(xpu):
    rows, points = xs.asarray([0], device=xpu), xs.zeros((1, 3), dtype=xs.float32, device=xpu)
    assert xs.coo((rows, rows), [1], (2, 2)).device == xpu
    assert xs.coo([[0]], rows._data, (2,)).device == xpu
    assert xs.nn.voxelize(points._data, voxel_size=1).device == xpu
