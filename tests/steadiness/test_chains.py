"""Seeded chains of random operations, hopping between formats and devices, against dense NumPy."""

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from conformance.inputs import layouts, small_values


def stored(rng, x):
    """The same array in a random layout, which may be dense."""
    choices = [None, *layouts(x.ndim)]
    layout = choices[rng.integers(len(choices))]
    if layout is None:
        return xs.to_dense(x)
    return xs.to_csr(x) if layout == "csr" else xs.to_coo(x, layout)


def random_step(rng, shape):
    """Return a function of a namespace, an array of `shape`, and a maker of other operands."""
    axis, ndim = int(rng.integers(len(shape))), len(shape)
    extent = shape[axis]
    index, counts = rng.integers(-extent, extent, 4), rng.integers(1, 3, extent)
    order, mask = tuple(rng.permutation(ndim).tolist()), rng.permutation(shape[0]) % 2 == 0
    narrow = tuple(1 if rng.random() < 0.3 else each for each in shape)
    steps = [
        lambda xp, x, new: x + new(narrow),
        lambda xp, x, new: new(shape) - x,
        lambda xp, x, new: x * new(narrow),
        lambda xp, x, new: xp.maximum(x, new(shape)) - 1,
        lambda xp, x, new: xp.where(x > 0, new(shape), x),
        lambda xp, x, new: xp.take(x, xp.asarray(index), axis=axis),
        lambda xp, x, new: xp.repeat(x, xp.asarray(counts), axis=axis),
        lambda xp, x, new: x[xp.asarray(mask)],
        lambda xp, x, new: x[::-1, ..., ::2] if ndim > 1 else x[None, ...],
        lambda xp, x, new: xp.permute_dims(x, order),
        lambda xp, x, new: xp.reshape(x, (shape[-1], -1)),
        lambda xp, x, new: xp.roll(x, 2, axis=axis),
        lambda xp, x, new: xp.concat([x, new(shape)], axis=axis),
        lambda xp, x, new: xp.stack([new(shape), x], axis=axis),
        lambda xp, x, new: x - xp.max(x, axis=axis, keepdims=True),
        lambda xp, x, new: xp.sum(x, axis=axis, keepdims=ndim == 1),
        lambda xp, x, new: x @ new((shape[-1], 3)),
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("seed", range(25))
def test_a_random_chain(xpu, seed):
    rng = np.random.default_rng(seed)
    dense = small_values(rng, (4, 5, 3), "float32", 0.4)
    x = xs.asarray(dense)

    def operand(shape, turn):
        return small_values(np.random.default_rng([seed, turn]), shape, "float32", 0.4)

    for turn in range(12):
        step = random_step(rng, dense.shape)
        with xs.default_device(("cpu", xpu)[rng.integers(2)]) as device:
            x = x.to_device(device)
            x = stored(rng, x) if x.format == "dense" or rng.random() < 0.3 else x
            x = step(xs, x, lambda shape, t=turn: stored(rng, xs.asarray(operand(shape, t))))
            dense = step(np, dense, lambda shape, t=turn: operand(shape, t))
            assert_equal(x, dense)
            # Small whole numbers keep every sum exact, in any order.
            x, dense = xs.clip(x, -9, 9), np.clip(dense, -9, 9)
