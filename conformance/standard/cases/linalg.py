"""Products and the linalg extension. Factors that are not unique are checked by what they obey."""

import math

import numpy as np

from ..operands import BLOCK, intact
from ..table import ALL, FLOATING, NUMERIC, Sparse, call, cases
from .reductions import SUMMED

# The matrices below have condition numbers under ten and at most twelve rows.
_SOLVED = {"ulps": 128, "normwise": True, "signed_zeros": False, "half": False}


def _spoiled(draw, *shape):
    """Complex products of infinities are left to the implementation."""
    return draw.spoiled(*shape) if draw.kind == "f" else draw.small(*shape)


@cases("matmul linalg.matmul", NUMERIC, sparse=Sparse.PRODUCT, **SUMMED)
def _matmul(draw):
    yield call(draw.small(71, 15), draw.small(15, 15))
    for left, right in [
        ((3, 4, 5), (3, 5, 2)),
        ((3, 4, 5), (5, 5)),
        ((4, 5), (3, 5, 2)),
        ((2, 1, 4, 5), (3, 5, 2)),
        ((4, 5), (5,)),
        ((5,), (5, 4)),
        ((5,), (5,)),
        ((4, 0), (0, 3)),
        ((0, 5), (5, 3)),
        ((1, 4, 5), (0, 5, 2)),
        ((0, 4, 5), (1, 5, 2)),
    ]:
        yield call(draw.small(*left), draw.small(*right))
    yield call(_spoiled(draw, 9, 4), _spoiled(draw, 4, 9))
    yield call(draw.wide(4, 5), draw.wide(5, 5))
    yield call(draw.small(4, 5), draw.partner().small(5, 3))
    yield call(draw.small(4, 5), draw.small(4, 5)).raising(ValueError)


@cases("tensordot linalg.tensordot", NUMERIC, sparse=Sparse.PRODUCT, **SUMMED)
def _tensordot(draw):
    yield call(draw.small(71, 3, 5), draw.small(3, 5, 2))
    yield call(draw.small(4, 5), draw.small(5, 3), axes=1)
    yield call(draw.small(2, 3), draw.small(4), axes=0)
    yield call(_spoiled(draw, 4, 9), _spoiled(draw, 4, 5), axes=((0,), (0,)))
    yield call(draw.small(3, 4, 5), draw.small(5, 2, 3), axes=((0, -1), (2, 0)))
    yield call(draw.small(4, 5), draw.small(4, 5))
    yield call(draw.small(4, 5), draw.small(4, 5), axes=1).raising(ValueError)


@cases("vecdot linalg.vecdot", NUMERIC, sparse=Sparse.PRODUCT, **SUMMED)
def _vecdot(draw):
    yield call(draw.small(*BLOCK), draw.small(*BLOCK))
    yield call(draw.small(3, 4, 5), draw.small(4, 1), axis=-2)
    yield call(_spoiled(draw, 9, 4), _spoiled(draw, 4))
    yield call(draw.small(5), draw.small(5))
    yield call(draw.small(1, 2, 5), draw.small(0, 1, 5))
    yield call(draw.small(4, 5), draw.small(4, 4)).raising(ValueError)


@cases("matrix_transpose linalg.matrix_transpose", ALL, sparse=Sparse.KEEPS)
def _matrix_transpose(draw):
    yield call(draw.wide(*BLOCK))
    yield call(draw.wide(4, 6))
    yield call(draw.wide(4)).raising(ValueError)


@cases("linalg.diagonal", ALL, sparse=Sparse.KEEPS)
@cases("linalg.trace", NUMERIC, sparse=Sparse.WORKS, **SUMMED)
def _diagonal(draw):
    yield call(draw.small(*BLOCK))
    for offset in (0, 2, -1, 9):
        yield call(draw.spoiled(5, 4), offset=offset)


@cases("linalg.outer", NUMERIC)
def _outer(draw):
    yield call(draw.small(600), draw.small(3))
    yield call(draw.small(0), draw.partner().small(3))


@cases("linalg.cross", NUMERIC, signed_zeros=False)
def _cross(draw):
    yield call(draw.small(200, 3), draw.small(200, 3))
    yield call(draw.small(2, 3, 4), draw.small(3, 1), axis=-2)
    yield call(draw.small(4), draw.small(4)).raising(ValueError)


@cases("linalg.vector_norm", FLOATING, sparse=Sparse.WORKS, **SUMMED)
def _vector_norm(draw):
    yield call(draw.small(*BLOCK), axis=1)
    yield call(draw.wide(4, 6))
    yield call(draw.wide(3, 4, 5), axis=(0, 2), keepdims=True)
    for order in (0, 1, 3, 0.5, -1, math.inf, -math.inf):
        yield call(_spoiled(draw, 9, 4), axis=-1, ord=order)


@cases("linalg.matrix_norm", FLOATING, **_SOLVED)
def _matrix_norm(draw):
    yield call(draw.small(*BLOCK)).owing(Sparse.WORKS)
    yield call(draw.wide(4, 6), keepdims=True).owing(Sparse.WORKS)
    for order in (1, -1, math.inf, -math.inf, 2, -2, "nuc"):
        yield call(_regular(draw, 2, 4, 6), ord=order)


