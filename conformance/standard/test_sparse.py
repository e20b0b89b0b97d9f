"""Every case on sparse arrays: the dense rule, canonical form, and the format of the result."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from conformance.inputs import DTYPES, sparse_from

from .cases import CASES
from .operands import Dense, Intact
from .table import Call, Sparse
from .trials import described, lacks, sampled
from .verdict import verify

REDUCTIONS = "all any argmax argmin count_nonzero max mean min prod std sum var"
FORMATS = ["coo", "hybrid", "csr"]


class Storage(NamedTuple):
    """The format and fill value of the first operand, and of those after it."""

    first: str
    first_fill: float
    rest: str
    rest_fill: float


def _takes_sparse(case):
    calls = case.calls(next(dtype for dtype in DTYPES if case.requires(dtype)))
    return any(_free(call) for call in calls)


def pytest_generate_tests(metafunc):
    if metafunc.function is not test_sparse:
        return
    exhaustive = metafunc.config.getoption("exhaustive")
    chosen = []
    for turn, case in enumerate(filter(_takes_sparse, CASES.values())):
        dtypes = [dtype for dtype in DTYPES if case.requires(dtype)]
        # float32 has NaN and every device has it. The other dtypes take turns.
        main = "float32" if "float32" in dtypes else dtypes[-2:][0]
        for step, format in enumerate(FORMATS):
            for dtype in dtypes:
                if exhaustive or dtype in (main, dtypes[(turn + 5 * step) % len(dtypes)]):
                    marks = () if dtype == main else pytest.mark.extra
                    chosen.append(pytest.param(case.name, format, dtype, marks=marks))
    metafunc.parametrize(("name", "format", "dtype"), chosen)


def test_sparse(name, format, dtype, device, support, request):
    case, cell = CASES[name], support(name, device, dtype, format)
    if lacks(device, dtype):
        cell.note("absent")
        return
    rng = np.random.default_rng(0)
    for place, whole in enumerate(case.calls(dtype, device.has_float64)):
        rule = whole.sparse or case.sparse
        for storage in sampled(_storages(whole, format, dtype), place, request, first=1):
            with described(case, whole, storage):
                call, operands = _stored(rng, whole, storage)
                try:
                    results, used_host = verify(case, call, operands, device)
                except TypeError as error:
                    if rule is not Sparse.MAY_REFUSE or "to_dense" not in str(error):
                        raise
                    cell.note("refused")
                    continue
                _check_formats(rule, call, operands, results)
                if not call.error:
                    cell.note("host" if used_host else "yes")


def _free(call):
    """List the arrays of a call that may be made sparse."""
    return [array for array in call.arrays() if not isinstance(array, Dense) and array.ndim]


def _storages(call, format, dtype):
    free = _free(call)
    if not any(_layout(array, format, 0) != array.ndim or format == "coo" for array in free):
        return []
    fills = [0, 2] + [math.nan] * (np.dtype(dtype).kind == "f")
    found = [Storage(format, fill, format, fill) for fill in fills]
    if len(free) > 1:
        other = FORMATS[FORMATS.index(format) - 1]
        found += [Storage(format, 0, "dense", 0), Storage("dense", 0, format, 0)]
        found += [Storage(format, 0, other, 0), Storage(format, 2, "dense", 0)]
        found += [Storage(format, 0, format, 1)]
    return found


def _layout(array, format, fill):
    """The layout for `sparse_from`, which is plain COO where the rank rules `format` out."""
    if format == "csr" and array.ndim in (2, 3):
        return "csr"
    if format == "hybrid" and array.ndim > 1:
        return 1 if fill else array.ndim - 1
    return array.ndim


def _stored(rng, call, storage):
    """Overwrite much of each operand with its fill value. Return that call and its operands."""
    free, arrays, operands = _free(call), [], []
    for array in call.arrays():
        format, fill = storage[:2] if array is free[0] else storage[2:]
        if format == "dense" or not any(array is each for each in free):
            arrays.append(array)
            operands.append(xs.asarray(np.array(array)))
            continue
        fill = array.dtype.type(0 if fill != fill and array.dtype.kind != "f" else fill)
        kept = np.ones(array.shape, bool)
        if not isinstance(array, Intact):
            for axes in range(1, array.ndim + 1):  # So that whole rows and blocks are absent too.
                kept &= rng.random(array.shape[:axes] + (1,) * (array.ndim - axes)) < 0.75
        # A sparse array does not keep the sign of zero, and adding zero drops it.
        with np.errstate(invalid="ignore"):  # With AVX-512, a float16 sort gives signalling NaNs.
            values = np.where(kept, array, fill) + array.dtype.type(0)
        arrays.append(values)
        operands.append(sparse_from(values.copy(), _layout(array, format, fill), fill))
    return call.holding(arrays), operands


def _check_formats(rule, call, operands, results):
    free = [
        operand
        for operand, array in zip(operands, call.arrays(), strict=True)
        if operand.format != "dense" or (not isinstance(array, Dense) and array.ndim)
    ]
    all_sparse = all(operand.format != "dense" for operand in free)
    for result in results:
        if rule is Sparse.PRODUCT and not all_sparse:
            assert result.format == "dense", "a product with a dense operand should be dense"
        elif all_sparse and result.ndim and _stays_sparse(rule, free):
            assert result.format != "dense", "the result should be sparse"


def _stays_sparse(rule, operands):
    if rule is Sparse.PRODUCT:
        return all(operand.fill_value == 0 for operand in operands)
    return rule is Sparse.KEEPS


@pytest.mark.parametrize("format", ["coo", "csr"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex64"])
def test_creation_in_a_format(format, dtype, device):
    made = [(xs.zeros((4, 6), dtype=dtype, format=format), np.zeros((4, 6), dtype))]
    for k in (0, 2, -1, 9):
        made.append((xs.eye(4, 6, k=k, dtype=dtype, format=format), np.eye(4, 6, k, dtype)))
    for result, expected in made:
        assert (result.format, result.nnz) == (format, np.count_nonzero(expected))
        assert_equal(result, expected)


@pytest.mark.parametrize("format", ["coo", "hybrid"])
@pytest.mark.parametrize("name", [*REDUCTIONS.split(), "linalg.vector_norm"])
def test_a_long_reduction_stays_sparse(name, format, device):
    """A result that is no larger than the stored entries may be dense. This one is far larger."""
    whole = np.zeros((2, 70_000, 2), np.float32)
    whole[[0, 1, 1], [5, 5, 69_999], [0, 0, 1]] = 2, -3, 4
    x = sparse_from(whole, _layout(whole, format, 0))
    (result,), _ = verify(CASES[name], Call((whole,), {"axis": 0}), [x], device)
    assert result.format != "dense"
