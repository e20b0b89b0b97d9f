"""What `xs.fuse` joins: each program gives NumPy's answer, in few launches."""

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs

pytestmark = pytest.mark.every_mode
ROWS, COLUMNS = 250, 70


def chain(xp, x, y):
    z = xp.exp(-x * y) / (1 + xp.abs(x))
    return xp.where(z > 0.3, z, xp.astype(y > 1, x.dtype)), xp.astype(z * 100, xp.int8) * 7


def stencil(xp, x, y):
    return x[1:-1, 1:-1] + 0.1 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])


def softmax(xp, x, y):
    weights = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return weights / xp.sum(weights, axis=1, keepdims=True)


def layer_norm(xp, x, y):
    spread = xp.std(x, axis=1, keepdims=True)
    return (x - xp.mean(x, axis=1, keepdims=True)) / spread * y[0], spread


def groups(xp, x, y):
    return xp.sum(xp.reshape(x * y, (2 * ROWS, COLUMNS // 2)), axis=1) + 1


def transposed(xp, x, y):
    return xp.flip(x.T + 1, axis=0) * y.T


def bordered(xp, x, y):
    new = xp.asarray(x, copy=True)
    new[1:-1, 1:-1] = stencil(xp, x, y)
    new[0, :] = 0
    new[:, -1] = y[:, 0]
    return new


def periodic(xp, x, y):
    return xp.roll(x, 1, axis=0) + xp.roll(x, -2, axis=1) - 2 * x


def rotated_halves(xp, x, y):
    return x * y + xp.concat([-x[:, 35:], x[:, :35]], axis=1)


def stacked(xp, x, y):
    return xp.stack([x + y, x - y, x * y], axis=-1)


def in_place(xp, x, y):
    x += 2 * y
    x *= x
    y -= x
    return x, y


def masked(xp, x, y):
    x[x > 1] = 0
    return xp.tril(x) + xp.arange(COLUMNS, dtype=x.dtype)


def nearest(xp, x, y):
    return xp.argmin(xp.sum((x[:, None, :] - y[None, :40, :]) ** 2, axis=2), axis=1)


def normalised(xp, x, y):
    return x / xp.sqrt(xp.sum(x * x)) + xp.max(y)


PROGRAMS = {
    **dict.fromkeys([chain, stencil, softmax, layer_norm, groups, transposed], 1),
    **dict.fromkeys([bordered, periodic, rotated_halves, stacked, in_place], 1),
    masked: 2,
    nearest: 3,
    normalised: 2,
}


def operands(rows=ROWS, columns=COLUMNS):
    return list(np.random.default_rng(0).random((2, rows, columns), np.float32) + 0.5)


def check(found, wanted):
    pairs = zip(found, wanted, strict=True) if isinstance(wanted, tuple) else [(found, wanted)]
    for ours, theirs in pairs:
        np.testing.assert_allclose(xs.to_numpy(ours), theirs, rtol=1e-4, atol=1e-5, strict=True)


def launches(function, *arguments):
    with xs.profile() as calls:
        result = function(*arguments)
    return result, sum(call.launches for call in calls)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_a_program_gives_numpys_answer_in_few_launches(program, device):
    found, count = launches(xs.fuse(program), xs, *map(xs.asarray, operands()))
    check(found, program(np, *operands()))
    assert count <= PROGRAMS[program]


def test_gathered_rows_feed_a_reduction(device):
    (table, _), index = operands(), np.random.default_rng(1).integers(-ROWS, ROWS, 5000)
    program = xs.fuse(lambda table, index: xs.sum(table[index] ** 2, axis=1))
    arrays = xs.asarray(table), xs.asarray(index)
    with xs.profile() as calls:
        found = program(*arrays)
    check(found, np.sum(table[index] ** 2, axis=1))
    assert [call.joined for call in calls if call.joined] == [("gather", "square", "sum")]


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2), (1, 2), None], ids=str)
def test_a_reduction_on_any_axes_joins_what_feeds_and_follows_it(axis, device):
    def program(xp, x):
        return xp.log(xp.sum(xp.exp(x), axis=axis)) * 2, xp.min(x + 1, axis=axis)

    x = np.random.default_rng(2).random((300, 9, 21), np.float32)
    found, count = launches(xs.fuse(program), xs, xs.asarray(x))
    check(found, program(np, x))
    assert count <= 3


def test_a_broadcast_that_feeds_a_reduction_is_never_stored(device, monkeypatch):
    engine, sizes = device._backend.engine, []
    allocate = engine.allocate
    monkeypatch.setattr(
        engine, "allocate", lambda *kind: sizes.append(np.prod(kind[1])) or allocate(*kind)
    )

    @xs.fuse
    def program(x):
        gaps = xs.abs(x[:, None] - x)  # It is still referred to when the branch needs a value.
        weights = xs.exp(-gaps)
        totals = xs.sum(weights * gaps, axis=1) / xs.sum(weights, axis=1)
        return totals if xs.all(totals >= 0) else None

    x = np.linspace(0, 3, 1000, dtype=np.float32)
    gaps = np.abs(x[:, None] - x)
    check(program(xs.asarray(x)), (np.exp(-gaps) * gaps).sum(1) / np.exp(-gaps).sum(1))
    assert max(sizes) < 50_000


