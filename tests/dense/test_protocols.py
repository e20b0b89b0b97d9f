"""How an array meets Python, NumPy and the profiler."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import array_api
import xsparse as xs


def test_importing_loads_nothing_heavy():
    heavy = {"numba", "dpctl", "dpnp", "array_api_compat", "importlib.metadata", "scipy"}
    heavy |= {"array_api_extra", "opt_einsum"}
    script = f"import sys, xsparse; sys.exit(', '.join({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_namespace_is_the_one_that_xsparse_exports(device):
    namespace = xs.ones(1).__array_namespace__(api_version="2023.12")
    assert namespace is array_api
    assert all(getattr(xs, name) is getattr(namespace, name) for name in namespace.__all__)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_clone_is_independent_and_on_the_same_device(device, clone):
    x = xs.arange(6)[::-2]
    with xs.default_device("cpu"):
        twin = clone(x)
    twin[0] = 9
    assert twin.device == device
    assert (xs.to_numpy(x).tolist(), xs.to_numpy(twin).tolist()) == ([5, 3, 1], [9, 3, 1])


def test_repr_of_a_vast_view_reads_only_its_corners(device):
    text = repr(xs.broadcast_to(xs.arange(10), (10**12, 10)))
    assert text.startswith("Array([[0, 1, 2, ..., 7, 8, 9],\n")
    assert "shape=(1000000000000, 10), dtype=int64" in text
    assert (f"device='{device}'" in text) == (device != "cpu")


def test_python_conversions(device):
    x = xs.asarray([1, 2])
    assert [int(each) for each in x] == [1, 2]
    assert "ab"[x[0]] == "b"
    assert f"{x[1] / 3:.2f}" == "0.67"
    assert (x == None) is False  # noqa: E711


def test_an_unknown_operand_gets_its_turn(device):
    class Labelled:
        def __radd__(self, other):
            return "mine"

    assert xs.ones(1) + Labelled() == "mine"


@pytest.mark.parametrize(
    "call",
    [
        np.negative,
        np.cumsum,
        np.transpose,
        lambda x: np.float32(2) * x,
        lambda x: np.ones(3, np.float32) - x,
        lambda x: np.add(x, 1, out=np.empty_like(x)),
        lambda x: np.sum(x, 0, keepdims=True),
        lambda x: np.nanstd(x, axis=1, ddof=1),
        lambda x: np.concatenate([x, x], 1),
        lambda x: np.where(x > 2, x, 0),
        lambda x: np.take(x, [[1], [0]], axis=-1),
        lambda x: np.take(x, [True, False, True], axis=1),
        lambda x: x.take(x > 2),
        lambda x: np.stack(np.unravel_index(x.astype(np.int8), (300, 200, 4))),
        lambda x: np.unravel_index(x.astype(np.uint8), 6)[0],
        lambda x: np.atleast_2d(x[0]),
        lambda x: np.array(x, ndmin=3, like=x),
        lambda x: np.full_like(x, 7, shape=(1,)),
        lambda x: np.full_like(x, 7, np.int8),
        lambda x: np.asarray([1, 2], like=x),
        lambda x: x.real - x.imag,
        lambda x: np.repeat(x, 2, 1),
        lambda x: np.round(x / 3, 2),
        lambda x: np.isclose(x, 2.0),
        lambda x: np.clip(x, 1, 3),
        lambda x: np.swapaxes(x, 0, -1),
    ],
)
def test_numpy_functions_stay_on_the_device(device, call):
    host = np.arange(6, dtype=np.float32).reshape(2, 3)
    result = call(xs.asarray(host))
    assert result.device == device
    np.testing.assert_allclose(xs.to_numpy(result), call(host), rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "call", [np.cbrt, np.histogram, np.add.reduce, lambda x: np.sin(x, where=x)]
)
def test_other_numpy_functions_do_not_fall_back_to_the_host(xpu, call):
    with pytest.raises(TypeError, match="to_numpy"):
        call(xs.ones(2, device=xpu))


def test_export_to_the_host(device):
    x = xs.arange(3)
    assert np.asarray(x).tolist() == np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]


def test_export_from_a_device_cannot_promise_no_copy(xpu):
    x = xs.arange(3, device=xpu)
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(x, copy=False)
    with pytest.raises(BufferError, match="copy=False"):
        np.from_dlpack(x, device="cpu", copy=False)


def test_profile_has_one_record_for_each_outermost_call(device):
    x = xs.ones((2, 2))
    with xs.profile() as calls:
        x -= 1 - x
        x[x > 0]
        xs.linalg.pinv(-x)
    ops = ["subtract", "subtract", "greater", "getitem", "negative", "pinv"]
    assert [call.op for call in calls] == ops
    assert {call.device for call in calls} == {device}


def test_profile_shows_the_one_trip_to_the_host(xpu):
    x = xs.eye(8, dtype=xs.float32, device=xpu)
    with xs.profile() as calls:
        assert xs.linalg.eigvals(x).device == xpu
    assert "numpy:linalg.eigvals" in calls[0].steps
    assert calls[0].host_bytes >= 8 * 8 * 4 + 8 * 8
