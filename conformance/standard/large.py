"""Calls that are large enough to cross tiles and to leave short cuts for small inputs behind.

An elementwise function's come from its first call. Sums here are of small whole numbers, which are
exact in any order, so one lost term shows. The long sums are not, and measure rounding.
"""

import dataclasses
import itertools
import math

import numpy as np

from ..inputs import STRIDES
from .cases import CASES
from .operands import dense
from .table import call
from .trials import sampled

# One short of a whole number of tiles, a whole number, and one over, for any power of two.
SIZES = (2**14 - 1, 2**16, 2**17 + 1, 2**20 + 1)
_LONG_SUM_ULPS = 84  # Of float32, which is one part in 10**5.
_LONG_SUMS = ["sum", "mean", "var", "std", "linalg.vector_norm"]
# A device builds each family of dense kernels once for each width. These stand for the families.
_OF_EVERY_WIDTH = ["add", "argsort", "astype", "concat", "cumulative_sum", "max", "sort", "sum"]
_OF_EVERY_WIDTH += ["prod", "cumulative_prod"]
_GENERATORS = {}


def _large(names, exact=False):
    def register(generate):
        _GENERATORS.update(dict.fromkeys(names.split(), (generate, exact)))
        return generate

    return register


def large_dtypes(case, most=2):
    """List a float and an integer dtype of those that the case requires, or what else it has."""
    if not (case.elementwise or (case.stands_for or case.name) in _GENERATORS):
        return []
    if case.name in _OF_EVERY_WIDTH:
        return ["float32", "int32", "int8", "int16", "int64", "float64"]
    usual = list(filter(case.requires, ["float32", "int32"]))
    return (usual or list(filter(case.requires, ["complex64", "bool"])))[:most]


def large_calls(case, dtype, sizes, has_float64):
    """Yield the case with the tolerance for a call, the call, and the strides of its operands."""
    draw, name = case.draw(dtype, has_float64), case.stands_for or case.name
    generate, exact = _GENERATORS.get(name) or (_enlarged(CASES[name]), False)
    judged = dataclasses.replace(case, ulps=0 if exact else case.ulps and _LONG_SUM_ULPS)
    judged = case if case.elementwise else judged
    turn = itertools.count(1)
    for size in sizes:
        for each in generate(draw, size):
            if case.mutates and name == "matmul" and each.args[1].shape != (15, 15):
                continue
            ways = sampled(STRIDES[1:], next(turn), f"{case.name} {dtype}", first=0)
            for strides in ["contiguous", *ways * (size < SIZES[-1] and bool(each.arrays()))]:
                yield judged, each, strides
    if name in _LONG_SUMS and dtype == "float32":
        for each in _long_sums(sizes[-1]):
            yield dataclasses.replace(case, ulps=_LONG_SUM_ULPS), each, "contiguous"


def _enlarged(case):
    def generate(draw, size):
        typical = next(iter(case.generate(draw)))
        picks = draw.rng.integers(0, typical.arrays()[0].size, size)
        yield typical.mapped(lambda array: np.asarray(array).ravel()[picks])

    return generate


def _oblong(size):
    """A shape of about `size` elements, whose sides are no multiples of a tile's."""
    rows = math.isqrt(size) // 2 + 1 | 1
    return rows, size // rows | 1


def _along_each_axis(make, size):
    yield call(make(size))
    for axis in (0, 1):
        yield call(make(*_oblong(size)), axis=axis)


