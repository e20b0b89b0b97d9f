"""What `asarray` takes, and when it shares memory."""

import array

import numpy as np
import pytest

import xsparse as xs


def test_numpy_arrays_are_shared_on_cpu_unless_a_copy_is_asked_for():
    host = np.arange(6)[::2]
    assert np.shares_memory(xs.to_numpy(xs.asarray(host, device="cpu", copy=False)), host)
    assert np.shares_memory(xs.to_numpy(xs.from_dlpack(host)), host)
    assert not np.shares_memory(xs.to_numpy(xs.asarray(host, device="cpu", copy=True)), host)


def test_changing_the_shape_of_a_shared_array_leaves_ours_alone():
    host = np.arange(4)
    x = xs.asarray(host, device="cpu")
    host.resize((2, 2), refcheck=False)
    assert x.shape == (4,)


def test_dpnp_arrays_are_shared_on_xpu(xpu):
    import dpnp

    for convert in (xs.asarray, xs.from_dlpack):
        theirs = dpnp.zeros(3, dtype=dpnp.int32)
        x = convert(theirs)
        assert x.device == xpu
        x += xs.ones(3, dtype=xs.int32, device=xpu)
        assert dpnp.from_dlpack(x).asnumpy().tolist() == theirs.asnumpy().tolist() == [1, 1, 1]


def test_operators_take_dpnp_arrays(xpu):
    import dpnp

    x, theirs = xs.asarray([5, 7], device=xpu), dpnp.asarray([1, 2])
    x += theirs
    assert (x - theirs).device == xpu
    assert (xs.to_numpy(x - theirs).tolist(), int(x @ theirs)) == ([5, 7], 24)


def test_operators_take_what_has_dlpack(device):
    class Foreign:
        def __dlpack__(self, **options):
            return np.arange(2).__dlpack__(**options)

        def __dlpack_device__(self):
            return np.arange(2).__dlpack_device__()

    x = xs.asarray([5, 7])
    assert xs.to_numpy(x - Foreign()).tolist() == xs.to_numpy(-(Foreign() - x)).tolist() == [5, 6]


@pytest.mark.parametrize("convert", [xs.to_csr, xs.to_coo, xs.to_dense])
def test_operators_take_other_libraries_sparse_arrays(convert, device):
    import scipy.sparse
    import sparse

    left, right = np.array([[0, 1], [2, 0]]), np.array([[3, 0], [4, 5]])
    x = convert(xs.asarray(left))
    for make in (scipy.sparse.csr_array, scipy.sparse.coo_matrix, sparse.COO.from_numpy):
        theirs = make(right)
        results = [x + theirs, x * theirs, x @ theirs, x == theirs]
        expected = [left + right, left * right, left @ right, left == right]
        assert [xs.to_numpy(each).tolist() for each in results] == [e.tolist() for e in expected]
        assert ((x + theirs).format == "dense") == (x.format == "dense")


def test_an_object_with_only_dlpack_is_taken(device):
    class Foreign:
        def __init__(self, x):
            self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    source = xs.arange(3)
    x = xs.asarray(Foreign(source))
    assert x.device == device
    x += 1
    assert xs.to_numpy(source).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("obj", "dtype", "expected"),
    [
        (np.array([1, 258], ">i2"), "int16", [1, 258]),
        (array.array("i", [1, 2]), "int32", [1, 2]),
        (b"\x01\x02", "uint8", [1, 2]),
        (range(2), "int64", [0, 1]),
        (np.float32(2), "float32", 2),
        ([[True], [False]], "bool", [[True], [False]]),
        (2**63, "uint64", 2**63),
    ],
)
def test_other_sources(device, obj, dtype, expected):
    x = xs.asarray(obj)
    assert (x.device, x.dtype, xs.to_numpy(x).tolist()) == (device, np.dtype(dtype), expected)


def test_a_list_of_arrays_stays_on_their_device(device):
    rows = [xs.arange(2), xs.arange(2)]
    with xs.default_device("cpu"), xs.profile() as calls:
        x = xs.asarray(rows)
    assert (x.device, x.shape, calls[0].host_bytes) == (device, (2, 2), 0)


def test_huge_integers_may_become_floats(device):
    assert float(xs.asarray(2**70, dtype=xs.float32)) == 2.0**70


@pytest.mark.parametrize(
    ("obj", "options", "error", "message"),
    [
        ([2**64], {}, OverflowError, str(2**64)),
        ([-1, 2**63], {}, OverflowError, str(2**63)),
        ([300], {"dtype": xs.uint8}, OverflowError, "300"),
        ([1j], {"dtype": xs.float32}, TypeError, "complex"),
        (["a"], {}, TypeError, "'a'"),
        ([1, None], {}, TypeError, "None"),
        (None, {}, TypeError, "NoneType"),
        ([[1], [1, 2]], {}, ValueError, "inhomogeneous"),
        (np.zeros(1, "datetime64[s]"), {}, TypeError, "datetime64"),
        (np.ma.masked_array([1], [True]), {}, TypeError, "mask"),
        ([1], {"copy": False}, ValueError, "copy=False"),
        (np.arange(2), {"dtype": xs.int8, "copy": False}, ValueError, "copy=False"),
    ],
)
def test_what_cannot_be_an_array_is_refused(device, obj, options, error, message):
    with pytest.raises(error, match=message):
        xs.asarray(obj, **options)
