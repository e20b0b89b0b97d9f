"""Memory that others made, by each way that it can arrive. The kit gives it to each function."""

import io
import pickle

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import small_values
from .outside import OUTSIDE, from_outside, with_odd_bytes

pytestmark = pytest.mark.every_mode


def _written_later(mask):
    """Whoever shares an array's memory may write any byte to it, at any time."""
    raw = xs.zeros(mask.shape, dtype=xs.uint8)
    if raw.device.kind == "xpu":
        import dpnp

        lent = dpnp.from_dlpack(raw).view(dpnp.bool)
    elif raw.device.kind == "cpu":
        lent = pytest.importorskip("torch").from_dlpack(raw).view(pytest.importorskip("torch").bool)
    else:
        return xs.asarray(mask)
    shared = xs.from_dlpack(lent)
    raw[...] = mask.view(np.uint8)
    return shared


def _through_a_file(mask, folder):
    np.save(folder / "mask.npy", mask)
    return xs.io.read(folder / "mask.npy")


ARRIVALS = {
    "asarray": lambda mask, _: xs.asarray(mask),
    "buffer": lambda mask, _: xs.asarray(memoryview(mask.tobytes()).cast("?", mask.shape)),
    "pickle": lambda mask, _: pickle.load(io.BytesIO(pickle.dumps(xs.asarray(mask)))),
    "file": _through_a_file,
    "DLPack": lambda mask, _: _written_later(mask),
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_any_byte_but_zero_is_true(device, arrival, tmp_path):
    rng = np.random.default_rng(0)
    clean, values = rng.random((70, 33)) < 0.6, small_values(rng, (70, 33), "float32")
    mask = ARRIVALS[arrival](with_odd_bytes(clean), tmp_path)
    for call in [
        lambda xp, m, x: xp.sum(m),
        lambda xp, m, x: xp.cumulative_sum(m, axis=0),
        lambda xp, m, x: xp.argmax(m, axis=1),
        lambda xp, m, x: xp.argsort(m, stable=True),
        lambda xp, m, x: ~m,
        lambda xp, m, x: (m == m[:, :1]) ^ (m & m[::-1, :]),
        lambda xp, m, x: m * x + xp.astype(m, xp.float16),
        lambda xp, m, x: m @ m.T,
        lambda xp, m, x: xp.tile(m, (2, 1)) ^ True,
        lambda xp, m, x: x[m],
        lambda xp, m, x: x[:, m[0, :]],
        lambda xp, m, x: xp.bincount(m[:, 0]),
    ]:
        assert_equal(call(xs, mask, xs.asarray(values)), call(np, clean, values))


def test_pillows_mask(device):
    mask = xs.asarray(np.uint8([0, 255, 255]).view(bool))
    assert (int(xs.sum(mask)), (~mask).tolist()) == (2, [True, False, False])


def test_a_number_is_as_true_at_the_second_call(device):
    device._shortcuts.clear()
    for _ in range(2):
        assert xs.logical_and(xs.asarray([True, False]), 2).tolist() == [True, False]


def test_sparse_arrays_of_odd_bytes(device):
    rng = np.random.default_rng(0)
    where, clean = rng.integers(0, 30, (2, 700)), rng.random(700) < 0.7
    np.logical_or.at(expected := np.zeros((30, 30), bool), tuple(where), clean)
    odd = xs.asarray(with_odd_bytes(expected))
    summed = xs.coo(where, with_odd_bytes(clean), (30, 30))
    values = small_values(rng, (30, 30), "float32")
    for mask in (summed, xs.to_coo(odd), xs.to_csr(odd), xs.to_coo(odd, 1)):
        assert_equal(mask, expected)
        assert_equal(mask ^ xs.to_csr(odd).T, expected ^ expected.T)
        assert_equal(xs.sum(mask, axis=0, sparse=False), expected.sum(axis=0))
        assert_equal(mask @ xs.asarray(values), expected @ values)
        assert_equal(xs.to_csr(xs.asarray(values))[mask], values[expected])
    found = xs.scatter_reduce(with_odd_bytes(clean), where[0], 30)
    assert_equal(found, np.bincount(where[0], clean, 30).astype(np.int64))


@pytest.mark.parametrize("way", OUTSIDE)
def test_the_parts_of_a_sparse_array_may_lie_in_any_way(device, way):
    rng = np.random.default_rng(0)
    dense, vector = small_values(rng, (40, 50), "float32", 0.3), small_values(rng, 50, "float32")
    where, stored = np.array(dense.nonzero()), dense[dense != 0]
    indptr = np.cumulative_sum(np.count_nonzero(dense, axis=1), include_initial=True)

    def lent(*arrays):
        return [from_outside(each, way) for each in arrays]

    made = xs.csr(*lent(indptr, np.int32(where[1]), stored), dense.shape)
    for x in (made, xs.coo(*lent(where, stored), dense.shape), made.with_values(*lent(stored))):
        assert_equal(x @ xs.asarray(*lent(vector)), dense @ vector)
        assert_equal(x + x[::-1], dense + dense[::-1])
        assert_equal(xs.max(x, axis=0, sparse=False), dense.max(axis=0))
        assert_equal(x[lent(where[0])[0]], dense[where[0]])
