"""What a `Loop` takes as arguments."""

import numpy as np
import pytest

from xsparse.backends.cpu._jit import Loop


@Loop
def _shift(chunk, start, stop, x, amount, out):
    for i in range(start, stop):
        out[i] = x[i] + amount


MISREAD = {
    "strided": np.arange(16)[::2],
    "reversed": np.arange(8)[::-1],
    "transposed": np.arange(8).reshape(2, 4).T,
    "broadcast": np.broadcast_to(np.int64(1), 8),
    "misaligned": np.zeros(65, np.uint8)[1:].view(np.int64),
    "byte-swapped": np.arange(8).astype(np.dtype(np.int64).newbyteorder()),
}


@pytest.mark.parametrize("x", MISREAD.values(), ids=MISREAD)
def test_a_view_that_a_pointer_would_misread_is_refused(x):
    out = np.zeros(8, np.int64)
    _shift(8, 3, np.array(x, np.int64, order="C"), 5, out)
    with pytest.raises(ValueError, match=r"argument 0 of the loop _shift .* contiguous copy"):
        _shift(8, 3, x, 0, out)
    np.testing.assert_array_equal(out, x.ravel() + 5)
