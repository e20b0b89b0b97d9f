"""Cases for `xsparse.ops.channels`."""

import numpy as np

from xsparse.ops.channels import (
    activate,
    channel_sums,
    convert_halves,
    scale_channels,
    widen_bfloats,
)

from ...checks import assert_equal
from ...inputs import small_values
from ..operands import SHAPES, check, put, with_special_values
from ..table import case, varying


@case(channel_sums, activate, scale_channels)
@varying("dtype", over=["float32", "float64"])
def activation_and_normalisation(device, rng, dtype):
    for shape in [*SHAPES, (17_000, 2)]:
        left, right = small_values(rng, (2, *shape), dtype)
        special, factors = (
            with_special_values(rng, shape, dtype),
            small_values(rng, (4, shape[1]), dtype),
        )
        check(channel_sums, device, left, right, factors[:2])
        for slope in (0.0, 0.25, 1.0):
            check(activate, device, special, left, slope)
            check(activate, device, left, special, slope)
            check(scale_channels, device, special, None, factors[:3], slope)
            check(scale_channels, device, left, right, factors, slope)


@case(convert_halves)
def every_float16_and_every_tie_between_two(device, rng):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    check(convert_halves, device, halves.reshape(256, 256))
    finite = np.r_[np.float32(halves[:0x7C00]), np.float32(2**16)]
    ties = (finite[1:] + finite[:-1]) / 2
    near = [finite, ties, np.nextafter(ties, 0), np.nextafter(ties, 2**17)]
    singles = np.concat([*near, np.float32([1e-45, 1e-20, 1e30, np.inf, np.nan])])
    check(convert_halves, device, np.stack([singles, -singles]))
    check(convert_halves, device, singles[:0])


@case(widen_bfloats)
def every_bfloat16(device, rng):
    bits = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    singles = np.stack([np.zeros_like(bits), bits], axis=-1).view(np.float32)[..., 0]
    for rows in (0, 1, 256):
        assert_equal(widen_bfloats(put(bits[:rows])), singles[:rows])
