"""The rule for sharing: no write to a sparse array shows in another array, nor the reverse."""

import copy
import itertools
import operator
import pickle
import warnings

import numpy as np
import pytest

import xsparse as xs

from . import differentiable
from .checks import assert_equal
from .inputs import DTYPES, sparse_from
from .standard.cases import CASES
from .standard.comparison import parts_of
from .standard.operands import Dense
from .standard.sparse import FORMATS, layout_of

MATRIX = np.float32([[1, 0, 2, 0], [0, 3, 0, 0], [4, 5, 0, 6], [0, 0, 0, 0]])
LAYOUTS = ["csr", 2, 1]


def contents(x):
    """Read `x` without asking for its values, as that alone could part it from another array."""
    return xs.to_numpy(x).copy()


def change(memory):
    """Write something else to each element of a dense array, unless it is read-only."""
    try:
        memory[...] = memory == 0
    except ValueError as error:
        if "read-only" not in str(error):
            raise


def through_values(x):
    x.values[...] = x.values == 0


def by_assignment(x):
    """Give each element that is stored another value, but not the fill value."""
    found = contents(x)
    x[np.nonzero(found)] = np.where(found == 1, 2, 1)[found != 0]


def by_scaling(x):
    x *= x.dtype.type(0)


def assert_independent(make, call, writes=(through_values,), name=""):
    """Write to each operand and each result in turn. No other may change, unless both are dense.

    That is tried with values that nobody has seen, and with values that were taken beforehand.
    """
    for write, is_taken, backwards in itertools.product(writes, (False, True), (False, True)):
        operands = make()
        taken = {id(x): x.values for x in operands if is_taken and x.format != "dense"}
        results = [x for x in parts_of(call(*operands)) if isinstance(x, xs.Array)]
        arrays = list(enumerate([*operands, *results]))
        for place, x in arrays[::-1] if backwards else arrays:
            others = [y for at, y in arrays if at != place and {x.format, y.format} != {"dense"}]
            before = [contents(y) for y in others]
            if x.format == "dense" or (id(x) in taken and write is through_values):
                change(taken.get(id(x), x))
            else:
                write(x)
            for y, expected in zip(others, before, strict=True):
                assert contents(y).tobytes() == expected.tobytes(), (
                    f"{name}: array {place} is shared"
                )


def stored_operands(call, format, is_full):
    """Make every array that may be sparse so: with all that it holds, or with half of it."""
    operands = []
    for array in call.arrays():
        whole = np.array(array)
        if isinstance(array, Dense) or not array.ndim:
            operands.append(xs.asarray(whole))
            continue
        whole.flat[:: 2 if not is_full else whole.size + 1] *= is_full
        operands.append(sparse_from(whole, layout_of(whole, format, 0)))
    return operands


@pytest.mark.extra
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.mutates])
def test_every_function_of_the_standard(name, device, request):
    case = CASES[name]
    dtype = next(each for each in ["float32", *DTYPES[::-1]] if case.requires(each))
    function = case.method or operator.attrgetter(name)(xs)
    calls = [each for each in case.calls(dtype, device.has_float64) if not each.error]
    calls = [each for each in calls if each.arrays() and each.options.get("copy") is not False]
    storages = list(itertools.product(FORMATS, (False, True)))
    is_exhaustive = request.config.getoption("exhaustive")
    for place, whole in enumerate(calls[: 3 if case.elementwise and not is_exhaustive else None]):

        def call(*operands, whole=whole):
            placed = whole.holding(operands)
            result = function(*placed.args, **placed.options)
            return () if name == "asarray" and result is operands[0] else result

        for storage in storages if is_exhaustive else [storages[place % len(storages)]]:
            try:
                call(*stored_operands(whole, *storage))
            except (TypeError, ValueError, IndexError, np.linalg.LinAlgError):
                continue  # It has no sparse form, or the zeros spoilt its operands.
            assert_independent(lambda: stored_operands(whole, *storage), call)  # noqa: B023


def unpickled(x):
    buffers = []
    return pickle.loads(pickle.dumps(x, 5, buffer_callback=buffers.append), buffers=buffers)


