"""Subscripts mean what they mean in NumPy, on every device."""

import numpy as np
import pytest

import xsparse as xs


@pytest.mark.parametrize(("shape", "picks"), [((2, 10**15), (3, 1)), ((2, 1), (1, 10**15))])
def test_take_along_axis_refuses_a_sparse_array_before_broadcasting(device, shape, picks):
    indices = xs.zeros((1, 1), dtype=xs.int64)
    with pytest.raises(TypeError, match="take_along_axis has no sparse form"):
        xs.take_along_axis(xs.coo([[0], [0]], [1], shape), xs.broadcast_to(indices, picks), axis=0)


def random_key(rng, shape):
    """Draw a key of every kind of item. Some are invalid, for NumPy to say so."""
    key, axis = [], 0
    for kind in rng.integers(0, 9, rng.integers(0, 4)):
        extent = shape[axis] if axis < len(shape) else 2
        if kind == 0:
            key.append(int(rng.integers(-extent - 1, extent + 1)))
        elif kind in (1, 2):
            start, stop = rng.choice([None, -9, -2, 0, 1, 3, 2**70], 2)
            key.append(slice(start, stop, rng.choice([None, -2, -1, 2, 2**65])))
        elif kind in (3, 4):
            size = [(), (2,), (2,), (3, 1), (0,)][rng.integers(5)]
            key.append(
                rng.integers(-extent, max(extent, 1), size).astype(rng.choice(["i1", "i4", "i8"]))
            )
        elif kind == 5:
            key.append(rng.random(shape[axis : axis + rng.integers(0, 3)]) < 0.6)
            key[-1] = np.asarray(key[-1])
            axis += key[-1].ndim - 1
        else:
            key.append([None, ..., slice(None)][kind - 6])
            axis -= kind != 8
        axis += 1
    return tuple(key)


def ours(key):
    return tuple(xs.asarray(item) if isinstance(item, np.ndarray) else item for item in key)


@pytest.mark.parametrize("shape", [(), (5,), (3, 4), (2, 3, 4), (3, 2, 2, 3)])
def test_random_keys_read_and_assign_as_in_numpy(device, shape):
    rng = np.random.default_rng(len(shape))
    valid = 0
    for _ in range(150):
        host = np.asarray(rng.integers(0, 99, shape[::-1])).T
        x, key = xs.asarray(host.T, copy=True).T, random_key(rng, shape)
        try:
            expected = host[key]
        except IndexError:
            with pytest.raises(IndexError):
                x[ours(key)]
            with pytest.raises(IndexError):
                x[ours(key)] = 0
            continue
        valid += 1
        np.testing.assert_array_equal(xs.to_numpy(x[ours(key)]), expected, str(key), strict=True)
        value = np.asarray(
            rng.integers(100, 999, expected.shape[rng.integers(expected.ndim + 1) :])
        )
        host[key] = value
        x[ours(key)] = xs.asarray(value)
        np.testing.assert_array_equal(xs.to_numpy(x), host, str(key))
    assert valid > 30


def test_the_last_of_a_repeated_index_wins(device):
    index = np.random.default_rng(0).integers(-50, 50, 20_000)
    expected, x = np.zeros(50, np.int64), xs.zeros(50, dtype=xs.int64)
    expected[index] = np.arange(index.size)
    x[xs.asarray(index)] = xs.arange(index.size)
    np.testing.assert_array_equal(xs.to_numpy(x), expected)


@pytest.mark.parametrize("key", [slice(None, None, -1), [4, 3, 2, 1, 0]])
def test_a_value_may_overlap_its_target(device, key):
    x = xs.arange(5)
    x[key] = x
    assert xs.to_numpy(x).tolist() == [4, 3, 2, 1, 0]


def test_slices_are_views_and_array_keys_are_copies(device):
    x = xs.zeros(3, dtype=xs.int8)
    x[1:][0] = 1
    x[2, ...][...] = 2
    x[[0]][0] = 9
    assert xs.to_numpy(x).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (3, "index 3 is out of range for axis 0 of size 3"),
        ((0, [1, -5]), "index -5 is out of range for axis 1 of size 4"),
        ([2**70], "does not fit in 64 bits"),
        (np.array([2**63], np.uint64), "9223372036854775808"),
        ([True, False], r"mask of shape \(2,\)"),
        ([0.5], "integers or booleans"),
        (1.0, "not an index"),
        ((0, 0, 0), "3 axes"),
        ((..., ...), "one ellipsis"),
        (([0, 1], [0, 1, 2]), "do not go together"),
    ],
)
def test_a_bad_key_is_named_and_changes_nothing(device, key, message):
    x = xs.zeros((3, 4))
    with pytest.raises(IndexError, match=message):
        x[key]
    with pytest.raises(IndexError, match=message):
        x[key] = 1
    assert not xs.any(x)


@pytest.mark.parametrize("key", [0, ..., slice(0), [0], [], [True, False, True], [False] * 3])
def test_a_read_only_array_refuses_assignment(device, key):
    x = xs.broadcast_to(xs.ones(3), (3,))
    with pytest.raises(ValueError, match="read-only"):
        x[key] = 2
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    assert xs.all(x == 1)


def test_a_value_must_suit_the_target(device):
    x = xs.zeros(3, dtype=xs.uint8)
    with pytest.raises(OverflowError, match="256 is out of range for uint8"):
        x[0] = 256
    with pytest.raises(TypeError, match="complex"):
        x[0] = 1j
    with pytest.raises(ValueError, match=r"\(2,\)"):
        x[:] = xs.ones(2)


@pytest.mark.parametrize("shape", [(), (0,), (3,), (3, 0), (3, 2)])
@pytest.mark.parametrize(
    "key", [[2, -3], [[0], [1]], [3], [-4], [True, False, True], [True], True, [0.0], [2**64 - 1]]
)
def test_the_shortcut_for_small_arrays_answers_as_the_primitives_do(shape, key):
    x = xs.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape), device="cpu")
    key = xs.asarray(np.array(key), device="cpu")

    def outcomes():
        for select in (xs.Array.__getitem__, xs.masked_select, xs.index_select):
            try:
                result = select(x, key)
                yield result.shape, xs.to_numpy(result).tolist()
            except (IndexError, TypeError, ValueError) as error:
                yield repr(error)

    with x.device._backend.forcing("numpy"):
        expected = list(outcomes())
    assert list(outcomes()) == expected
