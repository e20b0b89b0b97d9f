"""With or without `xs.fuse`, a function has the same errors and side effects."""

import concurrent.futures
import copy
import pickle
import threading

import numpy as np
import pytest

import xsparse as xs

SIZE = 2**13  # Large enough to be put off on every device.


def line():
    return xs.arange(SIZE, dtype=xs.float32)


def write_after_read(xp, x):
    y = x * 2
    x[::2] = -1
    return y, x + 0


def read_after_write(xp, x):
    x[1:] += 1
    return x[:-1] * 2


def shift_onto_itself(xp, x):
    x[1:] = x[:-1] + 1
    x[...] = x[::-1]
    return x * 1


def swap(xp, x):
    low, high = x[: SIZE // 2], x[SIZE // 2 :]
    old = low + 0
    low[...] = high
    high[...] = old
    return old


def write_through_a_view_of_a_result(xp, x):
    y = x + 1
    view, before = xp.reshape(y, (-1, 64))[3:, ::2].T, y * 1
    view *= 3
    y += 1
    return view, y, before


def returned_views_share_memory(xp, x):
    y = x + 1
    return y[1:], y


def accumulate_a_total_in_place(xp, x):
    total = x[:1]
    total += xp.sum(x[:100])
    return x - total


def write_by_index(xp, x):
    y = x * 2
    x[xp.asarray([1, 5])] = 7
    y[xp.asarray([2])] = x[1]
    return y + x


def fill_an_empty_array(xp, x):
    out = xp.empty((12, SIZE), dtype=x.dtype)
    for row in range(12):
        out[row] = x * row
    return out


def branch_on_data(xp, x):
    while float(xp.max(x)) > 100:
        x = x / 2 + 1
    return x


def long_loop(xp, x):
    for step in range(700):
        x = xp.flip(x) * 0.5 + step % 3
    return x


def wrap_at_every_step(xp, x):
    small = xp.astype(xp.astype(x, xp.int32), xp.int8)
    half = xp.astype(x, xp.float16)
    return (small * 100 + 77) // 3, (half * 7 + 1) - half * 7


@pytest.mark.parametrize(
    "program",
    [
        write_after_read,
        read_after_write,
        shift_onto_itself,
        swap,
        write_through_a_view_of_a_result,
        returned_views_share_memory,
        accumulate_a_total_in_place,
        write_by_index,
        fill_an_empty_array,
        branch_on_data,
        long_loop,
        wrap_at_every_step,
    ],
    ids=lambda program: program.__name__,
)
def test_results_and_writes_are_numpys(program, device):
    outcomes = []
    for xp, run in (np, program), (xs, xs.fuse(program)):
        x = xp.arange(SIZE, dtype=xp.float32)
        results = run(xp, x)
        results = results if isinstance(results, tuple) else (results,)
        results[-1][...] += 1  # It shows in whatever shares its memory.
        outcomes.append([xs.to_numpy(each) for each in (*results, x)])
    for wanted, found in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: x + x[1:], ValueError),
        (lambda x: x[xs.asarray([SIZE])], IndexError),
        (lambda x: xs.take(x, xs.astype(x, xs.int64)), IndexError),
        (lambda x: xs.astype(x, xs.int32) ** -1, ValueError),
        (lambda x: 2 ** -xs.astype(x, xs.int32), ValueError),
        (lambda x: xs.broadcast_to(x, (2, SIZE)).__setitem__(0, 1), ValueError),
        (lambda x: xs.reshape(xs.reshape(x, (2, -1)).T, -1, copy=False), ValueError),
    ],
)
def test_an_error_comes_at_its_call_and_keeps_the_writes_before_it(call, error, device):
    x, reached = line(), []

    @xs.fuse
    def program():
        x[...] += 1
        reached.append(x * 2)
        call(x + 0)
        reached.append(None)

    with pytest.raises(error):
        program()
    assert (len(reached), float(x[0]), float(reached[0][0])) == (1, 1, 2)


def test_a_function_that_has_been_called_can_be_sent_to_a_worker():
    cloudpickle = pytest.importorskip("cloudpickle")
    double = xs.fuse(lambda x: x * 2)
    double(line())
    assert float(pickle.loads(cloudpickle.dumps(double))(line())[1]) == 2