@_large("sum cumulative_sum diff sort argsort count_nonzero", exact=True)
@_large("mean var std linalg.vector_norm")
def _of_small_numbers(draw, size):
    # None is zero, so that each one counts.
    yield from _along_each_axis(lambda *shape: draw.among([-3, -1, 1, 2], *shape), size)
    yield call(draw.among([0, 1, 2], 3, size // 3), axis=1)


@_large("prod cumulative_prod", exact=True)
def _of_signs(draw, size):
    yield from _along_each_axis(lambda *shape: draw.among([-1, 1], *shape), size)
    yield call(draw.among([-1], size))


@_large("max min argmax argmin")
def _extremes(draw, size):
    yield from _along_each_axis(draw.small, size)
    for low, high in [(-1, size // 2), (size // 2, -1)]:
        values = draw.small(size)
        values[[low, high]] = -9, 9
        yield call(values)


@_large("all any")
def _one_exception(draw, size):
    for usual in (0, 1):
        values = draw.among([usual], size)
        values[-1] = 1 - usual
        yield call(values)


@_large("nonzero unique_values unique_counts unique_inverse unique_all")
def _sets(draw, size):
    values = draw.among(range(-99, 99), size)
    values[-1] = 100
    yield call(values)


@_large("searchsorted")
def _searchsorted(draw, size):
    yield call(np.sort(draw.among(range(5000), size)), draw.among(range(-1, 5001), size))


@_large("isin")
def _isin(draw, size):
    yield call(draw.among(range(5000), size), draw.among(range(5000), 3000))


@_large("take index_select")
def _take(draw, size):
    yield call(draw.wide(size), dense(draw.rng.permutation(size)), axis=0)


@_large("take_along_axis")
def _take_along_axis(draw, size):
    shape = _oblong(size)
    yield call(draw.wide(*shape), dense(draw.rng.integers(0, shape[1], shape)), axis=1)


@_large("masked_select __getitem__")
def _masked(draw, size):
    mask = draw.mask(size)
    mask[-1] = True
    yield call(draw.wide(size), dense(mask))


@_large("__setitem__")
def _assigned(draw, size):
    yield call(draw.wide(size), np.s_[1:], dense(draw.wide(size - 1)))
    yield call(draw.wide(size), dense(draw.mask(size)), draw.scalar())


@_large("repeat repeat_interleave")
def _repeat(draw, size):
    yield call(draw.wide(size), dense(draw.rng.integers(0, 3, size)))


@_large("concat stack")
def _joined(draw, size):
    yield call([draw.wide(size), draw.wide(size)])
    yield call([draw.wide(*_oblong(size)), draw.wide(*_oblong(size))], axis=1)
    # Many small pieces, which a device may join in another way.
    yield call([draw.wide(3, min(size // 60, 1301)) for _ in range(24)], axis=1)


@_large("flip tril triu matrix_transpose zeros_like ones_like")
def _of_a_matrix(draw, size):
    yield call(draw.wide(*_oblong(size)))


def _of_a_matrix_with(name, *args, **options):
    _large(name)(lambda draw, size: [call(draw.small(*_oblong(size)), *args, **options)])


_of_a_matrix_with("asarray", copy=True)
_of_a_matrix_with("astype", np.dtype("int16"))
_of_a_matrix_with("permute_dims", (1, 0))
_of_a_matrix_with("reshape", (-1,))
_of_a_matrix_with("roll", (5, -70), axis=(0, 1))
_of_a_matrix_with("tile", (2, 1))


@_large("zeros ones arange")
def _made(draw, size):
    yield call(size, dtype=draw.dtype)


@_large("full")
def _full(draw, size):
    yield call(size, draw.scalar(), dtype=draw.dtype)


@_large("matmul linalg.matmul", exact=True)
def _matmul(draw, size):
    rows, columns = _oblong(min(size, 2**17))
    yield call(draw.small(rows, columns), draw.small(columns, 67))
    yield call(draw.small(size // 15, 15), draw.small(15, 15))
    yield call(draw.among([-1, 1], size), draw.among([-1, 1], size))


@_large("vecdot linalg.vecdot", exact=True)
def _vecdot(draw, size):
    yield call(draw.among([-1, 1], size), draw.among([-1, 1], size))


@_large("fft.fft fft.ifft fft.rfft")
def _transform(draw, size):
    yield call(draw.wide(size // 256, 256))


def _long_sums(size):
    """A running float32 sum of 2**17 of these is out by a part in a thousand."""
    for shape, options in [((size,), {}), ((size, 3), {"axis": 0})]:
        values = np.full(shape, 3.1, np.float32)
        values[::2] = 9.7
        yield call(values, **options).for_accuracy()
