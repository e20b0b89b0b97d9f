"""Faults to plant, each in one function. A fault takes the sound function, and NumPy's arrays."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import as_strided


def _whole(x):
    """The allocation that `x` is a view of, flat."""
    while isinstance(x.base, np.ndarray):
        x = x.base
    return x.reshape(-1)


def _changed(result, condition, place=-1):
    """Get one element of the result wrong."""
    result = np.array(result)
    if condition and result.size:
        result.flat[place] = not result.flat[place]
    return result


def ignores_strides(f, x, *rest, **options):
    return f(np.ravel(x, "K").reshape(x.shape), *rest, **options)


def ignores_a_step(f, x, *rest):
    if x.ndim and x.size and x.strides[-1] == 2 * x.itemsize:
        x = as_strided(x, x.shape, (*x.strides[:-1], x.itemsize))
    return f(x, *rest)


def ignores_the_offset(f, x):
    return f(_whole(x)[: x.size].reshape(x.shape) if x.flags.c_contiguous else x)


def ignores_a_reversal(f, x, **options):
    return f(x[::-1] if x.ndim and x.strides[0] < 0 else x, **options)


def ignores_second_strides(f, x1, x2):
    return f(x1, np.ravel(x2, "K").reshape(x2.shape) if isinstance(x2, np.ndarray) else x2)


def overwrites_its_input(f, x, **options):
    x[...] = result = f(x, **options)
    return result


def changes_its_second_input(f, x1, x2, **options):
    result = f(x1, x2, **options)
    if np.ndim(x2) and x2.size and x2.flags.writeable:
        x2[(-1,) * x2.ndim] = 0
    return result


def changes_a_large_input(f, x, **options):
    result = f(x, **options)
    if x.size > 50_000:
        x[...] = np.sort(x)
    return result


def narrows_its_result(f, *args, **options):
    result = f(*args, **options)
    return result.astype(np.int32) if result.dtype == np.int64 else result


def widens_int16(f, x):
    return f(x).astype(np.int32) if x.dtype == np.int16 else f(x)


def gives_bytes_for_booleans(f, *args):
    return f(*args).astype(np.uint8)


def treats_unsigned_as_signed(f, x1, x2):
    if np.result_type(x1, x2) != np.uint32:
        return f(x1, x2)
    return f(*(np.asarray(x, np.uint32).view(np.int32) for x in (x1, x2))).astype(np.uint32)


def goes_through_floats(f, x1, x2):
    result = f(x1, x2)
    return (result // 2 * 2.0).astype(np.int64) + result % 2 if result.dtype == np.int64 else result


def misses_the_last_partial_tile(f, *args):
    return _changed(result := f(*args), result.size > 2048 and result.size % 2048)


def misses_the_last_full_tile(f, *args):
    return _changed(result := f(*args), result.size % 4096 == 0)


def is_wrong_at_a_tiles_start(f, *args):
    return _changed(result := f(*args), result.size > 2**15, place=2**15)


def is_wrong_beyond_16_bits(f, *args, **options):
    return _changed(result := f(*args, **options), result.size > 2**16, place=2**16)


def drops_the_last_term(f, x, **options):
    return f(x[:-1] if x.ndim == 1 and x.size > 1024 and x.size % 1024 else x, **options)


def loses_the_carry(f, x, **options):
    if x.ndim == 1 and x.size > 8192:
        return np.concat([f(x[:8192], **options), f(x[8192:], **options)])
    return f(x, **options)


def is_unstable_when_large(f, x, **options):
    return f(x, **options) if x.size < 4000 else x.shape[-1] - 1 - f(x[..., ::-1], **options)


def loses_nan(f, *args, **options):
    return f(*(np.where(x != x, np.ones_like(x), x) if np.ndim(x) else x for x in args), **options)


def loses_infinity(f, *args):
    return np.nan_to_num(f(*args), nan=np.nan)


def loses_the_sign_of_zero(f, *args):
    return f(*args) + np.zeros((), args[0].dtype)


def rounds_halves_up(f, x):
    return np.floor(x + 0.5) if x.dtype.kind == "f" else f(x)


def truncates(f, x1, x2):
    return np.fmod(x1, x2)


def forgets_the_conjugate(f, x1, x2, **options):
    return f(np.conj(x1), x2, **options)


def takes_the_last_tie(f, x, **options):
    return x.size - 1 - f(x[::-1], **options) if x.ndim == 1 else f(x, **options)


def fails_when_empty(f, x):
    x.max()
    return f(x)


def ignores_an_option(f, *args, **options):
    return f(*args, **{key: options[key] for key in options.keys() - {"correction", "k"}})


def multiplies_by_the_reciprocal(f, x1, x2):
    return f(x1, x2) if np.ndim(x2) == 0 else x1 * f(np.ones((), np.result_type(x1, x2)), x2)


def runs_a_plain_sum(f, x, **options):
    if x.ndim == 1 and x.size and x.dtype == np.float32:
        return np.cumsum(x)[-1]
    return f(x, **options)


def is_a_little_off(f, x):
    return np.where(np.isfinite(result := f(x)), result * (1 + 2**-15), result)


def differs_at_the_second_call(f, x1, x2, seen=[]):  # noqa: B006
    """Take a short cut when the operands are those of the call before."""
    given = [np.asarray(x).tobytes() for x in (x1, x2)]
    is_repeat, seen[:] = given == seen, [] if given == seen else given
    return _changed(f(x1, x2), is_repeat)


def rounds_otherwise_the_second_time(f, x, turns=itertools.cycle([False, True])):  # noqa: B008
    result = f(x)
    is_ordinary = np.isfinite(result) & (result != 0)
    moved = np.where(is_ordinary, result * (1 + np.finfo(result.dtype).eps), result)
    return moved if next(turns) else result


def grows_an_extent_of_zero(f, x1, x2):
    """Take the larger of two extents, where the right operand's is zero."""
    if np.ndim(x1) == np.ndim(x2) == 3 and (len(x1), len(x2)) == (1, 0):
        x2 = np.zeros((1, *x2.shape[1:]), x2.dtype)
    return f(x1, x2)


