"""Random programs that are thick with views, writes and reductions, fused, against NumPy.

The kit's random programs try every call and dtype. These try the scheduler: few calls, in exact
integer arithmetic, on arrays whose shapes fit together.
"""

import math
import os
import random

import numpy as np
import pytest

import xsparse as xs

EXTENTS = [1, 2, 3, 5, 16, 17, 40, 70, 300]


def pytest_generate_tests(metafunc):
    first = int(os.environ.get("XSPARSE_FIRST_SEED", "0"))
    count = 200 if metafunc.config.getoption("exhaustive") else 6
    metafunc.parametrize("seed", range(first, first + count))


def some_slice(rng, extent):
    start = rng.randrange(extent) if rng.random() < 0.3 else rng.choice([0, min(1, extent - 1)])
    stop = rng.choice([extent, max(extent - 1, start + 1), rng.randint(start + 1, extent)])
    return rng.choice([":", ":", f"{start}:{stop}", f"{start}:{stop}", "::-1", "::2", f"{start}"])


def some_key(rng, shape):
    return ", ".join([*(some_slice(rng, extent) for extent in shape), "..."])


def some_line(rng, names):
    """Return a statement, which may not be valid."""
    a, b, c = (
        rng.choice(list(names)[-5:] if rng.random() < 0.7 else list(names)) for _ in range(3)
    )
    shape, new = names[a].shape, f"v{rng.randrange(9)}"
    axis = rng.randrange(len(shape)) if shape else None
    axes = tuple(each for each in range(len(shape)) if rng.random() < 0.5)
    key, other_key, keepdims = some_key(rng, shape), some_key(rng, shape), rng.random() < 0.7
    order = rng.sample(range(len(shape)), len(shape))
    merged = (*shape[: axis or 0], math.prod(shape[axis or 0 :]))
    choices = [
        (8, f"{new} = {a} {rng.choice('+-*^')} {b}"),
        (3, f"{new} = {a} * {rng.randint(-3, 3)} + {b} // 3"),
        (2, f"{new} = xp.where({a} > {b}, {c}, {a} % 7)"),
        (3, f"{new} = {a}[{key}]"),
        (2, f"{new} = {a}[{key}] + {b}[{other_key}]"),
        (2, f"{new} = xp.permute_dims({a}, {order})"),
        (2, f"{new} = xp.reshape({a} + 0, {merged}) + 0"),
        (1, f"{new} = xp.expand_dims({a}, axis={axis or 0}) - {b}"),
        (4, f"{new} = xp.sum({a}, axis={axes}, keepdims={keepdims}, dtype={a}.dtype)"),
        (2, f"{new} = {a} - xp.{rng.choice(['max', 'min'])}({a}, axis={axes}, keepdims=True)"),
        (1, f"{new} = xp.astype(xp.argmax({a}, axis={axis}, keepdims={keepdims}), {a}.dtype)"),
        (2, f"{new} = xp.roll({a}, {rng.randint(-3, 3)}, axis={axis})"),
        (1, f"{new} = xp.concat([{a}, {b} + 1], axis={axis})"),
        (1, f"{new} = xp.stack([{a}, {b}, {a} * 2], axis={axis or 0})"),
        (1, f"{new} = xp.take({a}, xp.asarray([0, -1, 0]), axis={axis})"),
        (1, f"{new} = xp.asarray({a}, copy=True)"),
        (1, f"{new} = xp.sort({a}, axis={axis})"),
        (1, f"{new} = {a} + int(xp.min({b})) % 5"),
        (3, f"{a} {rng.choice('+-^')}= {b}"),
        (4, f"{a}[{key}] = {rng.choice([b, '7', f'{b}[{key}] + 1', f'{a}[{other_key}]'])}"),
        (1, f"{a}[{a} > {b}] = 3"),
    ]
    return rng.choices([line for _, line in choices], [weight for weight, _ in choices])[0]


def inputs(shape):
    x, y = np.random.default_rng(0).integers(-9, 9, (2, *shape), dtype=np.int32)
    return {"x": x, "y": y, "row": np.asarray(y[0] + 1)}


def execute(lines, xp, names):
    for line in lines:
        exec(line, {"xp": xp}, names)
        if xp is np:
            names |= {name: np.asarray(x) for name, x in names.items()}


def generate(seed):
    rng = random.Random(seed)
    while not 1 < math.prod(shape := rng.choices(EXTENTS, k=rng.randint(1, 3))) < 30_000:
        pass
    names, lines = inputs(shape), []
    while len(lines) < 25:
        line, trial = some_line(rng, names), {name: x.copy() for name, x in names.items()}
        try:
            execute([line], np, trial)
        except (ValueError, IndexError, TypeError):
            continue
        if "axis=None)" not in line and all(
            0 < x.size < 200_000 and x.ndim < 5 for x in trial.values()
        ):
            execute([line], np, names)
            lines.append(line)
    return shape, lines, rng.sample(sorted(names), len(names) // 2 + 1)


@pytest.mark.every_mode
def test_against_numpy(device, seed):
    shape, lines, kept = generate(seed)

    def program(xp, given):
        execute(lines, xp, names := dict(given))
        return {name: names[name] for name in kept} | {f"given {n}": x for n, x in given.items()}

    wanted = program(np, inputs(shape))
    found = xs.fuse(program)(xs, {name: xs.asarray(x) for name, x in inputs(shape).items()})
    for name in wanted:
        script = "\n".join([f"{name} differs, for the shape {shape} and keeping {kept}", *lines])
        np.testing.assert_array_equal(xs.to_numpy(found[name]), wanted[name], script, strict=True)
