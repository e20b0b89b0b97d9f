"""Every case on sparse arrays, and what the table of cases cannot say of them."""

import numpy as np
import pytest

import xsparse as xs

from ..attempts import run_all
from ..checks import assert_equal
from ..inputs import sparse_from
from .cases import CASES
from .sparse import attempts, layout_of, trials
from .table import Call
from .verdict import verify

REDUCTIONS = "all any argmax argmin count_nonzero max mean min prod std sum var"


def pytest_generate_tests(metafunc):
    if metafunc.function is test_sparse:
        chosen = [
            pytest.param(case.name, format, dtype, marks=() if is_main else pytest.mark.extra)
            for case, format, dtype, is_main in trials(metafunc.config.getoption("exhaustive"))
        ]
        metafunc.parametrize(("name", "format", "dtype"), chosen)


def test_sparse(name, format, dtype, device, support):
    run_all(attempts(CASES[name], format, dtype, device), support(name, device, dtype, format).note)


@pytest.mark.parametrize("format", ["coo", "csr"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex64"])
def test_creation_in_a_format(format, dtype, device):
    made = [(xs.zeros((4, 6), dtype=dtype, format=format), np.zeros((4, 6), dtype))]
    for k in (0, 2, -1, 9):
        made.append((xs.eye(4, 6, k=k, dtype=dtype, format=format), np.eye(4, 6, k, dtype)))
    for result, expected in made:
        assert (result.format, result.nnz) == (format, np.count_nonzero(expected))
        assert_equal(result, expected)


@pytest.mark.parametrize("format", ["coo", "hybrid"])
@pytest.mark.parametrize("name", [*REDUCTIONS.split(), "linalg.vector_norm"])
def test_a_long_reduction_stays_sparse(name, format, device):
    """A result that is no larger than the stored entries may be dense. This one is far larger."""
    whole = np.zeros((2, 70_000, 2), np.float32)
    whole[[0, 1, 1], [5, 5, 69_999], [0, 0, 1]] = 2, -3, 4
    x = sparse_from(whole, layout_of(whole, format, 0))
    (result,), _ = verify(CASES[name], Call((whole,), {"axis": 0}), [x], device)
    assert result.format != "dense"
