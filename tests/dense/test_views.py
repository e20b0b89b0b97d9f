"""A write reaches the arrays that it reaches in NumPy, and no others, with `xs.fuse` or without."""

import random

import numpy as np
import pytest

import xsparse as xs

SIDE = 96  # Its square is large enough to be put off on every device.

ELEMENTS = [
    "x[0], x[1] = x[1], x[0]",
    "m[0, 1], m[2, 3] = m[2, 3], m[0, 1]",
    "y = x[5]; y += x[6]",
    "y = m[1][2]; m *= 2",
    "y = x[np.int64(-1)]; x[...] = 0",
    "y, _ = x[1:3]; x[1] = 0",
    "y = x[3, ...]; y += 1",
    "random.Random(0).shuffle(x[:4])",
    "y = m[:, 1].ravel(); y *= 2",
    "y = np.ravel(x[::-1]); y *= 2",
    "y = m.ravel(); y *= 2",
    "y = np.take(m, 1, axis=0); y *= 2",
    "y = m.take(np.int64(-1), axis=1); m *= 2",
    "y = np.array(x[3, ...], copy=False, like=x); y += 1",
    "y = np.atleast_2d(x); y *= 2",
]
PARTS = [
    "z.real[...] = 0",
    "z.imag[z.real > 50] = 0",
    "z.imag *= 2",
    "z.real, z.imag = m + 1, 7",
    "z.real += z.imag",
    "z[...] = z.imag",
    "z.T[::-2].imag[1:] = 3",
    "y = z.real; z *= 2",
    "y = np.imag(z)[3:, ::-1].T; y -= 1",
    "y = z.real.reshape(-1)[1:] * 2 + z.imag.ravel()[:-1]",
    "y = xp.broadcast_to(z[0], z.shape).imag + m.T",
    "y = xp.take(z.imag, xp.asarray([2, 0]), axis=1)",
    "y = z[1, 2, ...].imag; y += 1",
    "y = z[:0].real",
    "x.real[0] = 5",
]


@pytest.mark.parametrize("wrap", [lambda program: program, xs.fuse], ids=["plain", "fused"])
@pytest.mark.parametrize("line", ELEMENTS + PARTS)
def test_writes(line, wrap, device):
    def program(xp):
        x = xp.arange(SIDE**2, dtype=xp.float32)
        m = xp.reshape(x, (SIDE, SIDE))
        names = {"x": x, "m": m, "y": x, "z": m * (1 + 2j) if line in PARTS else m}
        exec(line, {"np": np, "xp": xp, "random": random}, names)
        return [names[name] for name in "xyz"]

    for found, wanted in zip(wrap(program)(xs), program(np), strict=True):
        np.testing.assert_array_equal(xs.to_numpy(found), wanted, strict=True)


def test_the_parts_of_a_result_are_joined_with_it(device):
    @xs.fuse
    def squared_size(x):
        z = x * (1 + 2j)
        return z.real * z.real + z.imag * z.imag

    x = xs.ones(SIDE**2, dtype=xs.float32)
    with xs.profile() as calls:
        y = squared_size(x)
    assert [{"real", "imag"} <= set(call.joined) for call in calls if call.joined] == [True]
    assert xs.all(y == 5)


def test_the_parts_of_memory_from_outside(device):
    whole = xs.asarray([1 + 2j, 3 + 4j], dtype=xs.complex64)
    z = xs.from_dlpack(whole)
    z[::-1].imag[0] = 0
    assert whole.tolist() == [1 + 2j, 3]
    with pytest.raises(ValueError, match="read-only"):
        xs.broadcast_to(z, (2, 2)).real[0] = 1


@pytest.mark.parametrize("make", [lambda: xs.ones(2), lambda: xs.broadcast_to(1j * xs.ones(1), 2)])
def test_a_write_that_has_nowhere_to_go_is_refused(make, device):
    with pytest.raises(ValueError, match="read-only"):
        make().imag = 1
