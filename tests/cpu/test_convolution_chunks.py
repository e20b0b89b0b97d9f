"""A layer whose chunks would be long is cut finer, and gives the same bits."""

import numpy as np
import pytest

import xsparse as xs
from xsparse.backends.cpu.ops import convolution, gradients


@pytest.mark.parametrize("groups", [1, 3])
def test_finer_chunks_give_the_same_bits(monkeypatch, groups):
    rng = np.random.default_rng(0)
    where = np.argwhere(rng.random((1, 20, 20)) < 0.6).T
    rows = rng.random((where.shape[1], 9), np.float32)
    x = xs.coo(where, rows, (1, 20, 20, 9), device="cpu")
    weight = rng.random((3, 3, 9 // groups, 3 * 70), np.float32)

    def passes():
        with x.device._backend.forcing("numba"):
            y, pullback = xs.nn.vjp(xs.nn.subm_conv2d, x, weight, groups=groups)
            return [xs.to_numpy(each).tobytes() for each in (y, *pullback(y))]

    expected = passes()
    for limit in (1, 2**14):
        for module in (convolution, gradients):
            monkeypatch.setattr(module, "MAX_CHUNK_PRODUCTS", limit)
        assert passes() == expected