def test_sums_keep_their_bound_on_error(device):
    program = xs.fuse(lambda x: (xs.sum(x * 1), xs.sum(xs.reshape(x, (2, -1)) * 1, axis=1)))
    whole, halves = program(xs.full(2**22, 0.1, dtype=xs.float32))
    exact = 2**22 * float(np.float32(0.1))
    np.testing.assert_allclose([float(whole), 2 * float(halves[0])], exact, rtol=2e-6)


def test_a_new_size_or_number_compiles_nothing(device):
    @xs.fuse
    def program(x, y, step):
        return softmax(xs, x * step, y), xs.sum(stencil(xs, x, y) - 1 / step)

    program(*map(xs.asarray, operands(300, 300)), 0.5)
    compiled = device._backend.engine.compilations
    for rows, columns, step in (301, 300, 0.25), (700, 457, 3), (290, 1024, -1e-3):
        program(*map(xs.asarray, operands(rows, columns)), step)
    assert device._backend.engine.compilations == compiled


def test_a_profile_tells_what_each_kernel_joined_and_what_ended_it(device):
    @xs.fuse
    def program(x):
        return xs.sort(x * 2 + 1) - 1

    x = xs.ones(2**13)
    with xs.profile() as calls:
        program(x)
    assert [(call.op, call.joined, call.ended_by) for call in calls] == [
        ("fuse", ("multiply", "add"), "sort"),
        ("sort", (), None),
        ("fuse", ("subtract",), "return"),
    ]
    assert [(call.launches, call.waits) for call in calls[::2]] == [(1, 0), (1, 0)]


def poisson(edge):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(edge, edge))
    return scipy.sparse.kronsum(line, line, format="csr").astype(np.float32)


def test_a_step_of_conjugate_gradients_is_three_launches(device):
    def steps(a, x, r, p, size, count):
        for _ in range(count):
            product = a @ p
            length = size / (p @ product)
            x, r = x + length * p, r - length * product
            size, last = r @ r, size
            p = r + (size / last) * p
        return x, r, p

    a, b = poisson(80), np.random.default_rng(3).random(6400, np.float32)
    given = [xs.asarray(each) for each in (a, 0 * b, b, b, b @ b)]
    xs.fuse(steps)(*given, 1)  # The matrix's longest row is looked up once.
    found, count = launches(xs.fuse(steps), *given, 3)
    for ours, theirs in zip(found, steps(a, 0 * b, b, b, b @ b, 3), strict=True):
        np.testing.assert_allclose(xs.to_numpy(ours), theirs, atol=1e-4 * abs(theirs).max())
    assert count == 9


def test_a_product_with_a_very_long_row_is_left_to_the_balanced_kernel(device):
    a = scipy.sparse.vstack([poisson(100), np.ones((1, 10_000), np.float32)], format="csr")
    v = np.random.default_rng(4).random(10_000, np.float32)
    arrays, program = (xs.asarray(a), xs.asarray(v)), xs.fuse(lambda a, v: 2 * (a @ v) + 1)
    program(*arrays)
    with xs.profile() as calls:
        found = program(*arrays)
    check(found, 2 * (a @ v) + 1)
    assert [call.joined for call in calls if call.joined] == [("multiply", "add")]


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_functions_of_a_sparse_arrays_values_are_joined(format, device):
    a = poisson(80).asformat(format)
    given = xs.asarray(a)
    with xs.profile() as calls:
        found = xs.fuse(lambda a: xs.tanh(xs.abs(2 * a)) ** 2 / 3)(given)
    check(found, np.tanh(abs(2 * a.toarray())) ** 2 / 3)
    assert found.nnz == a.nnz
    assert sum(call.launches for call in calls) == 1


def test_a_chain_on_a_sparse_array_drops_the_entries_that_it_does_without(device):
    def program(a):
        return [
            (step := xs.maximum(a, 0)),
            step * 0,
            -xs.log(step),
            xs.sqrt(a) + 1,
            1 / (a * 0 + 0),
        ]

    a = xs.asarray(poisson(80))
    for found, wanted in zip(xs.fuse(program)(a), program(a), strict=True):
        np.testing.assert_array_equal(found.indices, wanted.indices)
        np.testing.assert_allclose(found.values, wanted.values, rtol=1e-6)
        np.testing.assert_array_equal(found.fill_value, wanted.fill_value)


@pytest.mark.parametrize("name", ["nansum", "nanmax", "nanmean", "nanstd", "nanargmin"])
def test_statistics_that_skip_nan_are_joined_unasked(name, device):
    x, _ = operands(512, 256)
    x[x > 1.4] = np.nan
    found, count = launches(lambda x: getattr(xs, name)(x, axis=1), xs.asarray(x))
    check(found, getattr(np, name)(x, axis=1))
    assert count <= (4 if name == "nanargmin" else 2)