def grows_a_left_extent_of_zero(f, x1, x2):
    return grows_an_extent_of_zero(lambda x2, x1: f(x1, x2), x2, x1)


def adds_the_bytes_of_booleans(f, x, **options):
    return f(x.view(np.uint8) if x.dtype == bool else x, **options)


def flips_one_bit(f, x):
    return (x.view(np.uint8) ^ 1).view(bool) if x.dtype == bool else f(x)


def reads_one_bit_of_a_condition(f, condition, *choices):
    return f(condition.view(np.uint8) & 1 == 1, *choices)


def rounds_the_address_down(f, x):
    if x.ndim and x.flags.c_contiguous and not x.flags.aligned:
        x = np.roll(x.view(np.uint8), 1).view(x.dtype)
    return f(x)


def counts_strides_in_items(f, x):
    return f(as_strided(x, strides=[step - step % x.itemsize for step in x.strides]))


def borrows_its_input_for_a_while(f, x):
    x[...] = x.copy()
    return f(x)


def takes_a_repeated_row_once(f, x, **options):
    is_repeated = x.ndim and len(x) > 1 and not x.strides[0]
    return f(np.concat([x[:1], np.zeros_like(x[1:])]) if is_repeated else x, **options)


def multiplies_in_two_lanes(f, x, axis, **options):
    if len(axis) != 1 or x.dtype.kind != "f":
        return f(x, axis=axis, **options)
    lanes = (x.take(range(lane, x.shape[axis[0]], 2), axis[0]) for lane in (0, 1))
    return np.multiply(*(f(lane, axis=axis, **options) for lane in lanes))


def multiplies_blocks_apart(f, x, axis, **options):
    if x.shape[axis] < 99 or options["include_initial"] or x.dtype.kind != "f":
        return f(x, axis=axis, **options)
    first, rest = (f(part, axis=axis, **options) for part in np.split(x, [64], axis))
    return np.concat([first, first.take([-1], axis) * rest], axis)


