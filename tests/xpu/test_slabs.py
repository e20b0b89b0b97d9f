"""Arrays too long for one of dpnp's launches, with that limit lowered to 100 elements."""

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal

DATA = np.random.default_rng(0).integers(-9, 10, (3, 5, 41)).astype(np.float16)  # Left to dpnp.


@pytest.fixture
def x(backend, monkeypatch):
    from xsparse.backends.xpu._dense import _slabs

    monkeypatch.setattr(_slabs, "TOO_MANY", 100)
    monkeypatch.setattr(_slabs, "SLAB", 30)
    monkeypatch.setattr("array_api._shapes.LARGE", 100)
    with xs.default_device("xpu"):
        yield xs.asarray(DATA)


@pytest.mark.parametrize(
    "expression",
    [
        "x == 7",
        "-x[::-1, :, ::2]",
        "x[:, :1, :1] * x[:1, :, :1] + x[0, 0, :10]",
        "x[0, 0, :20, None] - x[1, 1, :20]",
        "xp.where(x > 0, x, x[0, 0, :])",
        "xp.clip(x, -1, x[0, :, :] + 9)",
        "xp.astype(x.mT, xp.int8)",
        "xp.reshape(x.mT, (41, 15))",
        "xp.concat([x, x[:, :2, :], x[:, :0, :]], axis=1)",
        "xp.stack([x[0, 0, :]] * 3, axis=1)",
        "xp.full((7, 50), 3, dtype=xp.int16)",
        "xp.zeros(250, dtype=xp.bool)",
        "xp.take_along_axis(x, xp.ones((3, 5, 1), dtype=xp.int64), axis=2)",
    ],
)
def test_functions_that_are_cut_up(x, expression):
    assert_equal(eval(expression, {"xp": xs, "x": x}), eval(expression, {"xp": np, "x": DATA}))


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "any", "all", "count_nonzero"])
def test_reductions(x, name):
    reduce, reference = getattr(xs, name), getattr(np, name)
    x, data = (xs.sign(x + 0.5), np.sign(DATA + 0.5)) if name == "prod" else (x, DATA)
    for axis in (None, 0, 2, (0, 1)):
        for keepdims in (False, True):
            expected = np.asarray(reference(data, axis=axis, keepdims=keepdims))
            assert_equal(reduce(x, axis=axis, keepdims=keepdims), expected)


@pytest.mark.parametrize(
    "statement",
    ["x[...] = 2", "x[1:, ...] = x[:-1, ...]", "x[...] = x[0, 0, ::-1]", "x += 1", "x[x > 0] = 0"],
)
def test_assignment(x, statement):
    expected = DATA.copy()
    exec(statement, {"x": expected})
    exec(statement, {"x": x})
    assert_equal(x, expected)


def test_a_reshape_is_still_a_view(x):
    xs.reshape(x, (15, 41))[0, 0] = 99
    assert x[0, 0, 0] == 99


@pytest.mark.parametrize("call", ["sort(x)", "eye(12)", "tile(x[0, 0, :], (3,))", "argmax(x)"])
def test_other_functions_refuse(x, call):
    with pytest.raises(ValueError, match=f"{call.partition('(')[0]} on xpu .* fewer than 100 "):
        eval(f"xs.{call}")
