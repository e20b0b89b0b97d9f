"""On our own backends, a convolution's bias and activation cost no further kernel."""

import numpy as np

import xsparse as xs


def test_a_fused_layer_runs_as_many_kernels_as_a_plain_one(device):
    x = xs.coo([[0], [1], [2], [3]], np.float32([[1, 2]]), (1, 4, 4, 4, 2))
    weight, bias = xs.ones((3, 3, 3, 2, 2), dtype=xs.float32), xs.ones(2, dtype=xs.float32)
    for mode in {"cpu": ["numba"], "xpu": ["chunks", "groups"]}[device.kind]:
        with device._backend.forcing(mode), xs.profile() as calls:
            xs.nn.subm_conv3d(x, weight)  # This one builds the rulebook, and slices it.
            xs.nn.subm_conv3d(x, weight)
            xs.nn.subm_conv3d(x, weight, bias, activation="relu")
        _, plain, fused = calls
        assert len(fused.steps) == len(plain.steps) > 0
