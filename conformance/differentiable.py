"""A small float64 call of everything that `vjp` takes."""

import numpy as np

import xsparse as xs
from xsparse import nn


class Inputs:
    """Seeded arguments on the default device. Values are distinct and away from zero."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def dense(self, *shape):
        signs = self.rng.choice([-1, 1], shape)
        return xs.asarray(self.rng.uniform(0.5, 2, shape) * signs)

    def sparse(self, *shape, dense_axes=0, density=0.4):
        grid = shape[: len(shape) - dense_axes]
        where = np.argwhere(self.rng.random(grid) < density).T
        return xs.coo(where, self.dense(where.shape[1], *shape[len(grid) :]), shape)

    def grid(self, channels=2, rank=3):
        return self.sparse(2, *(3, 4, 3)[-rank:], channels, dense_axes=1, density=0.25 * (4 - rank))

    def mask(self, *shape):
        return xs.asarray(self.rng.random(shape) < 0.5)

    def points(self, count):
        return self.rng.uniform(-0.2, 2, (count, 3))


def call(function, *arguments, **options):
    return function, arguments, options


def _layers(rank):
    def named(name):
        return getattr(nn, f"{name}{rank}d")

    def conv(name, size, outputs=3, inputs=2, before=lambda x: x, **options):
        return lambda r: call(
            named(name),
            before(r.grid(inputs, rank)),
            r.dense(*size[-rank:], inputs // options.get("groups", 1), outputs),
            r.dense(outputs),
            **options,
        )

    cases = {
        "conv": conv("conv", (2, 3, 2), stride=2, padding=1, activation="leaky_relu"),
        "subm_conv": conv("subm_conv", (3, 1, 3), activation="relu"),
        "conv_transpose": conv("conv_transpose", (2, 1, 3), 2, stride=2, padding=1),
        "inverse_conv": conv("inverse_conv", (2, 2, 2), before=lambda x: named("max_pool")(x, 2)),
        "max_pool": lambda r: call(named("max_pool"), r.grid(2, rank), 3, stride=2, padding=1),
        "avg_pool": lambda r: call(named("avg_pool"), r.grid(2, rank), 2, stride=1),
    }
    if rank == 3:
        cases["grouped"] = conv("subm_conv", (1, 3, 1), 6, 4, groups=2)
        cases["depthwise"] = conv("conv", (3, 1, 1), 3, 3, groups=3, stride=(2, 1, 1))
    return {f"{name}{rank}d": case for name, case in cases.items()}


def _voxelize(reduce):
    return lambda r: call(
        nn.voxelize, r.points(20), r.dense(20, 2), voxel_size=1, bounds=(0, 2), reduce=reduce
    )


def _arithmetic(function):
    cases = {
        "coo-csr": lambda r: call(function, r.sparse(3, 4), xs.to_csr(r.sparse(3, 4))),
        "sparse-row": lambda r: call(function, r.sparse(3, 4), r.dense(4)),
        "broadcast": lambda r: call(function, r.sparse(1, 4, density=0.7), r.dense(3, 4)),
        "scalar": lambda r: call(function, r.grid(), 2.5),
    }
    if function is xs.divide:  # Dividing by an absent entry gives nothing finite to compare.
        cases["coo-csr"] = lambda r: call(function, r.sparse(3, 4), xs.to_csr(r.dense(3, 4)))
    return {f"{function.__name__}-{name}": case for name, case in cases.items()}


def _products():
    def both(left, right):
        return lambda r: call(xs.matmul, left(r), right(r))

    def dense(*shape):
        return lambda r: r.dense(*shape)

    def coo(*shape, **options):
        return lambda r: r.sparse(*shape, density=0.6, **options)

    def csr(*shape):
        return lambda r: xs.to_csr(coo(*shape)(r))

    def masked(left, right, mask):
        return lambda r: call(xs.masked_matmul, r.dense(*left), r.dense(*right), mask(r) != 0)

    return {
        "matmul": both(dense(2, 1, 3, 4), dense(3, 4, 2)),
        "matmul-spmm": both(csr(3, 4), dense(4, 2)),
        "matmul-spmv": both(coo(3, 4), dense(4)),
        "matmul-vector": both(dense(3), csr(2, 3, 4)),
        "matmul-spgemm": both(csr(3, 4), coo(4, 5)),
        "matmul-broadcast": both(coo(1, 1, 3, 4), dense(2, 3, 4, 2)),
        "matmul-hybrid": both(coo(3, 4, dense_axes=1), coo(4)),
        "masked_matmul": masked((3, 2), (2, 4), csr(3, 4)),
        "masked_matmul-broadcast": masked((1, 3, 2), (2, 4), coo(2, 3, 4)),
    }


def _scatters(reduce):
    def of(values):
        return lambda r: call(xs.scatter_reduce, values(r), [1, -1, 0, 1, 0, 1], 3, reduce=reduce)

    return {
        f"scatter_reduce-{reduce}": of(lambda r: r.dense(6, 2)),
        f"scatter_reduce-{reduce}-sparse": of(lambda r: xs.to_csr(r.sparse(6, 5, density=0.7))),
    }


CASES = {
    **_products(),
    **_scatters("sum"),
    **_scatters("mean"),
    **_scatters("max"),
    **_scatters("min"),
    **_scatters("prod"),
    "softmax": lambda r: call(nn.softmax, xs.to_csr(r.sparse(3, 5, density=0.7))),
    "softmax-columns": lambda r: call(nn.softmax, r.sparse(5, 3, 2, dense_axes=1), axis=0),
    "softmax-channels": lambda r: call(nn.softmax, r.grid(3)),
    **_layers(3),
    **_layers(2),
    "conv_offsets": lambda r: call(
        nn.conv_offsets,
        *(r.grid(), r.dense(2, 2, 3), r.dense(3)),
        offsets=[[0, 1, 0], [-1, 0, 1]],
        onto=r.grid(1),
    ),
    "batch_norm": lambda r: call(
        nn.batch_norm, r.grid(), r.dense(2), r.dense(2), activation="relu"
    ),
    "batch_norm-running": lambda r: call(
        nn.batch_norm, r.grid(), r.dense(2), r.dense(2), mean=[0.5, -1], variance=[2, 0.5]
    ),
    "relu": lambda r: call(nn.relu, r.grid()),
    "leaky_relu": lambda r: call(nn.leaky_relu, r.grid(), 0.2),
    "global_max_pool": lambda r: call(nn.global_max_pool, r.grid()),
    "global_avg_pool": lambda r: call(nn.global_avg_pool, r.grid()),
    "residual_add": lambda r: call(nn.residual_add, r.grid(), r.grid()),
    "concat_channels": lambda r: call(nn.concat_channels, r.grid(1), r.grid(2)),
    "birds_eye_view": lambda r: call(nn.birds_eye_view, r.grid()),
    "devoxelize": lambda r: call(nn.devoxelize, r.grid(), [3, -1, 0, 3]),
    **{f"voxelize-{how}": _voxelize(how) for how in ("mean", "sum", "max", "min", "first")},
    "masked_select": lambda r: call(xs.masked_select, r.dense(3, 4), r.mask(3, 4)),
    "masked_select-broadcast": lambda r: call(xs.masked_select, r.dense(4), r.mask(3, 4)),
    "masked_select-sparse": lambda r: call(xs.masked_select, r.sparse(3, 4), r.mask(3, 4)),
    "index_select": lambda r: call(xs.index_select, r.dense(2, 3, 2), [2, -1, 0], axis=-2),
    "index_select-sparse": lambda r: call(xs.index_select, xs.to_csr(r.sparse(3, 4)), [2, 2, 0]),
    "take": lambda r: call(xs.take, r.dense(4), [1, 1]),
    "repeat_interleave": lambda r: call(xs.repeat_interleave, r.dense(2, 3), [2, 0, 3], 1),
    "repeat_interleave-sparse": lambda r: call(xs.repeat_interleave, r.grid(), [2, 1], 0),
    "repeat": lambda r: call(xs.repeat, r.dense(2, 3), 2),
    "sparse_mask": lambda r: call(xs.sparse_mask, r.dense(3, 4), r.sparse(3, 4) != 0),
    "sparse_mask-sparse": lambda r: call(xs.sparse_mask, r.sparse(3, 4), r.sparse(3, 4) != 0),
    "to_dense": lambda r: call(xs.to_dense, r.grid()),
    **_arithmetic(xs.add),
    **_arithmetic(xs.subtract),
    **_arithmetic(xs.multiply),
    **_arithmetic(xs.divide),
}


def is_variable(argument):
    """Tell whether a case's argument is one that has a gradient."""
    return isinstance(argument, xs.Array) and argument.dtype.kind == "f"


def stored(x):
    """Return the values that `x` stores, on the host."""
    return xs.to_numpy(x if x.format == "dense" else x.values)


def holding(x, values):
    """Return an array like `x` that stores `values`."""
    return xs.asarray(values) if x.format == "dense" else x.with_values(xs.asarray(values))
