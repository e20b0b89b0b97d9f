"""Tries a case on sparse arrays: the dense rule, canonical form, and the result's format."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

import xsparse as xs

from ..attempts import Attempt
from ..inputs import DTYPES, sparse_from
from ..outside import with_odd_bytes
from .cases import CASES
from .operands import Dense, Intact
from .source import described
from .table import Sparse
from .trials import absent, lacks, sampled
from .verdict import verify

FORMATS = ["coo", "hybrid", "csr"]


class Storage(NamedTuple):
    """The format and fill value of the first operand, and of those after it."""

    first: str
    first_fill: float
    rest: str
    rest_fill: float

    def __str__(self):
        first, rest = (f"{format} filled with {fill}" for format, fill in (self[:2], self[2:]))
        return first if first == rest else f"{first}, then {rest}"


def _takes_sparse(case):
    calls = case.calls(next(dtype for dtype in DTYPES if case.requires(dtype)))
    return any(_free(call) for call in calls)


def trials(exhaustive):
    """Yield a case, a format, a dtype, and whether that is the case's main dtype."""
    for turn, case in enumerate(filter(_takes_sparse, CASES.values())):
        dtypes = [dtype for dtype in DTYPES if case.requires(dtype)]
        # float32 has NaN and every device has it. The other dtypes take turns.
        main = "float32" if "float32" in dtypes else dtypes[-2:][0]
        for step, format in enumerate(FORMATS):
            for dtype in dtypes:
                if exhaustive or dtype in (main, dtypes[(turn + 5 * step) % len(dtypes)]):
                    yield case, format, dtype, dtype == main


def attempts(case, format, dtype, device):
    """Yield each of the case's calls, with its operands stored in a few ways."""
    if lacks(device, dtype):
        yield absent(case, dtype, device)
        return
    rng = np.random.default_rng(0)
    for place, whole in enumerate(case.calls(dtype, device.has_float64)):
        storages = _storages(whole, format, dtype)
        for storage in sampled(storages, place, f"{case.name} {format} {dtype}", first=1):
            run = functools.partial(_try, case, whole, storage, device, rng)
            yield Attempt(case.name, f"{described(case, whole)}, {storage}", run, whole.size)


def _try(case, whole, storage, device, rng):
    rule = whole.sparse or case.sparse
    with xs.default_device(device):
        call, operands = _stored(rng, whole, storage)
    try:
        results, used_host = verify(case, call, operands, device)
    except TypeError as error:
        if rule is not Sparse.MAY_REFUSE or "to_dense" not in str(error):
            raise
        return "refused"
    _check_formats(rule, call, operands, results)
    return None if call.error else "host" if used_host else "yes"


def _free(call):
    """List the arrays of a call that may be made sparse."""
    return [array for array in call.arrays() if not isinstance(array, Dense) and array.ndim]


def _storages(call, format, dtype):
    free = _free(call)
    if not any(layout_of(array, format, 0) != array.ndim or format == "coo" for array in free):
        return []
    fills = [0, 2] + [math.nan] * (np.dtype(dtype).kind == "f")
    found = [Storage(format, fill, format, fill) for fill in fills]
    if len(free) > 1:
        other = FORMATS[FORMATS.index(format) - 1]
        found += [Storage(format, 0, "dense", 0), Storage("dense", 0, format, 0)]
        found += [Storage(format, 0, other, 0), Storage(format, 2, "dense", 0)]
        found += [Storage(format, 0, format, 1)]
    return found


def layout_of(array, format, fill):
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
            operands.append(xs.asarray(with_odd_bytes(array)))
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
        operands.append(sparse_from(with_odd_bytes(values), layout_of(array, format, fill), fill))
    return dataclasses.replace(call.holding(arrays), operands=tuple(operands)), operands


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
