"""Launch plans, argument checks, and loading modules."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import xsparse as xs
from xsparse.backends.xpu._runtime.plans import FORCED_PLANS, groups_plan, natural_plan

GPU = SimpleNamespace(is_gpu=True, max_work_group_size=1024)
CPU = SimpleNamespace(is_gpu=False, max_work_group_size=8192)


def test_the_device_chooses_the_plan():
    assert (natural_plan(GPU).name, natural_plan(GPU).lanes) == ("groups", 256)
    assert (natural_plan(CPU).name, natural_plan(CPU).lanes) == ("chunks", 1)
    assert groups_plan(SimpleNamespace(max_work_group_size=192)).lanes == 128


@pytest.mark.parametrize("plan", [natural_plan(GPU), natural_plan(CPU), *FORCED_PLANS.values()])
def test_tiles_cover_any_size_within_the_range_of_a_launch(plan):
    assert plan.lanes * plan.groups_per_launch < 2**31
    for size in (1, 1000, 2**17 + 1, 2**31 - 1, 2**31, 2**35 + 1):
        tiling = plan.tile(size)
        assert (tiling.tiles - 1) * tiling.span < size <= tiling.tiles * tiling.span
        assert tiling.span.bit_count() == 1
        assert tiling.tiles <= plan.max_tiles


def test_the_full_size_gpu_plan_agrees_with_the_host(backend, monkeypatch):
    """The forced mode has smaller work-groups, so run the very sizes that a GPU gets."""
    from xsparse.backends.xpu._runtime.launch import Launcher

    natural = backend._launchers[None]
    plan = groups_plan(backend._stream.device)
    monkeypatch.setitem(backend._launchers, None, Launcher(natural.stream, natural._modules, plan))
    rng = np.random.default_rng(0)
    shape, sites = (2, 20, 30, 40, 3), 9001
    where = [rng.integers(0, shape[:4], (sites, 4)).T for _ in range(2)]
    values, weight = (rng.integers(-3, 4, each).astype("f4") for each in ((sites, 3), (3,) * 5))
    flat, counts = rng.random(600_001, "f4"), rng.integers(0, 3, 600_001)

    def results(device):
        a, b = (xs.coo(each, values, shape, device=device) for each in where)
        c, d = (xs.coo(each, values[:, 0], shape[:4], device=device) for each in where)
        x, repeats, w = (xs.asarray(each, device=device) for each in (flat, counts, weight))
        yield from (x[x > 0.5], xs.repeat(x, repeats), a + b, c * d)
        yield from (xs.nn.subm_conv3d(a, w), xs.nn.conv3d(a, w, stride=2, padding=1))

    for found, expected in zip(results("xpu"), results("cpu"), strict=True):
        np.testing.assert_array_equal(xs.to_numpy(found), xs.to_numpy(expected))


def test_division_by_multiplication_is_exact(backend):
    rng = np.random.default_rng(0)
    for width in [1, 2, 3, 7, 2**31 - 1, 2**32, 2**32 + 1, 2**62 + 1, 2**63 - 1]:
        last = (2**63 - 1) // width * width
        keys = np.append(rng.integers(0, 2**63, 100), [0, width - 1, width, last - 1, last])
        found = backend.primitives.unravel(backend.from_host(keys), (2**63 - 1, width))
        quotients, remainders = np.divmod(keys, width)
        np.testing.assert_array_equal(backend.to_host(found), [quotients % (2**63 - 1), remainders])


def test_arguments_are_checked_against_the_manifest(backend):
    run = backend._launchers[None]
    keys, narrow = backend.from_host(np.arange(8)), backend.from_host(np.arange(8, dtype="i4"))
    with pytest.raises(TypeError, match="takes 4 arguments, not 3"):
        run("search_sorted", run.tile(8), keys, 8, keys)
    with pytest.raises(TypeError, match="int64 for queries, got int32"):
        run("search_sorted", run.tile(8), keys, 8, narrow, keys)
    with pytest.raises(TypeError, match=r"contiguous .* strides \(2,\)"):
        run("search_sorted", run.tile(4), keys, 8, keys[::2], keys)


def test_profile_names_the_kernels_and_counts_the_bytes(xpu):
    x, mask = xs.asarray([1, 2, 3], device=xpu), xs.asarray([True, False, True], device=xpu)
    with xs.profile() as calls:
        xs.masked_select(x, mask)
    assert calls[0].steps == ("spirv:count_mask", "spirv:scan_tiles", "spirv:compact")
    assert calls[0].host_bytes == 8


def test_without_float64_nothing_of_ours_uses_it(xpu, fresh_process):
    said = fresh_process(
        """
        import numpy as np, xsparse as xs
        points = xs.asarray(np.random.default_rng(0).random((99, 3), "f4"), device="xpu")
        x = xs.nn.voxelize(points, voxel_size=0.2)
        y = xs.nn.conv3d(x + x, xs.asarray(np.ones((3, 3, 3, 1, 2), "f4"), device="xpu"))
        backend = y.device._backend
        print(y.device.has_float64, y.dtype)
        modules = backend._launchers[None]._modules
        for use in (lambda: backend.empty((1,), "f8"), lambda: modules.load("quantize_f8")):
            try:
                use()
            except TypeError as error:
                print(error)
        """,
        XSPARSE_XPU_FLOAT64="0",
    )
    assert said.startswith("False float32")
    assert said.count("has no float64") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caches the CPU device's kernels")
def test_cpu_binaries_are_reused_and_damaged_ones_replaced(backend, monkeypatch, tmp_path):
    if backend.is_gpu:
        pytest.skip("a GPU's driver keeps its own cache")
    from xsparse.backends.xpu._runtime.launch import Launcher
    from xsparse.backends.xpu._runtime.modules import Modules
    from xsparse.backends.xpu._runtime.words import full

    def fill_afresh():
        run = Launcher(backend._stream, Modules(backend._stream), FORCED_PLANS["chunks"])
        assert backend.to_host(full(run, (3,), 7, np.dtype("i4"))).tolist() == [7, 7, 7]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SYCL_CACHE_PERSISTENT", "0")
    fill_afresh()
    assert not list(tmp_path.iterdir())

    monkeypatch.delenv("SYCL_CACHE_PERSISTENT")
    fill_afresh()
    (binary,) = tmp_path.rglob("*.bin")
    first = binary.stat()
    fill_afresh()
    assert binary.stat().st_ino == first.st_ino

    binary.write_bytes(binary.read_bytes()[:500])
    fill_afresh()
    assert binary.stat().st_size == first.st_size

    monkeypatch.setenv("XDG_CACHE_HOME", str(binary))  # Not a folder, so it cannot be written.
    fill_afresh()


def test_elementwise_work_behind_a_slow_product_does_not_deadlock(backend, fresh_process):
    script = """
        import numpy as np, xsparse as xs
        x = xs.asarray(np.ones((600, 600), np.float32), device="xpu")
        print({float(((x @ x @ x) / x)[0, 0]) for _ in range(15)})
    """
    assert fresh_process(script) == "{360000.0}\n"


def test_factors_and_transforms_behind_work_on_borrowed_memory_do_not_deadlock(
    backend, fresh_process
):
    script = """
        import numpy as np, xsparse as xs
        x = xs.asarray(np.eye(4, dtype=np.float32) * 2, device="xpu")
        import dpnp
        borrow = lambda own: xs.asarray(dpnp.from_dlpack(own))
        large, x = borrow(xs.ones(2**22, dtype=xs.float32, device="xpu")), borrow(x)
        for f in (xs.linalg.det, xs.linalg.inv, xs.linalg.eigvalsh, xs.fft.fft):
            for _ in range(2):  # The first call of a kernel waits for the compiler.
                xs.tan(large)
                found = f(x)
            print(float(xs.max(xs.abs(found))), end=" ")
    """
    assert fresh_process(script) == "16.0 0.5 2.0 2.0 "


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cores by affinity")
def test_sums_of_long_rows_do_not_depend_on_the_cores(backend, fresh_process):
    script = """
        import os
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
        import hashlib, numpy as np, xsparse as xs
        rows = np.random.default_rng(0).standard_normal((3000, 1500), np.float32)
        a = xs.to_csr(xs.asarray(rows, device="xpu"))
        sums = xs.stack([a @ xs.asarray(rows[0], device="xpu"), xs.sum(a, axis=1)])
        print(hashlib.sha256(xs.to_numpy(sums)).hexdigest())
    """
    assert len({fresh_process(script.format(cores=cores)) for cores in (1, 2)}) == 1
