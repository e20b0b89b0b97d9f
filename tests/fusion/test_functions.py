"""Generated kernels compute each elementwise function as NumPy does, special values included."""

import sys

import numpy as np
import pytest

import xsparse as xs
from benchmarks import accuracy
from conformance.devices import sampling

# OpenCL allows a device's functions this much, and pow 16. Those of cpu are our own.
MAX_ULPS = {"cpu": 4, "xpu": 6}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", accuracy.FUNCTIONS)
def test_transcendental_functions_are_accurate(name, dtype, device):
    if dtype == "float64" and (np.finfo(np.longdouble).nmant <= 52 or not device.has_float64):
        pytest.skip("this needs float64, and a long double that is wider")
    limit = 16 if (name, device.kind) == ("pow", "xpu") else MAX_ULPS[device.kind]
    assert accuracy.worst_error(name, dtype, device, 2**14) <= limit


@np.errstate(all="ignore")
def test_every_float16_converts_exactly_and_every_tie_rounds_to_even(device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    convert = xs.fuse(xs.astype)
    np.testing.assert_array_equal(convert(xs.asarray(halves), xs.float32), halves.astype("f4"))
    for dtype in ("float32", "float64")[: 1 + device.has_float64]:
        ties = (halves[:-1].astype(dtype) + halves[1:]) / 2
        near = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65520.0]])
        found = convert(xs.asarray(near, dtype=dtype), xs.float16).to_numpy()
        np.testing.assert_array_equal(found, near.astype(dtype).astype("f2"), strict=True)


@pytest.mark.parametrize("exponent", [3, 4, -0.5, 0.5, 1.5, -1.5, -1, 2, 2.5])
@np.errstate(all="ignore")
def test_powers_of_a_number_keep_their_special_values(exponent, device):
    edges = np.float32([0, -0.0, 1e-20, 0.3, 2, -2, 1e20, np.inf, -np.inf, np.nan])
    x = np.tile(edges, 1000)
    found = xs.fuse(lambda x: x**exponent)(xs.asarray(x)).to_numpy()
    wanted = np.pow(x.astype("f8"), np.full(x.size, exponent, "f8")).astype("f4")
    np.testing.assert_allclose(found, wanted, rtol=4e-7, atol=1e-44)


_COMPLEX = "exp sinh cosh tanh sin cos tan sqrt log asin acos atan asinh acosh atanh"


@pytest.mark.skipif(sys.platform == "win32", reason="NumPy's exp(100+0j) is inf+nanj there")
@sampling("dtype", ["complex64", "complex128"], "complex64")
@sampling("name", _COMPLEX.split(), "exp", "sinh", "cos")
@np.errstate(all="ignore")
def test_complex_functions_are_nan_and_infinite_where_numpys_are(name, dtype, device):
    if dtype == "complex128" and not device.has_float64:
        pytest.skip("this needs float64")
    sizes = [0, 0.5, 2, 100, 1e30, np.inf]
    parts = [*sizes, *np.negative(sizes), np.nan]
    x = np.tile(np.array([complex(a, b) for a in parts for b in parts], dtype), 100)
    found = xs.fuse(getattr(xs, name))(xs.asarray(x)).to_numpy()
    for part in (np.real, np.imag):
        for test in (np.isnan, np.isinf):
            is_wrong = test(part(found)) != test(part(getattr(np, name)(x)))
            assert set(map(str, x[is_wrong])) == set()


@pytest.mark.every_mode
@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_an_inversion_shares_a_kernel_with_an_extreme_of_its_operand(device, dtype, size):
    def both(xp, x, y):
        return ~x, xp.maximum(x, y), ~y + xp.where(y < x, y, x)

    given = np.arange(7, 7 + size, dtype=dtype), np.full(size, 20, dtype)
    found = xs.fuse(both)(xs, *map(xs.asarray, given))
    assert [each.tolist() for each in found] == [each.tolist() for each in both(np, *given)]
