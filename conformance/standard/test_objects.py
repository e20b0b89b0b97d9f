"""What a table of calls cannot say: inspection, copies and views, DLPack and device moves."""

import copy
import math
import pickle

import numpy as np
import pytest

import array_api
import xsparse as xs

from ..checks import assert_equal
from ..inputs import DTYPES, random_values, small_values, supported, views

HOST = (1, 0)  # DLPack's name for it.


def test_namespace(device):
    x = xs.zeros((2, 3))
    assert (x.shape, x.ndim, x.size, x.device) == ((2, 3), 2, 6, device)
    for version in (None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"):
        assert x.__array_namespace__(api_version=version) is array_api
    with pytest.raises(ValueError, match="2020"):
        x.__array_namespace__(api_version="2020.10")
    assert array_api.__array_api_version__ == "2025.12"
    assert (xs.e, xs.pi, xs.inf, xs.newaxis) == (math.e, math.pi, math.inf, None)
    assert math.isnan(xs.nan)


def test_inspection(device):
    info = array_api.__array_namespace_info__()
    assert info.default_device() == device
    assert device in info.devices()
    standard = [name for name in supported(DTYPES, device) if name != "float16"]
    assert info.dtypes(device=device) == {name: getattr(xs, name) for name in standard}
    assert set(info.dtypes(kind=("bool", "complex floating"))) == {
        name for name in standard if name[0] in "bc"
    }
    defaults = info.default_dtypes(device=device)
    assert defaults == {
        "real floating": xs.asarray(1.0).dtype,
        "complex floating": xs.asarray(1j).dtype,
        "integral": xs.asarray(1).dtype,
        "indexing": xs.argmax(xs.ones(2)).dtype,
    }
    assert defaults["real floating"] == ("float64" if device.has_float64 else "float32")
    capabilities = info.capabilities()
    assert capabilities["boolean indexing"] is capabilities["data-dependent shapes"] is True
    deepest = (1,) * capabilities["max dimensions"]
    assert_equal(xs.ones(deepest, dtype=xs.int8) + 1, np.full(deepest, 2, np.int8))


@pytest.mark.parametrize(
    ("make", "shares"),
    [
        (xs.asarray, True),
        (lambda x: xs.asarray(x, copy=False), True),
        (lambda x: xs.astype(x, x.dtype, copy=False), True),
        (lambda x: xs.reshape(x, (3, 2), copy=False), True),
        (lambda x: xs.from_dlpack(x, copy=False), True),
        (lambda x: x[...], True),
        (lambda x: xs.asarray(x, copy=True), False),
        (lambda x: xs.astype(x, x.dtype), False),
        (lambda x: xs.reshape(x, (3, 2), copy=True), False),
        (lambda x: xs.from_dlpack(x, copy=True), False),
        (lambda x: x[xs.asarray([0, 1])], False),
        (lambda x: +x, False),
        (copy.copy, False),
        (copy.deepcopy, False),
        (lambda x: pickle.loads(pickle.dumps(x)), False),
    ],
)
def test_copies_and_views(make, shares, device):
    x = xs.ones((2, 3), dtype=xs.int32)
    other = make(x)
    x[...] = 7
    assert_equal(other, np.full(other.shape, 7 if shares else 1, np.int32))


def test_a_forbidden_copy_raises(device):
    x = xs.ones((2, 3), dtype=xs.int32)
    with pytest.raises(ValueError, match="copy"):
        xs.asarray(x, dtype=xs.float32, copy=False)
    with pytest.raises(ValueError, match="copy"):
        xs.reshape(x.T, (6,), copy=False)


def test_assignment_from_overlapping_memory(device):
    x, expected = xs.arange(5000), np.arange(5000)
    for each in (x, expected):
        each[1:] = each[:-1]
        each += each[::-1]
    assert_equal(x, expected)


def test_broadcast_operands(device):
    row = np.arange(1, 7, dtype=np.float32)
    x, expected = xs.broadcast_to(xs.asarray(row), (4, 6)), np.broadcast_to(row, (4, 6))
    for function in (
        lambda xp, x: x * x,
        lambda xp, x: x @ x.T,
        lambda xp, x: x[x > 2],
        lambda xp, x: xp.sum(x, axis=0),
        lambda xp, x: xp.cumulative_sum(x, axis=0),
        lambda xp, x: xp.sort(x, axis=0),
        lambda xp, x: xp.reshape(x, (-1,)),
        lambda xp, x: xp.concat([x, x]),
    ):
        assert_equal(function(xs, x), function(np, expected))


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex64"])
def test_products_of_an_array_with_itself(dtype, device):
    """Libraries spot these by their address, and take short cuts."""
    values = small_values(np.random.default_rng(0), (6, 6), dtype)
    for x in views(values):
        for product in (
            lambda x: x @ x,
            lambda x: x @ x.T,
            lambda x: x.T @ x,
            lambda x: x[:2, :] @ x.T,
            lambda x: x[:, :3] @ x[:, :3].T,
            lambda x: x[None, ...] @ x.T[None, ...],
        ):
            assert_equal(product(x), product(values))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex64"])
def test_to_the_host_and_back(dtype, device):
    values = random_values(np.random.default_rng(0), (4, 6), dtype)
    for x in views(values):
        np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), values, strict=True)
        np.testing.assert_array_equal(np.asarray(x), values, strict=True)
        moved = x.to_device("cpu")
        assert moved.device == "cpu"
        assert_equal(moved.to_device(device), values)
    assert_equal(xs.from_dlpack(values, device=device), values)


class _Foreign:
    """An array that offers nothing but DLPack."""

    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


def test_dlpack_shares_memory_on_the_device(device):
    x = xs.zeros(300, dtype=xs.int32)
    with xs.profile() as calls:
        shared = xs.from_dlpack(_Foreign(x))
    x += 4
    assert_equal(shared, np.full(300, 4, np.int32))
    assert sum(each.host_bytes for each in calls) == 0


def test_transfers_are_reported(device):
    """The kit's check that data stays on the device rests on this."""
    values = np.ones(300, np.int32)
    with xs.profile() as calls:
        x = xs.asarray(values)
        xs.to_numpy(x)
    expected = 0 if tuple(x.__dlpack_device__()) == HOST else values.nbytes
    assert [each.host_bytes for each in calls] == [expected, expected]


def test_devices_do_not_mix(device):
    others = [each for each in xs.devices() if each != device]
    if not others:
        pytest.skip("there is only one device")
    here, there = (xs.ones((2, 2), dtype=xs.int32, device=each) for each in (device, others[0]))
    for function in (
        xs.add,
        xs.matmul,
        xs.isin,
        xs.take_along_axis,
        lambda a, b: a[b],
        lambda a, b: a.__setitem__(..., b),
        lambda a, b: xs.concat([a, b]),
        lambda a, b: xs.where(a > 0, a, b),
    ):
        with pytest.raises(ValueError, match=f"{device} and {others[0]}|{others[0]} and {device}"):
            function(here, there)
