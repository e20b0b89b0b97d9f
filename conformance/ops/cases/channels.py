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
from ..operands import SHAPES, activated, put, with_special_values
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
        centre, gain, shift, share = factors
        sums = [(left - centre).sum(axis=0), ((left - centre) * (right - gain)).sum(axis=0)]
        found = channel_sums(put(left), put(right), put(centre), put(gain))
        uncentred = channel_sums(put(left), put(right), None, None)
        sums += [left.sum(axis=0), (left * right).sum(axis=0)]
        for ours, theirs in zip((*found, *uncentred), sums, strict=True):
            assert_equal(ours, theirs)
        with np.errstate(invalid="ignore"):
            scaled = (special - centre) * gain + shift
        mixed = (left - centre) * gain + shift + right * share
        given = [put(each) for each in factors[:3]]
        assert_equal(scale_channels(put(left), None, None, put(shift), 1.0), left + shift)
        for slope in (0.0, 0.25, 1.0):
            for rows, gate in ((special, left), (left, special)):
                assert_equal(activate(put(rows), put(gate), slope), activated(rows, slope, gate))
            assert_equal(scale_channels(put(special), *given, slope), activated(scaled, slope))
            found = scale_channels(put(left), *given, slope, put(right), put(share))
            assert_equal(found, activated(mixed, slope))


@case(convert_halves)
def every_float16_and_every_tie_between_two(device, rng):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_converts(halves.reshape(256, 256), np.float32)
    finite = np.r_[np.float32(halves[:0x7C00]), np.float32(2**16)]
    ties = (finite[1:] + finite[:-1]) / 2
    near = [finite, ties, np.nextafter(ties, 0), np.nextafter(ties, 2**17)]
    singles = np.concat([*near, np.float32([1e-45, 1e-20, 1e30, np.inf, np.nan])])
    assert_converts(np.stack([singles, -singles]), np.float16)
    assert_converts(singles[:0], np.float16)


def assert_converts(values, dtype):
    with np.errstate(all="ignore"):
        expected = values.astype(dtype)
    assert_equal(convert_halves(put(values)), expected)


@case(widen_bfloats)
def every_bfloat16(device, rng):
    bits = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    singles = np.stack([np.zeros_like(bits), bits], axis=-1).view(np.float32)[..., 0]
    for rows in (0, 1, 256):
        assert_equal(widen_bfloats(put(bits[:rows])), singles[:rows])
