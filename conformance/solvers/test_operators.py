"""`LinearOperator`: SciPy's methods and algebra, and its use as a solver's matrix."""

import pickle

import numpy as np
import pytest
import scipy.sparse.linalg

import xsparse as xs
from xsparse.solvers import LinearOperator, aslinearoperator

from .problems import Matmul, Matvec, default_float, noise, relative_residual, stencil

MATRIX = noise((4, 3), "complex64")


class ByVectors(LinearOperator):
    def __init__(self, matrix):
        super().__init__(matrix.dtype, matrix.shape)
        self.matrix = matrix

    def _matvec(self, x):
        return self.matrix @ x

    def _rmatvec(self, x):
        return xs.conj(self.matrix.T) @ x


class ByMatrices(LinearOperator):
    def __init__(self, matrix):
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def _matmat(self, X):
        assert X.ndim == 2
        return self.matrix @ X

    def _adjoint(self):
        return ByMatrices(xs.conj(self.matrix.T))


FORMS = {
    "functions": lambda a: LinearOperator(
        a.shape, lambda x: a @ x, lambda x: xs.conj(a.T) @ x, dtype=a.dtype
    ),
    "no dtype": lambda a: LinearOperator(a.shape, a.dot, xs.conj(a.T).dot),
    "of matrices": lambda a: LinearOperator(a.shape, None, matmat=a.dot, rmatmat=xs.conj(a.T).dot),
    "subclass of vectors": ByVectors,
    "subclass of matrices": ByMatrices,
    "dense": aslinearoperator,
    "sparse": lambda a: aslinearoperator(xs.to_csr(a)),
    "scipy": lambda a: aslinearoperator(scipy.sparse.linalg.aslinearoperator(xs.to_numpy(a))),
    "matvec": lambda a: aslinearoperator(Matvec(a)),
    "matmul": lambda a: aslinearoperator(Matmul(a)),
}
ALGEBRA = {
    "itself": lambda a: a,
    "adjoint": lambda a: a.H,
    "transpose": lambda a: a.T,
    "scaled": lambda a: -(np.complex64(2j) * a) / 4 * 3,
    "sum": lambda a: 2 * a - a.T.T + a.H.H,
    "product": lambda a: a.H @ (1j * a) * a.T,
    "power": lambda a: (a @ a.H) ** 2 + (a @ a.T) ** 0,
}


@pytest.mark.parametrize("form", FORMS)
def test_products_and_algebra_are_scipys(device, form):
    ours, theirs = FORMS[form](xs.asarray(MATRIX)), scipy.sparse.linalg.aslinearoperator(MATRIX)
    for name, compose in ALGEBRA.items():
        found, expected = compose(ours), compose(theirs)
        assert isinstance(found, LinearOperator)
        assert (found.shape, found.dtype) == (expected.shape, "complex64")
        rows, columns = found.shape
        for method, shape in [
            ("matvec", columns),
            ("matvec", (columns, 1)),
            ("rmatvec", rows),
            ("__matmul__", (columns, 2)),
            ("rmatmat", (rows, 2)),
            ("__rmatmul__", (2, rows)),
        ]:
            x = noise(shape, "complex64", seed=1)
            in_scipy = "dot" if method == "matvec" else method  # Its matvec warns of a column.
            result, answer = getattr(found, method)(x), getattr(expected, in_scipy)(x)
            assert (result.shape, result.device) == (answer.shape, device)
            np.testing.assert_allclose(xs.to_numpy(result), answer, 1e-4, 1e-4, err_msg=name)


def test_an_array_on_the_left(device):
    operator, x = aslinearoperator(MATRIX), noise(4, "complex64")
    for left in (x, xs.asarray(x)):
        np.testing.assert_allclose(xs.to_numpy(left @ operator), x @ MATRIX, atol=1e-5)


def test_an_operator_follows_its_array(device):
    matrix = xs.eye(5, format="csr")
    operator = pickle.loads(pickle.dumps(aslinearoperator(matrix)))
    assert float(xs.solvers.cg(operator, xs.ones(5))[0][0]) == pytest.approx(1)
    operator.A *= 4
    assert float(xs.solvers.cg(operator, xs.ones(5))[0][0]) == pytest.approx(0.25)


def test_the_vectors_tell_the_device(xpu):
    matrix = xs.asarray(stencil("float32"), device=xpu)
    b, operator = xs.ones(99, dtype=xs.float32, device=xpu), LinearOperator((99, 99), matrix.dot)
    with xs.default_device("cpu"):
        x, info = xs.solvers.cg(2 * operator, b, rtol=1e-4)
        placed = LinearOperator((99, 99), matrix.dot, device=xpu)
        assert xs.solvers.eigsh(placed, k=1)[0].device == xpu
    assert (info, x.device, x.dtype) == (0, xpu, "float32")


def test_a_matrix_that_is_never_formed(device):
    matrix = stencil(default_float(device))[:, :60]
    A, b = aslinearoperator(matrix), noise(60, matrix.dtype)
    normal = A.H @ A + 0.5 * aslinearoperator(xs.eye(60, format="csr"))
    x, info = xs.solvers.cg(normal, b, M=LinearOperator((60, 60), lambda v: v / 20))
    assert info == 0
    assert relative_residual((matrix.T @ matrix).toarray() + 0.5 * np.eye(60), x, b) < 2e-5
    largest = np.linalg.norm(matrix.toarray(), 2)
    assert float(xs.solvers.svds(A.T, k=1)[1][0]) == pytest.approx(largest, rel=1e-4)


def test_a_preconditioner_is_an_operator(device):
    inverse = xs.solvers.jacobi(xs.asarray(np.diag(np.complex64([1j, 2]))))
    assert isinstance(inverse, LinearOperator)
    assert xs.to_numpy(inverse.H @ xs.eye(2, dtype=xs.float32)).tolist() == [[1j, 0], [0, 0.5]]


def test_bad_operators_and_operands(device):
    operator = LinearOperator((2, 3), lambda x: x)
    for error, message, call in [
        (ValueError, "must be a matrix", lambda: LinearOperator((2,), abs)),
        (TypeError, "must be functions", lambda: LinearOperator((2, 2), np.eye(2))),
        (TypeError, "must define _matvec", lambda: type("Bare", (LinearOperator,), {})()),
        (TypeError, "must be an array", lambda: aslinearoperator("matrix")),
        (ValueError, r"takes shape \(3,\)", lambda: operator @ xs.ones(2)),
        (ValueError, r"takes shape \(3, k\)", lambda: operator @ xs.ones((3, 2, 2))),
        (ValueError, r"has shape \(3,\), not \(2,\)", lambda: operator @ xs.ones(3)),
        (TypeError, "dense matrix", lambda: operator @ xs.eye(3, format="csr")),
        (NotImplementedError, "no rmatvec", lambda: operator.H @ xs.ones(2)),
        (TypeError, "needs the adjoint", lambda: xs.solvers.svds(LinearOperator((9, 9), abs), 1)),
        (ValueError, "cannot add", lambda: operator + operator.T),
        (ValueError, "cannot multiply", lambda: operator @ operator),
        (ValueError, "square", lambda: operator**2),
        (ValueError, "use *", lambda: operator @ 2),
    ]:
        with pytest.raises(error, match=message):
            call()
