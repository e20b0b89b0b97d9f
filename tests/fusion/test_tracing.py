"""A traced function gives what it gives plainly, and runs its body unless that is needless."""

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from xsparse.fusion.internal import traced

SIZE = 2**13  # Large enough for a kernel on every device.


def line(start=0):
    return np.arange(start, start + SIZE, dtype=np.float32)


def test_the_body_runs_once_for_each_signature(device):
    calls = []

    @traced
    def step(x, y, weight):
        calls.append(x is y)
        return x + y * (weight + 1), y

    for start in range(3):
        x, y, weight = (xs.asarray(each) for each in (line(start), line(7), np.float32(start)))
        for other, values in [(y, line(7)), (x, line(start)), (y[::-1], line(7)[::-1])]:
            total, same = step(x, other, weight)
            assert_equal(total, line(start) + values * (start + 1))
            assert same is other
    assert calls == [False, True, False]


def branches(x, held):
    return [x + 1 if x[0] > 0 else x - 1]


def writes(x, held):
    x += 1
    return [x * 2]


def views(x, held):
    return [x[::-1] * 2]


def returns_a_view(x, held):
    return [(x + 1)[1:]]


def reads_another_array(x, held):
    return [x + held[0]]


@pytest.mark.extra
@pytest.mark.parametrize("function", [branches, writes, views, returns_a_view, reads_another_array])
def test_a_function_that_is_not_plain_arithmetic(device, function):
    ours, theirs = [], []
    step = traced(lambda x: function(x, ours))
    for start in range(3):
        ours[:], theirs[:] = [xs.asarray(line(start))], [line(start)]
        x, y = (each[:: -1 if start else 1] for each in (xs.asarray(line(start)), line(start)))
        assert_equal(step(x)[0], function(y, theirs)[0])
        assert_equal(x, y)


def test_errors_and_waiting_writes(device):
    add = traced(lambda x, y: [x + y])
    x = xs.asarray(line())
    with pytest.raises(ValueError, match="broadcast"):
        add(x, x[1:])

    @xs.fuse
    def outer():
        x[...] = x * 2
        return add(x, x + 1)[0]

    assert_equal(outer(), 4 * line() + 1)
