"""The action of a matrix exponential, against the dense exponential."""

import numpy as np
import pytest
import scipy.linalg

import xsparse as xs

from ..devices import varying_on_cpu
from .problems import Matvec, default_float, diagonal, noise, require, stencil


def assert_action(found, matrix, b):
    expected = scipy.linalg.expm(matrix.toarray().astype("complex128")) @ b
    errors = np.linalg.norm(xs.to_numpy(found) - expected, axis=0)
    assert (errors <= 2000 * np.finfo(found.dtype).eps * np.linalg.norm(expected, axis=0)).all()


@varying_on_cpu("dtype", "float32", "float64", "complex64", "complex128")
@varying_on_cpu("factor", -3.0, 2.0, 5j, 1e-20)
def test_decay_growth_and_oscillation(device, dtype, factor):
    require(dtype, device)
    matrix, b = factor * stencil(dtype, drift=0.3), noise(99, dtype)
    x = xs.solvers.expm_multiply(xs.asarray(matrix), b)
    assert (x.dtype, x.device) == (matrix.dtype, device)
    assert_action(x, matrix, b)


@pytest.mark.extra
@pytest.mark.parametrize("ends", [(0, 2), (1, -1)])
def test_an_operator_at_several_times_on_columns_of_any_size(device, ends):
    matrix = -stencil(default_float(device), drift=0.3)
    b = noise((99, 3), matrix.dtype) * np.array([1e-15, 0, 1e15], matrix.dtype)
    found = xs.solvers.expm_multiply(Matvec(matrix), b, *ends, 3)
    for x, time in zip(found, np.linspace(*ends, 3), strict=True):
        assert_action(x, time * matrix, b)


@pytest.mark.extra
def test_sparse_columns_and_a_nilpotent_matrix(device):
    shift = xs.eye(5, k=1, format="csr") * 10
    found = xs.solvers.expm_multiply(shift, xs.eye(5, format="csr"))
    assert found.format == "csr"
    assert_action(found.toarray(), xs.to_scipy(shift), np.eye(5))
    assert xs.solvers.expm_multiply(shift, xs.zeros((5, 0), format="csr")).format == "csr"


@pytest.mark.extra
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"A": diagonal([100, 101], "f")}, OverflowError, "out of the range"),
        ({"A": diagonal([-1e12, 1], "f")}, ValueError, "stiff"),
        ({"A": diagonal([np.nan, 1], "f")}, ValueError, "NaN"),
        ({"B": np.float32([np.inf, 1])}, ValueError, "B holds"),
        ({"B": np.ones(3, "f")}, ValueError, "B has shape"),
        ({"start": 0}, TypeError, "both start and stop"),
    ],
)
def test_what_cannot_be_computed(device, change, error, message):
    with pytest.raises(error, match=message):
        xs.solvers.expm_multiply(**{"A": diagonal([1, 2], "f"), "B": np.ones(2, "f")} | change)
