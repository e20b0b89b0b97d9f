"""Functions that rearrange elements."""

from ..operands import BLOCK, dense
from ..table import ALL, Sparse, call, cases


def keeping(names):
    return cases(names, ALL, sparse=Sparse.KEEPS)


@cases("broadcast_arrays", ALL)
def _broadcast_arrays(draw):
    yield call(draw.wide(*BLOCK), draw.wide(5, 1))
    yield call(draw.wide(3, 1), draw.mask(4), draw.wide())
    yield call(draw.wide(3, 2), draw.wide(3)).raising(ValueError)


@cases("broadcast_shapes", ALL)
def _broadcast_shapes(draw):
    yield call((3, 1, 5), (4, 1), ())
    yield call((0, 1), (1, 7))
    yield call()
    yield call((3, 2), (3,)).raising(ValueError)


@keeping("broadcast_to")
def _broadcast_to(draw):
    yield call(draw.wide(15, 71), (2, 15, 71))
    yield call(draw.wide(4, 1, 3), (4, 5, 3))
    yield call(draw.wide(4, 1), (2, 3, 4, 6))
    yield call(draw.wide(1, 3), (0, 3))
    yield call(draw.wide(1, 1, 3), (0, 2, 3))
    yield call(draw.wide(0, 1), (2, 0, 3))
    yield call(draw.wide(), (2,))
    yield call(draw.wide(4, 2), (4, 3)).raising(ValueError)


@keeping("concat")
def _concat(draw):
    yield call([draw.wide(*BLOCK), draw.wide(2, 5, 71)])
    yield call((draw.wide(4, 2), draw.wide(4, 0), draw.wide(4, 3)), axis=-1)
    yield call([draw.wide(2, 3, 4), draw.wide(2, 1, 4)], axis=1)
    yield call([draw.wide(4, 2), draw.wide(3)], axis=None)
    yield call([draw.wide(4, 2), draw.partner().wide(1, 2)])
    yield call([draw.wide(4, 2), draw.wide(4, 3)]).raising(ValueError)


@keeping("stack")
def _stack(draw):
    yield call([draw.wide(15, 71), draw.wide(15, 71)])
    for axis in (1, -1):
        yield call(tuple(draw.wide(2, 3, 4) for _ in range(3)), axis=axis)
    yield call([draw.wide(), draw.wide()])
    yield call([draw.wide(4, 2), draw.partner().wide(4, 2)])
    yield call([draw.wide(4, 2), draw.wide(4, 3)]).raising(ValueError)


@cases("unstack", ALL)
def _unstack(draw):
    yield call(draw.wide(*BLOCK))
    yield call(draw.wide(4, 3), axis=-1)
    yield call(draw.wide(3))


@keeping("expand_dims")
def _expand_dims(draw):
    yield call(draw.wide(*BLOCK), axis=0)
    for axis in (1, -1, (0, -1)):
        yield call(draw.wide(4, 6), axis=axis)
    yield call(draw.wide(), axis=0)
    yield call(draw.wide(4, 6), axis=3).raising(IndexError)


@keeping("squeeze")
def _squeeze(draw):
    yield call(draw.wide(15, 1, 71), axis=1)
    yield call(draw.wide(1, 6, 1), axis=(0, -1))
    yield call(draw.wide(1, 6), axis=0)
    yield call(draw.wide(1, 1), axis=(0, 1))
    yield call(draw.wide(4, 6), axis=0).raising(ValueError)


@keeping("flip")
def _flip(draw):
    yield call(draw.wide(*BLOCK))
    for axis in (0, -1, (0, 2)):
        yield call(draw.wide(3, 4, 5), axis=axis)
    yield call(draw.wide(0, 3), axis=0)


@cases("moveaxis", ALL)
def _moveaxis(draw):
    yield call(draw.wide(*BLOCK), 0, -1)
    yield call(draw.wide(2, 3, 4), (0, 1), (2, 0))


@keeping("permute_dims")
def _permute_dims(draw):
    yield call(draw.wide(*BLOCK), (2, 0, 1))
    for axes in ((0, 2, 1), (1, 0, 2), (0, 1, 2), (-1, 1, 0)):
        yield call(draw.wide(3, 4, 5), axes)
    yield call(draw.wide(4, 6), (1, 0))
    yield call(draw.wide(4, 6), (1, 1)).raising(ValueError)


@keeping("reshape")
def _reshape(draw):
    yield call(draw.wide(*BLOCK), (71, 15))
    for shape in ((-1,), (2, -1, 3), (4, 3, 2), (2, 2, 3, 2)):
        yield call(draw.wide(4, 6), shape)
    yield call(draw.wide(4, 6), (6, 4), copy=True)
    yield call(draw.wide(1, 1), ())
    yield call(draw.wide(0, 6), (3, 0))
    yield call(draw.wide(4, 6), (5, 5)).raising(ValueError)


@keeping("roll")
def _roll(draw):
    yield call(draw.wide(*BLOCK), 100)
    yield call(draw.wide(4, 6), -7, axis=1)
    yield call(draw.wide(3, 4, 5), (1, -2), axis=(0, 2))
    yield call(draw.wide(4, 6), 1, axis=(0, 1))
    yield call(draw.wide(0, 6), 2, axis=0)


@keeping("repeat repeat_interleave")
def _repeat(draw):
    yield call(draw.wide(*BLOCK), dense(draw.rng.integers(0, 3, 71)), axis=-1)
    yield call(draw.wide(4, 6), 2)
    yield call(draw.wide(4, 6), dense([2, 0, 1, 3], "int32"), axis=0)
    yield call(draw.wide(4, 6), dense([2]), axis=1)
    yield call(draw.wide(4, 6), 0, axis=0)
    yield call(draw.wide(2, 6), dense([-2, 5]), axis=0).raising(ValueError)


@cases("tile", ALL)
def _tile(draw):
    yield call(draw.wide(*BLOCK), (2, 1, 2))
    for repetitions in ((2,), (2, 1, 3), (0, 2), ()):
        yield call(draw.wide(2, 3), repetitions)
