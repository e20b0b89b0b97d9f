"""Work that is put off does not pile up memory."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import xsparse as xs

SIZE = 2**13  # Large enough to be put off on every device.
LARGE = 2**18


@pytest.mark.parametrize("program", ["noise", "stencil", "converging"])
def test_a_loop_takes_no_more_memory_than_without(program):
    def steps(x):
        for _ in range(60):
            if program == "noise":
                x = x + xs.sort(x) * 1e-3
            elif program == "stencil":
                x = 0.5 * (xs.roll(x, 1) + xs.roll(x, -1)) * 1.0
            else:
                x = x * 0.5 + x / float(xs.sum(x))
        return x

    def peak(function):
        function(x := xs.ones(2**18, device="cpu"))
        xs.release_memory("cpu")
        tracemalloc.start()
        function(x)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    # tracemalloc counts the whole process, where any table may happen to grow during one run.
    assert min(peak(xs.fuse(steps)) for _ in range(3)) <= peak(steps) + 2**18


def sum_chunks(arrays):
    host = np.broadcast_to(np.float32(1), LARGE)
    return sum(xs.sum(xs.asarray(host, copy=True)) for _ in range(12))


def change_temporaries(arrays):
    return sum(xs.sum(xs.tile(arrays[0][:64], (LARGE // 64,)).__iadd__(1)) for _ in range(12))


def replace_each(arrays):
    for place in range(len(arrays)):
        arrays[place] = arrays[place] * 0.5 + 1
    return xs.sum(arrays[0])


def shift_each(arrays):
    for x in arrays:
        x[1:] = x[:-1] * 0.5
    return xs.sum(arrays[-1])


def rejoin(arrays):
    x, third = arrays[0], LARGE // 3
    for _ in range(12):
        x = xs.concat([x[:third] + 1, x[third : 2 * third], x[2 * third :]])
    return xs.sum(x)


@pytest.mark.parametrize(
    "program", [sum_chunks, change_temporaries, replace_each, shift_each, rejoin]
)
def test_memory_does_not_grow_with_the_turns_of_a_loop(program, device):
    def outcome(function):
        xs.release_memory(device)
        tracemalloc.start()
        arrays = [xs.ones(LARGE + 1, dtype=xs.float32) for _ in range(12)]
        result = float(function(arrays))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return result, most if device.kind == "cpu" else device._hardware._stream.pool._peak_bytes

    outcome(xs.fuse(program))  # Compiling takes memory too.
    (found, fused), (wanted, plain) = outcome(xs.fuse(program)), outcome(program)
    assert found == pytest.approx(wanted)
    assert fused <= plain + 2 * 4 * LARGE


def test_nothing_is_kept_after_the_call():
    x = xs.asarray(np.ones(SIZE), device="cpu")
    gc.disable()
    try:
        result, given = weakref.ref(xs.fuse(lambda x: x * 2 + 1)(x)._data), weakref.ref(x._data)
        del x
        assert (result(), given()) == (None, None)
    finally:
        gc.enable()
