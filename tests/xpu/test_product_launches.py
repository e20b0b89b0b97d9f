"""What the products launch under the GPU's plan, and that their bits repeat."""

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs


@pytest.fixture(autouse=True)
def gpu_plan(backend):
    with backend.forcing("groups"), xs.default_device("xpu"):
        yield


def matrix(dtype, density):
    rng = np.random.default_rng(0)
    return scipy.sparse.random_array(
        (900, 900), density=density, format="csr", dtype=dtype, rng=rng
    )


def kernels_of(product, *operands):
    """Return a warm call's result and its kernels. It must equal the first call's, bit for bit."""
    first = xs.to_numpy(product(*operands))
    with xs.profile() as calls:
        result = product(*operands)
    assert xs.to_numpy(result).tobytes() == first.tobytes()
    return first, [step.removeprefix("spirv:") for call in calls for step in call.steps]


@pytest.mark.parametrize(
    ("dtype", "product", "kernels"),
    [
        ("float32", lambda a, v: a @ v, ["spmm"]),
        ("float32", lambda a, v: v @ a, ["spmm_transposed"]),
        ("int64", lambda a, v: a @ v, ["spmm"]),
        ("complex64", lambda a, v: a @ v, ["complex_spmm"]),
        ("complex64", lambda a, v: v @ a, ["gather", "complex_spmm"]),
    ],
)
def test_a_product_with_a_vector(dtype, product, kernels):
    a, v = matrix(dtype, 0.01), np.arange(900).astype(dtype)
    found, launched = kernels_of(product, xs.asarray(a), xs.asarray(v))
    np.testing.assert_allclose(found, product(a, v), rtol=1e-5)
    assert launched == [*kernels, "add_carries"]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(("density", "sort"), [(0.008, "sort_terms"), (0.025, "move_digits")])
def test_spgemm_sorts_short_rows_in_one_launch(dtype, density, sort):
    a = matrix(dtype, density)
    found, launched = kernels_of(lambda x: x @ x, xs.asarray(a))
    np.testing.assert_allclose(found, (a @ a).toarray(), rtol=1e-5, atol=1e-6)
    assert {"sort_terms", "move_digits"} & set(launched) == {sort}
    assert sort == "move_digits" or len(launched) <= 22
