"""Cases for `xsparse.ops.gradients`."""

import numpy as np

from xsparse.ops.gradients import input_gradient, weight_gradient

from ...checks import assert_equal
from ..layers import CHANNELS, DTYPES, Layer
from ..table import case, varying


@case(input_gradient, weight_gradient)
@varying("channels", over=CHANNELS)
@varying("kind", over=DTYPES)
def in_both_layouts(device, rng, channels, kind):
    if kind == "float64" and not device.has_float64:
        return
    for sites in (0, 1, 130, 1100):
        assert_gradients(Layer(rng, sites, *channels, kind))


def assert_gradients(layer):
    for_features, for_weights = layer.gradients()
    features, upstream = layer.put(layer.features), layer.put(layer.upstream)
    for outputs_first in (False, True):
        place = 0 if outputs_first else 2
        weights = layer.put(np.moveaxis(layer.weights, 2, place))
        rest = layer.pairs, features.shape[0], layer.groups
        assert_equal(input_gradient(upstream, weights, outputs_first, *rest), for_features)
        found = weight_gradient(features, upstream, outputs_first, layer.pairs, layer.groups)
        assert_equal(found, np.moveaxis(for_weights, 2, place))
