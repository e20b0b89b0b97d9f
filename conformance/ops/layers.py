"""A random convolution over five taps, with its output and gradients from dense products."""

import itertools

import numpy as np

from array_api.backend import Pairs

from ..inputs import small_values
from .operands import halves, put, random_pairs

# Inputs, outputs and groups.
CHANNELS = [(1, 1, 1), (5, 21, 1), (16, 32, 1), (70, 50, 1), (36, 34, 2), (19, 19, 19), (3, 6, 3)]
DTYPES = ["float32", "float64", "float16", "bfloat16"]


class Layer:
    """Operands on the host, in the dtype of the sums. `put` places one in the layer's `kind`."""

    def __init__(self, rng, sites, inputs, outputs, groups, kind):
        self.kind, self.groups = kind, groups
        self.dtype = "float64" if kind == "float64" else "float32"
        self.features, self.upstream, self.weights = (
            small_values(rng, shape, self.dtype)
            for shape in ((sites + 9, inputs), (sites, outputs), (5, inputs // groups, outputs))
        )
        sources, targets, starts = random_pairs(rng, sites + 9, sites)
        self.pairs = Pairs(put(sources), put(targets), starts)
        self._taps = [(sources[a:b], targets[a:b]) for a, b in itertools.pairwise(starts)]
        owners = (np.arange(count) * groups // count for count in (inputs, outputs))
        self._joined = np.equal.outer(*owners)
        self._matrices = np.tile(self.weights, (1, groups, 1)) * self._joined

    def put(self, values):
        values = np.ascontiguousarray(values)
        return put(values if self.kind == self.dtype else halves(values, self.kind))

    def output(self):
        total = np.zeros_like(self.upstream)
        for (sources, targets), matrix in zip(self._taps, self._matrices, strict=True):
            total[targets] += self.features[sources] @ matrix
        return total

    def gradients(self):
        for_features, for_weights = np.zeros_like(self.features), np.zeros_like(self.weights)
        for tap, (sources, targets) in enumerate(self._taps):
            for_features[sources] += self.upstream[targets] @ self._matrices[tap].T
            whole = self.features[sources].T @ self.upstream[targets] * self._joined
            for_weights[tap] = whole.reshape(self.groups, *self.weights.shape[1:]).sum(axis=0)
        return for_features, for_weights
