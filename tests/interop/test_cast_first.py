"""A requested dtype applies before another library's duplicate entries are summed."""

import numpy as np
import pytest
import scipy.sparse
import sparse

import xsparse as xs

VALUES, ZEROS = np.array([200, 100], np.uint8), np.zeros(2, np.int64)


def from_torch():
    torch = pytest.importorskip("torch")
    return torch.sparse_coo_tensor(np.stack([ZEROS] * 2), VALUES, (1, 1), check_invariants=True)


SOURCES = {
    "coo": lambda: scipy.sparse.coo_array((VALUES, (ZEROS, ZEROS))),
    "coo_matrix": lambda: scipy.sparse.coo_matrix((VALUES, (ZEROS, ZEROS))),
    "csr": lambda: scipy.sparse.csr_array((VALUES, ZEROS, [0, 2])),
    "csc": lambda: scipy.sparse.csc_array((VALUES, ZEROS, [0, 2])),
    "bsr": lambda: scipy.sparse.bsr_array((VALUES[:, None, None], ZEROS, [0, 2])),
    "pydata": lambda: sparse.COO([ZEROS] * 2, VALUES, (1, 1), has_duplicates=False, sorted=True),
    "torch": from_torch,
}


def assigned(x, dtype):
    target = xs.zeros((1, 1), dtype=dtype)
    target[...] = x
    return target


CALLS = {
    "asarray": lambda x, dtype: xs.asarray(x, dtype=dtype),
    "astype": xs.astype,
    "assignment": assigned,
    **{
        function.__name__: lambda x, dtype, function=function: function(x, dtype=dtype)
        for function in (xs.sum, xs.prod, xs.nansum, xs.nanprod, xs.linalg.trace)
    },
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("call", CALLS)
def test_duplicates_do_not_wrap(device, source, call):
    for dtype in (xs.float32, xs.int16):
        result = CALLS[call](SOURCES[source](), dtype)
        assert (xs.to_numpy(result).item(), result.dtype, result.device) == (300, dtype, device)


def test_a_narrower_dtype_applies_first_too(device):
    halves = scipy.sparse.coo_array(([0.5, 0.5], (ZEROS, ZEROS)))
    assert xs.to_numpy(xs.asarray(halves, dtype=xs.int32)).item() == 0


def test_a_cast_is_a_copy():
    with pytest.raises(ValueError, match="copy=False"):
        xs.asarray(scipy.sparse.eye_array(2, format="csr"), dtype=xs.float32, copy=False)
