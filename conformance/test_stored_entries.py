"""What keeps a sparse array's pattern: scaling, in place or not, and SciPy's methods."""

import operator

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

from .checks import assert_equal, coordinates
from .devices import varying_on_cpu
from .inputs import small_values, sparse_from

DENSE = np.float32([[1, 0, 2], [0, 3, 0], [4, 0, -5]])
SCALINGS = [operator.imul, operator.itruediv]


def with_zeros():
    """A SciPy matrix that stores a zero, and numbers that round to one."""
    parts = np.float32([0, 0.25, -0.5, 0.75]), [0, 2, 1, 2], [0, 2, 2, 4]
    return scipy.sparse.csr_array(parts, shape=(3, 3))


def assert_same_entries(x, matrix):
    matrix = matrix.tocsr().tocoo()
    np.testing.assert_array_equal(coordinates(x), matrix.coords)
    np.testing.assert_allclose(xs.to_numpy(x.values), matrix.data, rtol=1e-5)
    assert x.fill_value == 0


def test_a_function_can_scale_its_argument(device):
    def double(a):
        a *= 2

    a = sparse_from(DENSE, "csr")
    double(a)
    assert_equal(a, DENSE * 2)


@varying_on_cpu("storage", ("csr", 0), (2, 0), (1, 0), ("csr", 2), (1, 2))
@pytest.mark.parametrize("scale", SCALINGS)
def test_scaling_in_place(scale, storage, device):
    layout, fill = storage
    other = small_values(np.random.default_rng(0), (3, 3), "float32", 0.7)
    pairs = [(each, each) for each in (2, 0.0, np.float32(4), [1, 2, 4], other[:, :1], other)]
    pairs += [(2, xs.asarray(np.int8(2))), (other, xs.asarray(other))]
    pairs += [(other, sparse_from(other, 2)), (other[0], sparse_from(other[0], 1))]
    pairs += [(other, scipy.sparse.csr_array(other))]
    for theirs, ours in pairs:
        a = sparse_from(DENSE, layout, fill)
        with np.errstate(all="ignore"):
            expected = scale(DENSE.copy(), theirs)
        assert scale(a, ours) is a
        assert_equal(a, expected, rtol=1e-6)
        assert (a.format if layout == "csr" else a.sparse_dim) == layout


@pytest.mark.parametrize("layout", ["csr", 2, 1])
def test_scaling_by_a_part_of_itself(layout, device):
    for part in (lambda a: a, lambda a: a.T, lambda a: a[0], lambda a: a[2, 0]):
        a = sparse_from(DENSE, layout)
        a *= part(a)
        assert_equal(a, DENSE * part(DENSE))
    a = sparse_from(DENSE * 2, layout)
    a /= xs.reshape(a.values, -1)[0]
    assert_equal(a, DENSE)
    a, transposed = a.T, a
    a *= 2
    a[1:] *= 3
    assert_equal(a, DENSE.T * np.float32([[2], [6], [6]]))
    assert_equal(transposed, DENSE)


@pytest.mark.parametrize(
    ("scale", "other", "error"),
    [
        (operator.imul, 0.5, TypeError),
        (operator.itruediv, 2, TypeError),
        (operator.imul, np.ones(3, "f4"), TypeError),
        (operator.imul, np.ones((2, 3, 3), "i1"), ValueError),
        (operator.imul, 300, OverflowError),
    ],
)
def test_scaling_in_place_keeps_the_dtype_and_the_shape(scale, other, error, device):
    a = sparse_from(DENSE.astype("i1"), "csr")
    with pytest.raises(error):
        scale(a, other)
    a *= np.full(3, 2, "i4")
    assert_equal(a, DENSE.astype("i1") * 2)


@pytest.mark.parametrize("name", ["iadd", "isub", "ipow", "imatmul"])
def test_the_other_operators_rebind_as_scipys_do(name, device):
    a, apply = sparse_from(DENSE, "csr"), getattr(operator, name)
    result = apply(a, 2 if name == "ipow" else a)
    assert_equal(a, DENSE)
    assert_equal(result, apply(DENSE.copy(), 2 if name == "ipow" else DENSE), rtol=1e-6)


KEEPING = """
-a; 2 * a; a * 0; a / 4; a * np.float32(2); a * np.array(2, "f4"); abs(a); a.conj(); a.real; a.imag
a.power(2); a.power(3, "complex64"); a.multiply(0); a.multiply(2.5); round(a); round(a, 1); a.sin()
a.floor(); a.trunc(); a.rint(); a.ceil(); a.sign(); a.expm1(); a.astype("int32"); a.T; a.copy()
a.__imul__(0); a.__itruediv__(2); a.multiply(np.float32([0, 1, 2]))
"""


@pytest.mark.parametrize("convert", [xs.to_csr, xs.to_coo])
def test_the_entries_are_scipys(convert, device):
    for code in KEEPING.strip().replace("\n", "; ").split("; "):
        ours, theirs = (
            eval(code, {"np": np, "a": a}) for a in (convert(with_zeros()), with_zeros())
        )
        assert_same_entries(ours, theirs)


def test_a_negative_power_leaves_absent_entries(device):
    inverse = xs.diags([2.0, 4.0]).power(-1)
    assert (inverse @ xs.ones(2)).tolist() == [0.5, 0.25]
    assert xs.coo([[0]], [2.0], (2,), fill_value=4).power(-1).tolist() == [0.5, 0.25]
    for exponent in (0, np.ones(2)):
        with pytest.raises(NotImplementedError, match="with_values"):
            inverse.power(exponent)


@varying_on_cpu("layout", "csr", 2)
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    "shapes", [(4, 5, 4, 5), (4, 5, 1, 5), (4, 5, 4, 1), (1, 5, 4, 5), (4, 1, 1, 5)]
)
def test_multiply_beside_infinity_is_scipys(shapes, is_sparse, layout, device):
    rng = np.random.default_rng(0)
    a, b = (small_values(rng, shape, "float32", 0.6) for shape in (shapes[:2], shapes[2:]))
    a.flat[1], b.flat[0], b.flat[2] = np.inf, np.nan, np.inf
    other = scipy.sparse.csr_array(b) if is_sparse else b
    with np.errstate(invalid="ignore"):
        expected = scipy.sparse.csr_array(a).multiply(other).toarray()
    assert_equal(sparse_from(a, layout).multiply(other), expected)


def test_multiply_by_infinity_leaves_absent_entries(device):
    expected = np.where(DENSE == 0, 0, np.copysign(np.inf, DENSE))
    for infinity in (np.inf, xs.asarray(np.float32(np.inf)), np.float32([np.inf])):
        assert_equal(sparse_from(DENSE, "csr").multiply(infinity), expected)
