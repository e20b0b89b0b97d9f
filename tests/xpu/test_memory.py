"""The pool, the lifetime of queued work's memory, and misuse of the device."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

MIB = 1 << 20


@pytest.fixture
def pool(backend):
    from xsparse.backends.xpu._runtime.pool import Pool

    return Pool(backend._stream.queue, backend._stream.wait, idle_limit=8 * MIB)


def test_a_block_is_lent_again_only_after_its_last_view_dies(backend):
    backend.release_memory()
    whole = backend.empty((MIB,), np.dtype("u1"))
    address, part = whole.get_array()._pointer, whole[5:]
    del whole
    other = backend.empty((MIB,), np.dtype("u1"))
    assert other.get_array()._pointer != address
    del part
    assert backend.empty((MIB,), np.dtype("u1")).get_array()._pointer == address


def test_idle_memory_is_bounded_and_can_be_freed(pool):
    leases = [pool.lend(MIB) for _ in range(32)]
    del leases
    assert pool.idle_bytes == 8 * MIB
    pool.clear()
    assert pool.idle_bytes == 0


def test_a_block_comes_back_without_python_code_and_the_next_loan_frees_the_excess(pool):
    """Python ignores a Ctrl-C that is raised inside a finalizer."""
    leases, frames = [pool.lend(MIB) for _ in range(32)], []
    sys.setprofile(lambda frame, *_: frames.append(frame.f_code.co_filename))
    del leases
    sys.setprofile(None)
    assert {name for name in frames if name.endswith(".py")} <= {__file__}
    assert len(pool._returned) == 32
    pool.lend(MIB)
    assert pool._idle_bytes + pool._lent_bytes == 8 * MIB


def test_the_pool_gives_way_before_an_allocation_fails(pool, monkeypatch):
    from xsparse.backends.xpu._runtime import pool as _pool

    allocate = _pool.MemoryUSMDevice

    def nearly_full(size, queue):
        if pool._idle_bytes + size > 6 * MIB:
            raise _pool.USMAllocationError
        return allocate(size, queue=queue)

    monkeypatch.setattr(_pool, "MemoryUSMDevice", nearly_full)
    pool.lend(2 * MIB)
    assert pool.idle_bytes == 2 * MIB
    assert pool.lend(5 * MIB).nbytes >= 5 * MIB


def test_a_full_device_is_a_memory_error_and_works_afterwards(backend, monkeypatch):
    from xsparse.backends.xpu._runtime import pool as _pool

    def full(size, queue):
        raise _pool.USMAllocationError

    backend.release_memory()
    with pytest.raises(MemoryError, match="limit"):
        backend.empty((2**60,), np.dtype("u1"))
    with monkeypatch.context() as patch:
        patch.setattr(_pool, "MemoryUSMDevice", full)
        with pytest.raises(MemoryError, match=r"4,000 bytes.*out of memory"):
            backend.empty((1000,), np.dtype("f4"))
    assert backend.primitives.extrema(backend.from_host(np.arange(9))) == (0, 8)


def test_memory_from_outside_the_pool_outlives_its_kernel(backend):
    import dpnp

    counts = backend.adopt(dpnp.asarray(np.arange(MIB), sycl_queue=backend._stream.queue))
    alive = weakref.ref(counts.get_array())
    totals = backend.primitives.prefix_sum(counts)
    del counts
    assert alive() is not None
    assert backend.to_host(totals)[-1] == MIB * (MIB - 1) // 2
    gc.collect()
    assert alive() is None


def test_threads_share_the_pool_and_the_queue(backend):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(20):
            keys = rng.integers(0, 1000, rng.integers(1, 50_000))
            _, places = backend.primitives.sort_keys(backend.from_host(keys), 1000)
            np.testing.assert_array_equal(backend.to_host(places), np.argsort(keys, kind="stable"))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_gets_an_error_and_the_parent_carries_on(xpu, fresh_process):
    said = fresh_process(
        """
        import os, signal, xsparse as xs
        x, mask = xs.asarray([1, 2], device="xpu"), xs.asarray([False, True], device="xpu")
        uses = [
            lambda: x[mask], lambda: x + x, lambda: xs.to_numpy(x), lambda: int(x[0]),
            lambda: xs.synchronize("xpu"),
        ]
        if not os.fork():
            signal.alarm(20)
            for use in uses:
                try:
                    use()
                except RuntimeError as error:
                    print(error, flush=True)
            os._exit(0)
        os.wait()
        print(xs.to_numpy(x[mask]))
        """
    )
    assert said.count("'spawn'") == 5
    assert said.endswith("[2]\n")