def _regular(draw, *shape):
    """Matrices of full rank, far from singular, with distinct eigenvalues."""
    rows, columns = shape[-2:]
    diagonal = np.eye(rows, columns) * (40 + 7 * np.arange(columns))
    if draw.kind == "b":
        return intact(np.broadcast_to(diagonal != 0, shape))
    return intact(draw.small(*shape) + diagonal.astype(draw.dtype))


def _hermitian(draw, *shape):
    x = _regular(draw, *shape)
    return intact(
        np.tril(x, -1) + _adjoint(np.tril(x, -1)) + (x * np.eye(shape[-1], dtype=bool)).real
    )


def _adjoint(x):
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


_SQUARE = [(2, 12, 12), (5, 5), (1, 1), (2, 1, 3, 3), (0, 3, 3)]
_OBLONG = [(2, 12, 9), (3, 5), (4, 4), (1, 1), (0, 3, 2)]


@cases("linalg.det", FLOATING, **_SOLVED)
@cases("linalg.slogdet", FLOATING, **_SOLVED)
def _determinant(draw):
    for shape in _SQUARE:
        yield call(intact(_regular(draw, *shape)[..., ::-1, :]))
    yield call(intact(draw.among([0], 3, 3)))
    yield call(draw.small(3, 4)).raising(ValueError)


@cases("linalg.inv", FLOATING, **_SOLVED)
def _inv(draw):
    for shape in _SQUARE:
        yield call(_regular(draw, *shape))
    yield call(intact(draw.among([1], 3, 3))).raising(np.linalg.LinAlgError)


@cases("linalg.solve", FLOATING, **_SOLVED)
def _solve(draw):
    yield call(_regular(draw, 2, 12, 12), draw.small(2, 12, 3))
    yield call(_regular(draw, 2, 4, 4), draw.small(4))
    yield call(_regular(draw, 4, 4), draw.small(3, 4, 2))
    yield call(_regular(draw, 4, 4), draw.small(4, 1))
    yield call(intact(draw.among([1], 3, 3)), draw.small(3)).raising(np.linalg.LinAlgError)


@cases("linalg.matrix_power", FLOATING, **_SOLVED)
def _matrix_power(draw):
    yield call(draw.small(2, 12, 12), 3)
    for power in (0, 1, 6):
        yield call(draw.among([0, 1, -1], 2, 3, 3), power)
    yield call(_regular(draw, 2, 3, 3), -2)


@cases("linalg.cholesky", FLOATING, **_SOLVED)
def _cholesky(draw):
    for place, shape in enumerate(_SQUARE):
        yield call(_hermitian(draw, *shape), upper=place % 2 == 1)
    yield call(intact(draw.among([0], 3, 3))).raising(np.linalg.LinAlgError)


def _eigh_obeys(values, vectors):
    return values, (vectors * values[..., None, :]) @ _adjoint(vectors), _adjoint(vectors) @ vectors


@cases("linalg.eigh", FLOATING, summary=_eigh_obeys, **_SOLVED)
@cases("linalg.eigvalsh", FLOATING, **_SOLVED)
def _symmetric_eigenproblem(draw):
    for shape in _SQUARE:
        yield call(_hermitian(draw, *shape))


def _unordered(values):
    # In one array, so that small imaginary parts are held to the size of the whole.
    return (np.sort(np.stack([values.real, values.imag, abs(values)])),)


def _eig_obeys(values, vectors):
    return *_unordered(values), (vectors * values[..., None, :]) @ np.linalg.inv(vectors)


# No device library has a general eigensolver.
@cases("linalg.eig", FLOATING, summary=_eig_obeys, may_use_host=True, **_SOLVED)
@cases("linalg.eigvals", FLOATING, summary=_unordered, may_use_host=True, **_SOLVED)
def _eigenproblem(draw):
    for shape in _SQUARE:
        yield call(_regular(draw, *shape))
    if draw.kind in "ifc":
        yield call(intact(np.array([[0, -1], [1, 0]], draw.dtype)))


def _qr_obeys(q, r):
    return q @ r, _adjoint(q) @ q, np.tril(r, -1)


@cases("linalg.qr", FLOATING, summary=_qr_obeys, **_SOLVED)
def _qr(draw):
    for shape in _OBLONG:
        yield call(_regular(draw, *shape))
    yield call(_regular(draw, 2, 5, 3), mode="complete")


def _svd_obeys(u, s, vh):
    rank = s.shape[-1]
    product = (u[..., :rank] * s[..., None, :]) @ vh[..., :rank, :]
    return s, product, _adjoint(u) @ u, vh @ _adjoint(vh)


@cases("linalg.svd", FLOATING, summary=_svd_obeys, **_SOLVED)
def _svd(draw):
    for shape in _OBLONG:
        yield call(_regular(draw, *shape))
        yield call(_regular(draw, *shape), full_matrices=False)


@cases("linalg.svdvals", FLOATING, **_SOLVED)
def _svdvals(draw):
    for shape in _OBLONG:
        yield call(_regular(draw, *shape))


@cases("linalg.pinv linalg.matrix_rank", FLOATING, **_SOLVED)
def _by_rank(draw):
    for shape in _OBLONG[:-1]:
        yield call(_regular(draw, *shape))
    yield call(intact(draw.among([1], 4, 3)), rtol=1e-3)
    yield call(intact(np.diag([100, 10, 1]).astype(draw.dtype)), rtol=0.05)