def test_an_array_that_is_not_computed_yet_copies_pickles_and_prints(device):
    @xs.fuse
    def program(x):
        return copy.deepcopy(x + 1), pickle.loads(pickle.dumps(x + 1)), repr(x + 1), type(x + 1)

    copied, loaded, text, kind = program(line())
    assert (float(copied[1]), float(loaded[1]), text, kind) == (2, 2, repr(line() + 1), xs.Array)


def test_random_numbers_are_drawn_at_every_call(device):
    def draws(wrap):
        rng = xs.random.default_rng(0)
        program = wrap(lambda: rng.normal(size=SIZE) * 2 + rng.random(SIZE))
        return [xs.to_numpy(program()) for _ in range(2)]

    np.testing.assert_allclose(draws(xs.fuse), draws(lambda program: program), atol=1e-6)


def test_calls_nest_and_keep_their_name(device):
    @xs.fuse
    def inner(x):
        """Double."""
        return x * 2

    x = line()
    with xs.profile() as calls:
        result = xs.fuse(lambda x: inner(inner(x) + 1))(x)
    assert (float(result[1]), len(calls), inner.__name__, inner.__doc__) == (
        6,
        1,
        "inner",
        "Double.",
    )
    with pytest.raises(TypeError, match="takes a function"):
        xs.fuse(x)


def test_another_thread_sees_what_has_been_put_off(device):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:

        @xs.fuse
        def program(x, z):
            y = x + 1
            x *= 2
            seen = pool.submit(lambda: (float(y[1]), float(x[1]))).result()
            before = z + 1
            pool.submit(z.__setitem__, ..., 0).result()
            return seen, before

        seen, before = program(line(), line())
    assert (seen, float(before[1])) == ((2, 2), 2)


def test_threads_fuse_apart_and_beside_threads_that_do_not(device):
    start = threading.Barrier(4)

    def steps(x, step):
        for _ in range(20):
            x += step
            x = x * (xs.max(x) > 0)
        return x

    def work(step):
        start.wait()
        x, run = xs.zeros(SIZE, device=device), xs.fuse(steps) if step % 4 else steps
        for _ in range(10):
            x = run(x, step)
        return set(x.tolist())

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 5))) == [{200 * step} for step in range(1, 5)]
    assert device._backend is device._hardware


def test_a_call_that_is_overtaken_by_a_fusing_thread_leaves_it_no_shortcut(device, monkeypatch):
    from array_api._elementwise import _apply

    convert, started, resumed = _apply._converting_numbers, threading.Event(), threading.Event()

    @xs.fuse
    def program(x):
        started.set()
        resumed.wait()
        x[...] = 2
        return xs.copysign(x, x)

    def overtaken(*arguments):
        if not running:
            running.append(pool.submit(program, x))
            started.wait()
        return convert(*arguments)

    x, y, running = line(), line(), []
    device._shortcuts.clear()
    monkeypatch.setattr(_apply, "_converting_numbers", overtaken)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        try:
            xs.copysign(y, y)
        finally:
            resumed.set()
        assert float(running[0].result()[0]) == 2


def test_a_result_that_cannot_fit_is_a_memory_error_and_loses_nothing_else(device):
    x, kept = xs.ones(2**22, dtype=xs.float32), []

    @xs.fuse
    def program():
        kept.extend([x[:, None] * x, x + 1])
        x[...] = 3

    with pytest.raises(MemoryError, match="cannot allocate"):
        program()
    assert (float(kept[1][0]), float(x[0])) == (2, 3)
    with pytest.raises(MemoryError):
        xs.to_numpy(kept[0])


def test_an_interrupted_run_is_finished_for_the_arrays_that_are_kept(device, monkeypatch):
    engine, kept, errors = device._backend.engine, [], [KeyboardInterrupt()]
    allocate = engine.allocate

    def interrupting(*kind):
        if kind[1] == (SIZE - 1,) and errors:
            raise errors.pop()
        return allocate(*kind)

    x = line()
    monkeypatch.setattr(engine, "allocate", interrupting)
    with pytest.raises(KeyboardInterrupt):
        xs.fuse(lambda: kept.extend([x.__iadd__(1), x * 2]) or kept.append(kept[1][1:] + 1))()
    assert [float(each[0]) for each in kept] == [1, 2, 5]
