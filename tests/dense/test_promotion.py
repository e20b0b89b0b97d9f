"""Result dtypes and values where the standard is silent, and devices without float64."""

import itertools
import operator
import os
import subprocess
import sys

import numpy as np
import pytest

import xsparse as xs

DTYPES = ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "complex64"]
SCALARS = [True, 3, 2.5, 1j, np.int16(3), np.float64(2.5)]


def skip_without_float64(device):
    if not device.has_float64:
        pytest.skip("NumPy's promotion needs float64")


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(xs.to_numpy(actual), expected, rtol=1e-6)


@pytest.mark.parametrize("op", [operator.add, operator.truediv, operator.eq])
def test_mixed_operands_follow_numpy(device, op):
    skip_without_float64(device)
    hosts = [np.array([1, 2, 4]).astype(dtype) for dtype in DTYPES]
    for left, right in itertools.product(hosts, hosts):
        assert_same(op(xs.asarray(left), xs.asarray(right)), op(left, right))
    # Twice, because the second call takes the short cut that the first has left.
    for host, scalar, _ in itertools.product(hosts, SCALARS, range(2)):
        assert_same(op(xs.asarray(host), scalar), op(host, scalar))
        assert_same(op(scalar, xs.asarray(host)), op(scalar, host))


def test_where_promotes_its_branches_only(device):
    mask, x = xs.asarray([True, False]), xs.asarray([1, 2], dtype=xs.int8)
    assert_same(xs.where(mask, x, 7), np.array([1, 7], np.int8))
    assert_same(xs.where(x - 1, 3, 4), np.array([4, 3]))
    assert_same(xs.where(mask, xs.astype(x, xs.float32), 7), np.array([1, 7], np.float32))


def test_a_python_int_beyond_the_dtype_compares_but_does_not_wrap(device):
    x = xs.asarray([0, 255], dtype=xs.uint8)
    assert xs.all(x + 0 >= 0)
    assert xs.all((x > -1) & (x < 256) & (x != 2**80) & xs.less(-1, x))
    with pytest.raises(OverflowError, match="256 is out of range for uint8"):
        x + 256
    assert_same(xs.clip(x, -5, 300), np.array([0, 255], np.uint8))
    assert_same(xs.clip(x, max=xs.asarray([300, 256])), np.array([0, 255], np.uint8))


def test_signed_and_unsigned_64_bit_integers_compare_exactly(device):
    unsigned = xs.asarray([2**63, 2**62 + 1], dtype=xs.uint64)
    assert xs.all(xs.asarray([-1, 2**62]) < unsigned)


@pytest.mark.parametrize("invert", [False, True])
def test_isin_compares_any_integers_exactly(device, invert):
    sets = [
        ([2**53 + 1, -1, 7, 2**63 - 1], xs.int64),
        ([2**53, 2**64 - 1, 7, 2**63], xs.uint64),
        ([-1], xs.int8),
    ]
    for (left, left_dtype), (right, right_dtype) in itertools.permutations(sets, 2):
        x1, x2 = xs.asarray(left, dtype=left_dtype), xs.asarray(right, dtype=right_dtype)
        expected = np.array([(each in right) != invert for each in left])
        assert_same(xs.isin(x1, x2, invert=invert), expected)
        assert bool(xs.isin(left[0], x2, invert=invert)) == expected[0]
        found = xs.isin(x1, right[0], invert=invert)
        assert_same(found, np.array([(each == right[0]) != invert for each in left]))


def test_in_place_keeps_the_dtype_shape_and_memory(device):
    x = xs.ones(2, dtype=xs.int8)
    view = x[:]
    x += xs.ones(2, dtype=xs.int32)
    assert_same(view, np.array([2, 2], np.int8))
    with pytest.raises(TypeError, match="cannot store float"):
        x /= 2
    with pytest.raises(ValueError, match="cannot change the shape"):
        x += xs.ones((2, 2), dtype=xs.int8)


def test_a_device_without_float64_never_makes_it(xpu):
    script = """
import numpy as np, pytest, xsparse as xs
n = xs.arange(1, 5)
m = xs.eye(2, dtype=xs.int32)
real = [xs.zeros(1), xs.asarray([0.5]), xs.full(1, 0.5), xs.arange(0.5, 2), xs.linspace(0, 1, 3),
        n / n, n * 0.5, n * np.float64(2), n + xs.ones(4), xs.sqrt(n), xs.mean(n), xs.nanstd(n),
        xs.concat([n, xs.ones(1)]), xs.where(n > 1, n, 0.5), xs.linalg.inv(m), xs.fft.fftfreq(4)]
assert {x.dtype for x in real} == {xs.float32}
assert {x.dtype for x in (n * 1j, xs.fft.fft(n), xs.linalg.eigvals(m))} == {xs.complex64}
assert "float64" not in xs.__array_namespace_info__().dtypes()
for ask in (lambda: xs.ones(1, dtype=xs.float64), lambda: xs.astype(n, xs.complex128),
            lambda: xs.asarray(np.ones(1)), lambda: xs.ones(1, device="cpu").to_device("xpu")):
    with pytest.raises(ValueError, match="has no float64"):
        ask()
assert xs.astype(xs.ones(1, device="cpu"), xs.float32, device="xpu").device == "xpu"
assert xs.astype(n, xs.float64, device="cpu").dtype == xs.float64
"""
    settings = {"XSPARSE_DEVICE": "xpu", "XSPARSE_XPU_FLOAT64": "0"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
