"""Every case on dense arrays, in each dtype, contiguous and not, small and large."""

import itertools

import pytest

from ..attempts import run_all
from ..inputs import DTYPES
from .cases import CASES
from .dense import attempts, is_usual, large_attempts
from .large import SIZES, large_dtypes


def _param(case, dtype, usual):
    return pytest.param(case.name, dtype, marks=() if usual else pytest.mark.extra)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [_param(*each, is_usual(*each)) for each in itertools.product(CASES.values(), DTYPES)],
)
def test_dense(name, dtype, device, support):
    run_all(attempts(CASES[name], dtype, device), support(name, device, dtype, "dense").note)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        _param(case, dtype, usual=not place and not case.method)
        for case in CASES.values()
        for place, dtype in enumerate(large_dtypes(case))
    ],
)
def test_large(name, dtype, device, pytestconfig):
    sizes = SIZES if pytestconfig.getoption("exhaustive") else SIZES[:-1]
    run_all(large_attempts(CASES[name], dtype, device, sizes))
