"""A bad argument is the same error on every device, and it names the value."""

import numpy as np
import pytest

import xsparse as xs

HUGE = 2**24

CASES = [
    (lambda x: xs.sum(x, axis=2), IndexError, "axis 2"),
    (lambda x: xs.sum(x, axis=(0, -2)), ValueError, "twice"),
    (lambda x: xs.sum(x, axis=1.0), TypeError, "1.0"),
    (lambda x: xs.max(x[:0]), ValueError, "no elements"),
    (lambda x: xs.argmin(x[:0], axis=0), ValueError, "no elements"),
    (lambda x: xs.nanargmax(x * xs.nan), ValueError, "only NaN"),
    (lambda x: xs.cumulative_sum(x), ValueError, "needs an axis"),
    (lambda x: x + xs.ones(2), ValueError, r"\(2, 3\) and \(2,\)"),
    (lambda x: x & x, TypeError, "bitwise_and is not defined for float32"),
    (lambda x: x + "1", TypeError, "str"),
    (lambda x: x @ x, ValueError, r"\(2, 3\) and \(2, 3\)"),
    (lambda x: xs.vecdot(x, x[:, :1]), ValueError, "3 and 1"),
    (lambda x: xs.tensordot(x, x, axes=1), ValueError, "do not match"),
    (lambda x: xs.reshape(x, (4, -1)), ValueError, r"\(4, -1\)"),
    (lambda x: xs.reshape(x.T, (6,), copy=False), ValueError, "copy"),
    (lambda x: xs.reshape(x, (1,) * 65 + (6,)), ValueError, "at most 64"),
    (lambda x: xs.squeeze(x, 0), ValueError, "not 1"),
    (lambda x: xs.permute_dims(x, (0,)), ValueError, "each axis"),
    (lambda x: xs.concat([x, x.T]), ValueError, "only along axis 0"),
    (lambda x: xs.stack([]), ValueError, "at least one"),
    (lambda x: xs.broadcast_to(x, (3,)), ValueError, "does not broadcast"),
    (lambda x: xs.take_along_axis(x, xs.asarray([[3]])), IndexError, "index 3"),
    (lambda x: xs.searchsorted(x[0], 1.0, sorter=[0, 1, 5]), IndexError, "index 5"),
    (lambda x: xs.searchsorted(x[0], 1.0, side="up"), ValueError, "'up'"),
    (lambda x: xs.astype(x * 1j, xs.float32), TypeError, r"real\(x\)"),
    (lambda x: xs.astype(x, "datetime64[s]"), TypeError, "not supported"),
    (lambda x: xs.zeros(-1), ValueError, "negative"),
    (lambda x: xs.zeros(2.0), TypeError, "2.0"),
    (lambda x: xs.full(1, 300, dtype=xs.int8), OverflowError, "300"),
    (lambda x: xs.arange(0, 1, 0), ValueError, "zero"),
    (lambda x: xs.arange(xs.inf), ValueError, "finite"),
    (lambda x: xs.arange(300, dtype=xs.int8), OverflowError, "299"),
    (lambda x: xs.linalg.inv(x), np.linalg.LinAlgError, "square"),
    (lambda x: xs.linalg.matrix_norm(x, ord=3), ValueError, "got 3"),
    (lambda x: xs.fft.fft(x, n=0), ValueError, "at least one point"),
    (lambda x: xs.fft.rfft(x * 1j), TypeError, "real numbers"),
    (lambda x: bool(x), ValueError, "any or all"),
    (lambda x: float(x), TypeError, "0-d"),
    (lambda x: range(x[0, 0]), TypeError, "float32"),
    (lambda x: x.__array_namespace__(api_version="2020.10"), ValueError, "2020.10"),
]


@pytest.mark.parametrize(("call", "error", "message"), CASES)
def test_the_error_names_what_is_wrong(device, call, error, message):
    with pytest.raises(error, match=message):
        call(xs.ones((2, 3), dtype=xs.float32))


@pytest.mark.parametrize(
    "call",
    [
        lambda column: xs.zeros((HUGE, HUGE), dtype=xs.float32),
        lambda column: xs.eye(HUGE, dtype=xs.float32),
        lambda column: xs.arange(HUGE**2, dtype=xs.float32),
        lambda column: column + column.T,
        lambda column: column @ column.T,
        lambda column: xs.tile(column, (1, HUGE)),
        lambda column: xs.sin(xs.broadcast_to(column, (HUGE, HUGE))),
        lambda column: xs.sort(xs.broadcast_to(column, (HUGE, HUGE))),
        lambda column: xs.reshape(xs.broadcast_to(column.T, (HUGE, HUGE)), -1, copy=True),
    ],
)
def test_an_oversized_result_gives_its_size(device, call):
    one = xs.ones(1, dtype=xs.float32)
    with pytest.raises(MemoryError, match=f"{4 * HUGE**2:,} bytes"):
        call(xs.broadcast_to(one, (HUGE, 1)))
    assert xs.all(one + one == 2)


@pytest.mark.parametrize(
    "call",
    [
        xs.add,
        xs.matmul,
        xs.isin,
        xs.clip,
        lambda a, b: xs.concat([a, b]),
        lambda a, b: xs.where(a > 0, a, b),
        lambda a, b: a[b],
        lambda a, b: a.__setitem__(..., b),
    ],
)
def test_operands_on_two_devices_name_both(xpu, call):
    here, there = xs.arange(2, device="cpu"), xs.arange(2, device=xpu)
    call(here, here)
    with pytest.raises(ValueError, match="cpu and xpu"):
        call(here, there)