# In the standard's functions, by name.
DENSE = [
    ("exp", ignores_strides),
    ("sum", ignores_strides),
    ("floor", ignores_a_step),
    ("bitwise_xor", ignores_a_step),
    ("sin", ignores_the_offset),
    ("cumulative_prod", ignores_a_reversal),
    ("subtract", ignores_second_strides),
    ("negative", overwrites_its_input),
    ("sort", overwrites_its_input),
    ("add", changes_its_second_input),
    ("linalg.solve", changes_its_second_input),
    ("min", changes_a_large_input),
    ("argmin", narrows_its_result),
    ("square", widens_int16),
    ("less", gives_bytes_for_booleans),
    ("maximum", treats_unsigned_as_signed),
    ("bitwise_or", goes_through_floats),
    ("multiply", misses_the_last_partial_tile),
    ("equal", misses_the_last_full_tile),
    ("where", is_wrong_at_a_tiles_start),
    ("tril", is_wrong_beyond_16_bits),
    ("matmul", is_wrong_at_a_tiles_start),
    ("sum", drops_the_last_term),
    ("max", drops_the_last_term),
    ("any", drops_the_last_term),
    ("cumulative_sum", loses_the_carry),
    ("argsort", is_unstable_when_large),
    ("max", loses_nan),
    ("minimum", loses_nan),
    ("mean", loses_nan),
    ("log", loses_infinity),
    ("ceil", loses_the_sign_of_zero),
    ("round", rounds_halves_up),
    ("remainder", truncates),
    ("vecdot", forgets_the_conjugate),
    ("argmax", takes_the_last_tie),
    ("tanh", fails_when_empty),
    ("var", ignores_an_option),
    ("logical_and", differs_at_the_second_call),
    ("copysign", grows_an_extent_of_zero),
    ("hypot", grows_a_left_extent_of_zero),
]
# A device is held to these, of which the standard says nothing.
EXTENSIONS = [
    ("cosh", rounds_otherwise_the_second_time),
    ("sum", adds_the_bytes_of_booleans),
    ("logical_not", flips_one_bit),
    ("where", reads_one_bit_of_a_condition),
    ("trunc", rounds_the_address_down),
    ("isnan", counts_strides_in_items),
    ("signbit", borrows_its_input_for_a_while),
    ("count_nonzero", takes_a_repeated_row_once),
    ("prod", multiplies_in_two_lanes),
    ("cumulative_prod", multiplies_blocks_apart),
]
# A device is held to these, and a namespace is only told of them.
INACCURATE = [("sum", runs_a_plain_sum), ("atan", is_a_little_off)]
# A device is allowed a few units in the last place here, and the standard allows none.
MISROUNDED = [("divide", multiplies_by_the_reciprocal)]


def wraps_at_32_bits(f, counts):
    return f(counts).astype(np.int32).astype(np.int64)


def reads_a_mask_bit(f, rows, mask):
    return f(rows, mask.view(np.uint8) & 1 == 1)


def drops_the_last_kept(f, mask):
    return f(mask)[:-1] if mask.size == 257 else f(mask)


def sorts_unstably(f, keys, bound):
    ordered, order = f(keys[::-1].copy(), bound)
    return ordered, keys.size - 1 - order


def sorts_its_input(f, keys, bound):
    result = f(keys, bound)
    keys[...] = result[0]
    return result


def searches_from_the_right(f, keys, queries):
    return np.searchsorted(keys, queries, "right")


def gives_narrow_places(f, *args):
    return f(*args).astype(np.int32)


def skips_the_last_index(f, index):
    return f(index[:-1] if index.size % 1024 == 1 and index.size > 1 else index)


def is_wrong_at_row_1024(f, *args):
    return _changed(result := f(*args), result.size > 1024, place=1024)


def skips_nan_rows(f, rows, *rest):
    return f(np.nan_to_num(rows), *rest)


def clears_its_index(f, rows, index, *rest):
    result = f(rows, index, *rest)
    index[...] = 0
    return result


# In a backend's primitives.
PRIMITIVE = [
    ("prefix_sum", wraps_at_32_bits),
    ("compact", reads_a_mask_bit),
    ("compact", misses_the_last_partial_tile),
    ("positions", drops_the_last_kept),
    ("sort_keys", sorts_unstably),
    ("sort_keys", sorts_its_input),
    ("search_sorted", searches_from_the_right),
    ("search_sorted", gives_narrow_places),
    ("search_sorted", differs_at_the_second_call),
    ("extrema", skips_the_last_index),
    ("gather", is_wrong_beyond_16_bits),
    ("gather", clears_its_index),
    ("scatter", is_wrong_at_row_1024),
    ("expand", misses_the_last_full_tile),
    ("segment_reduce", skips_nan_rows),
    ("gather_multiply_add", is_wrong_at_row_1024),
]
