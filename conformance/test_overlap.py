"""A key or a value that shares memory with the target of an assignment behaves as in NumPy."""

import ast

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal

LINES = [
    "x[x[:2]] = 0",
    "x[x[:4]] = x[4:8]",
    "x[x] = x",
    "x[x[::-1]] = x",
    "x[x[3:4]] += 1",
    "x[x[0]] = x[1]",
    "x[1:][x[:3] % 5] = 7",
    "x[1:] = x[:-1]",
    "x[:-1] = x[1:]",
    "x[::-1] = x",
    "x[::2] = x[: x.shape[0] // 2]",
    "x[: x.shape[0] // 2] = x[::2]",
    "x[...] = x[5]",
    "x[1:] += x[:-1]",
    "x[x > 3] = x[2]",
    "x[x > 3] = x[4:]",
    "m[...] = m.T",
    "m[...] = m[1]",
    "m[...] = m[:, 1:2]",
    "m[:, 0] = m[0]",
    "m[1:, 1:] = m[:-1, :-1]",
    "m[::-1, ::-1] = m",
    "m[m[0] % 4] = m",
    "m[:, m[1] % 4] = m.T",
    "z[z[0], z[1]] = 3",
    "z[z[0]] = 1",
    "z[:, z[2]] = z",
    "z[z[:2, :2], z[2:4, 2:4]] = z[1:3, 1:3]",
    "m -= m.T",
    "b[b] = False",
    "b[b[::-1]] = b[0]",
    "b[1:][b[:-1]] = True",
    "b[b] = ~b[b]",
]


@pytest.mark.parametrize("side", [4, 300])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("line", LINES)
def test_overlapping_assignment(device, line, dtype, side):
    rng = np.random.default_rng(0)
    square = rng.permutation(side * side).astype(dtype).reshape(side, side)
    start = {"x": square.ravel(), "m": square, "z": square % side, "b": square.ravel() % 3 == 0}
    expected = {name: values.copy() for name, values in start.items()}
    actual = {name: xs.asarray(values, copy=True) for name, values in start.items()}
    # NumPy reads an overlapping mask as it writes, so its key and value come from the original.
    statement = ast.parse(line).body[0]
    target = statement.target if isinstance(statement, ast.AugAssign) else statement.targets[0]
    for part in (statement.value, getattr(target, "slice", ast.Pass())):
        for node in ast.walk(part):
            if isinstance(node, ast.Name):
                node.id = f"old_{node.id}"
    exec(ast.unparse(statement), {f"old_{name}": start[name] for name in start}, expected)
    exec(line, {}, actual)
    for name in start:
        assert_equal(actual[name], expected[name])


def test_an_index_that_is_its_own_target(device):
    x = xs.asarray([2, 3, 5, 7])
    x[x[:2]] = 0
    assert_equal(x, [2, 3, 0, 0])
