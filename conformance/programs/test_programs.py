"""Random programs give NumPy's and SciPy's answers, in each mode of each device.

Every threshold in the code is a power of two. A program's arrays have sizes, or extents, on either
side of one. Forced modes have tiny tiles, so they need no large arrays.
"""

import os
from unittest import mock

import pytest

import xsparse as xs

from ..inputs import DTYPES
from .generation import generate
from .program import Step
from .running import check, unwrapped
from .steps import STEPS

# What a program is called through. Each gets every program.
WRAPPERS = [unwrapped, xs.fuse]
_POWERS, _FORCED_POWERS = range(21), range(1, 14, 2)


def pytest_generate_tests(metafunc):
    if "seed" not in metafunc.fixturenames:
        return
    powers = _POWERS if metafunc.function is test_as_a_user_runs_it else _FORCED_POWERS
    first = int(os.environ.get("XSPARSE_FIRST_SEED", "0"))
    seeds = range(first, first + (300 if metafunc.config.getoption("exhaustive") else len(powers)))
    metafunc.parametrize(("seed", "size"), [(n, 2 ** powers[n % len(powers)]) for n in seeds])
    metafunc.parametrize("wrapper", WRAPPERS)


def test_as_a_user_runs_it(device, seed, size, wrapper):
    check(generate(seed, size, device.has_float64), wrapper)


@pytest.mark.every_mode
def test_in_each_mode(device, seed, size, wrapper):
    check(generate(seed, size, device.has_float64), wrapper)


def forgetting_to_copy(program):
    """Plant a fault that only a later write shows."""

    def call(*inputs):
        with mock.patch.object(xs.Array, "copy", lambda x: x):
            return program(*inputs)

    return call


def test_a_failure_ends_with_a_short_script_that_repeats_it():
    planted = [
        Step("dense(numbers(0, (9,), 'int8'))", name="a", is_input=True),
        Step("a.copy()", name="b"),
        Step("b[::2] = 5", writes="b"),
    ]
    with pytest.raises(AssertionError, match="Arrays are not equal") as failure:
        check([*planted[:2], *generate(0, 16, True), planted[2]], forgetting_to_copy)
    script = str(failure.value).rpartition("\n\n")[2]
    assert len(script.splitlines()) < 13
    exec(script, names := {})
    assert names["results"][0].tolist()[::2] == [5] * 5


def test_every_kind_of_step_and_every_dtype_is_in_the_usual_programs():
    steps = [step for seed in _POWERS for step in generate(seed, 2**seed, True)]
    assert {step.kind for step in steps} >= {function.__name__ for function, _ in STEPS}
    assert all(any(f"'{dtype}'" in step.code for step in steps) for dtype in DTYPES)
