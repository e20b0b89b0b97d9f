"""Cases for `xsparse.ops.convolution`."""

import numpy as np

from xsparse.ops.convolution import convolve, gather_multiply_add

from ...checks import assert_equal
from ...inputs import EDGE_SIZES, small_values
from ..layers import CHANNELS, DTYPES, Layer
from ..operands import activated, put
from ..table import case, varying


@case(gather_multiply_add)
@varying("channels", over=[(4, 16, 1), (3, 37, 1), (6, 9, 3), (9, 9, 9)])
@varying("dtype", over=["float32", "float64"])
def channels_and_groups(device, rng, channels, dtype):
    for sites in EDGE_SIZES[:-10] if channels == (4, 16, 1) else [0, 1, 70, 1025]:
        layer = Layer(rng, sites, *channels, dtype)
        bias = small_values(rng, channels[1], dtype)
        operands = layer.put(layer.features), layer.put(layer.weights)
        found = gather_multiply_add(*operands, put(bias) if sites % 2 else None, layer.pairs, sites)
        assert_equal(found, layer.output() + bias * (sites % 2))


@case(convolve)
@varying("channels", over=CHANNELS)
@varying("kind", over=DTYPES)
def in_both_layouts_with_an_activation(device, rng, channels, kind):
    if kind == "float64" and not device.has_float64:
        return
    for sites, slope in ((0, 0.0), (1, 1.0), (130, 0.5), (1100, 0.0)):
        layer = Layer(rng, sites, *channels, kind)
        bias = small_values(rng, channels[1], layer.dtype) * bool(sites % 100)
        expected = activated(layer.output() + bias, slope)
        for outputs_first in (False, True):
            weights = layer.put(np.moveaxis(layer.weights, 2, 0 if outputs_first else 2))
            rest = put(bias) if sites % 100 else None, layer.pairs, sites, slope
            found = convolve(layer.put(layer.features), weights, outputs_first, *rest)
            assert_equal(found, expected)
