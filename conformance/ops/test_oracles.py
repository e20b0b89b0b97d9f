"""No case takes its answer from the operation that it tests.

Each part of an operation's result is made wrong in every version at once, the composed form too. A
case that compares one version with another then notices nothing.
"""

import contextlib
import functools
import itertools
from unittest import mock

import pytest

import xsparse as xs
from array_api.extend import resolve_device
from xsparse.ops import registry
from xsparse.ops.scans import run_offsets

from ..checks import assert_equal
from .table import CASES, settings_of
from .trial import attempts


def spoiled(result, is_chosen):
    """Change the arrays and numbers in `result` for which ``next(is_chosen)`` is true."""
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)([spoiled(part, is_chosen) for part in result])
    if result is None or not next(is_chosen):
        return result
    if not isinstance(result, xs.Array):
        return type(result)(not result)
    return xs.astype(result == 0, result.dtype)


@contextlib.contextmanager
def spoiling(operation, part):
    """Yield a list that stays empty if no result had such a part."""
    reached = []

    def choices():
        yield from itertools.repeat(False, part)
        reached.append(part)
        yield True
        yield from itertools.repeat(False)

    def wrong(version):
        return functools.wraps(version)(lambda *a, **k: spoiled(version(*a, **k), choices()))

    with (
        mock.patch.object(operation, "overridden", wrong(operation.overridden)),
        mock.patch.object(operation, "declaration", wrong(operation.declaration)),
    ):
        yield reached


def unnoticed_part(operation, cases):
    """Return the number of a part of the result that may be wrong while all the cases pass."""
    host, part = resolve_device("cpu"), 0
    while True:
        with spoiling(operation, part) as reached, contextlib.suppress(AssertionError):
            for function in cases:
                for attempt in attempts(function, host, ["numpy"], settings_of(function)):
                    attempt.run()
                    if part and not reached:
                        return None
            return part if reached else None
        part += 1


@pytest.mark.parametrize("name", registry())
def test_the_cases_notice_a_fault_that_every_version_has(name):
    assert unnoticed_part(registry()[name], CASES[name]) is None


def test_a_case_that_trusts_the_composed_form_is_found():
    def trusting(device, rng):
        keys = xs.asarray([4, 4, 7])
        assert_equal(run_offsets(keys), xs.to_numpy(run_offsets.declaration(keys)))

    assert unnoticed_part(run_offsets, [trusting]) == 0