NAMES = {"xs": xs, "copy": copy, "unpickled": unpickled}
# Calls that have little or nothing to do, and so could hand back what they were given.
IDLE_CALLS = """
a[:]; a[...]; a[:3]; a[1:]; a[:1]; a[0]; a[2, 0]; a[None]; a[:, :]; a[:, :4]; a[:, 0]; a[True]
a[[0, 1, 2, 3]]; a[xs.ones(4, dtype=bool)]; a[a != 0]; a[a != 7]; a[:1, :1][0]; tuple(a)
a.reshape(4, 4); a.reshape(2, 8); a.reshape(1, 4, 4); a.ravel(); a.flatten(); a[None].squeeze()
xs.expand_dims(a); xs.moveaxis(a, 0, 0); a.T; a.T.T; a.mT.copy(); a.swapaxes(1, 1); a.T.astype("f4")
xs.flip(a, axis=()); xs.flip(a, axis=1); xs.flip(a[None], axis=0); xs.roll(a, 0, axis=0)
xs.roll(a, 4, axis=1); xs.broadcast_to(a, (4, 4)); xs.broadcast_to(a, (1, 4, 4)); xs.tile(a, (1, 1))
xs.broadcast_to(a[:, :1], (4, 4)); xs.broadcast_arrays(a, a); xs.concat([a]); xs.stack([a])
xs.concat([a, a[:0]]); xs.concat([a], axis=1); xs.unstack(a[None]); xs.repeat(a, 1, axis=0)
xs.take(a, xs.arange(4), axis=0); xs.masked_select(a, a != 0); xs.pad(a, 0); xs.triu(a, k=-4)
xs.tril(a, k=4); xs.linalg.diagonal(a[:1, :1]); a.diagonal(); a.copy(); copy.copy(a)
copy.deepcopy(a); unpickled(a); unpickled([a, a.copy(), a.with_values(a.values)]); a.astype("f4")
a.to_device(a.device); a.to_device("cpu"); xs.asarray(a, copy=True); xs.asarray([a]); xs.to_coo(a)
xs.to_coo(a, 1); xs.to_coo(a, 2); xs.to_csr(a); a.tocoo(); a.tocsr(); a.asformat(None); a.toarray()
+a; a.real; xs.real(a); a.conj(); a * 1; a / 1; a + 0; a**1; a.power(1); a.multiply(1); a.round(9)
a.multiply(xs.ones(4, dtype="f4")); a.clip(); xs.where(True, a, a); a.maximum(a); a.sum(axis=())
a[None].max(axis=0); a.sum(axis=(), sparse=True); xs.linalg.matrix_power(a, 1); xs.einsum("ij", a)
xs.einsum("ij->ji", a); xs.sparse_mask(a, a); xs.kron(a, xs.ones(1, dtype="f4")); xs.block([[a]])
xs.block_diag([a]); xs.scatter_reduce(a, xs.arange(4), 4); xs.unique_values(a); a.nonzero()
"""


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("line", IDLE_CALLS.strip().splitlines(), ids=lambda line: line[:20])
def test_calls_that_change_nothing(line, layout, device):
    writes = (through_values, by_assignment, by_scaling)[: 3 if device.kind == "cpu" else 1]
    for code, whole in itertools.product(line.split("; "), (MATRIX, MATRIX + 1)):
        assert_independent(
            lambda whole=whole: [sparse_from(whole, layout)],
            lambda a, code=code: eval(code, NAMES, {"a": a}),
            writes,
            code,
        )


@pytest.mark.extra
@pytest.mark.parametrize("name", differentiable.CASES)
def test_every_layer(name, device):
    def drawn():
        return differentiable.CASES[name](differentiable.Inputs())

    function, arguments, options = drawn()

    def call(*arrays):
        given = iter(arrays)
        return function(
            *(next(given) if isinstance(x, xs.Array) else x for x in arguments), **options
        )

    with warnings.catch_warnings(action="ignore", category=xs.SparseGrowthWarning):
        assert_independent(lambda: [x for x in drawn()[1] if isinstance(x, xs.Array)], call)


@pytest.mark.extra
@pytest.mark.parametrize("name", differentiable.CASES)
def test_every_gradient(name, device):
    function, arguments, options = differentiable.CASES[name](differentiable.Inputs())
    result, pullback = xs.nn.vjp(function, *arguments, **options)
    assert_independent(lambda: [result.copy()], pullback)


@pytest.mark.parametrize("columns", [[0, 1, 2], [2, 0, 0]])
@pytest.mark.parametrize(
    "construct",
    [
        lambda index, values: xs.coo(index[None], values, (3,), return_inverse=True),
        lambda index, values: xs.csr([0, 3], index, values, (1, 3)),
        lambda index, values: xs.diags(values),
        lambda index, values: xs.to_coo(values, 0),
        lambda index, values: xs.to_csr(values[None]),
        lambda index, values: xs.block_diag([values]),
        lambda index, values: xs.sparse_mask(values, xs.to_coo(values, 0)),
    ],
)
def test_constructors_keep_no_argument(construct, columns, device):
    assert_independent(lambda: [xs.asarray(columns), xs.ones(3, dtype="f4")], construct)


@pytest.mark.parametrize(
    "share",
    [
        xs.asarray,
        lambda a: a.with_values(a.values),
        lambda a: a.astype("f4", copy=False),
        lambda a: a.reshape(2, 8, copy=False),
        lambda a: a.reshape(4, 4, copy=False),
        lambda a: a.tocoo(copy=False),
        lambda a: a.tocsr(copy=False),
    ],
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sharing_that_was_asked_for(share, layout, device):
    a = sparse_from(MATRIX, layout)
    earlier = a.copy()
    shared = share(a)
    later = shared.copy()
    shared.data *= 2
    a *= 3
    for x, factor in [(a, 6), (shared, 6), (earlier, 1), (later, 1)]:
        assert_equal(x.reshape(4, 4), MATRIX * factor)


EDITS = """
a[0, 0] = 9; a[0, 1] = 9; a[0, 0] = 0; a[0, 1] = 0; a[[0, 1], [0, 1]] = 9; a[:0] = 9; a[3] = 0
a.setdiag([7, 8]); a.eliminate_zeros(); a.resize(4, 4); a *= a; a *= xs.ones(4, dtype="f4")
"""


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_parts_an_array_from_its_old_values_whatever_it_holds(layout, device):
    for edit in EDITS.strip().replace("\n", "; ").split("; "):
        a = sparse_from(MATRIX, layout)
        top, values = a[:3], a.values
        before = contents(values)
        exec(edit, NAMES, {"a": a})
        a.data *= 2
        assert_equal(values, before)
        assert_equal(top, MATRIX[:3])


def test_copies_cost_nothing_until_one_is_written_to(device):
    a = xs.eye(2**12, dtype=xs.float32, format="csr")

    def address(x):
        return x._storage._base

    others = [a.T._source, a.copy(), a.tocsr(), a.tocoo(), a[None], a[1:]]
    assert all(address(other) is address(a) for other in others)
    shared = address(a)
    a[0, 0] = 5
    assert address(a) is not shared
    last = others.pop(1)
    del others
    last[0, 0] = 5
    assert address(last) is shared
