"""NumPy's ufuncs on slices, on our threads, give NumPy's bits."""

import numpy as np
import pytest

import xsparse as xs
from xsparse.backends.cpu import _streaming

from .scripts import run_script

SIZE = 2**12 + 77
UFUNCS = [np.add, np.divide, np.less, np.maximum, np.power, np.abs, np.exp, np.isnan, np.remainder]


@pytest.fixture
def launches(monkeypatch):
    seen, run = [], _streaming.run_tasks
    monkeypatch.setattr(_streaming, "MIN_PARALLEL_SIZE", 2**12)
    monkeypatch.setattr(_streaming, "_MIN_SLICE", 2**10)
    monkeypatch.setattr(_streaming, "run_tasks", lambda *given: seen.append(run(*given)))
    return seen


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32", "complex128"])
@pytest.mark.parametrize("ufunc", UFUNCS)
@np.errstate(all="ignore")
def test_bits_are_numpys(launches, ufunc, dtype):
    x, y = np.random.default_rng(0).uniform(0, 9, (2, SIZE, 1)).astype(dtype)
    if ufunc is np.remainder and x.dtype.kind == "c":
        x, y = x.real.copy(), y.real.copy()
    pairs = [(x, y), (x, 2), (3, y), (x[:1], y), (x[::-1], y), (x, y[:3, 0])]
    for operands in pairs if ufunc.nin == 2 else [(x,), (x[::-1],)]:
        found, expected = _streaming.mapped(ufunc, *operands), ufunc(*operands)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes() == expected.tobytes()
    assert launches


def test_public_calls_take_it_and_keep_their_errors(launches):
    host = np.arange(2**20)
    x = xs.asarray(host, device="cpu")
    np.testing.assert_array_equal(xs.concat([x * 2, x[:5], x]), np.r_[host * 2, host[:5], host])
    assert len(launches) == 3
    assert xs.all(xs.isinf(xs.astype(x + 1, xs.float32) / 0))
    x[1:] = x[:-1]
    np.testing.assert_array_equal(x, np.r_[0, np.arange(2**20 - 1)])
    with pytest.raises(ValueError, match="negative"):
        x ** (x - 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [10_001, 2**14, 2**20 + 77])
def test_a_long_dot_product_is_summed_in_blocks(dtype, size):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, size))
    x, y = (xs.asarray(each.astype(dtype), device="cpu") for each in (a, b))
    for found, expected in (x @ y, a @ b), (xs.vecdot(x, xs.flip(y)), a @ b[::-1]):
        np.testing.assert_array_equal(xs.to_numpy(found), np.array(expected, dtype), strict=True)


def test_a_dense_program_loads_no_compiler():
    code = "x = xs.ones(2**20); xs.concat([x + x, x]); print('llvmlite.binding' in sys.modules)"
    assert run_script(code) == "False"
