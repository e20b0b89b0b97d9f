"""What whole workloads ask of a GPU, against their budgets. `test_on_stand_in` runs these."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse

import xsparse as xs
from benchmarks.array_programs import PROGRAMS, compiled, inputs
from benchmarks.data import Data
from tools._tables import PAGE
from xsparse.cli._demo._pipeline import run_pipeline

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")
build_unet = pytest.importorskip("benchmarks.unet").build_unet


class Cost(NamedTuple):
    launches: float
    waits: float
    transferred_kb: float  # Between the host and the device.
    handed_mb: float  # The arrays of each launch, whether or not it reads all of them.


def cost_of(job, gpu):
    from xsparse.backends.xpu._runtime.stream import Stream

    def note_launch(stream, buffers, real=Stream.note_launch):
        handed.extend(each.nbytes for each in buffers)
        real(stream, buffers)

    handed = []
    job()
    gpu.counts.clear()
    with xs.profile() as calls, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stream, "note_launch", note_launch)
        job()
    waits, transferred = sum(c.waits for c in calls), sum(c.host_bytes for c in calls)
    return np.array([gpu.counts["ours"], waits, transferred / 1e3, sum(handed) / 1e6])


def demo(gpu):
    points = xs.nn.street_scene().points
    return cost_of(lambda: run_pipeline(points, np.ones_like(points), 0.1, gpu.device), gpu)


def unet_passes(voxel_size=0.2):
    """Return a forward pass on new indices, as the benchmark makes it, and a backward one."""
    voxels = Data(None).voxels("room", 4, voxel_size)
    features = torch.from_numpy(voxels.features).to("xpu")
    sites = torch.from_numpy(voxels.indices.T.astype(np.int32, order="C")).to("xpu")
    grid, model = [extent + 16 for extent in voxels.grid[1:]], build_unet(sp).to("xpu")

    def forward():
        return model(sp.SparseConvTensor(features, sites.clone(), grid, 1)).features

    return forward, lambda: forward().sum().backward()


def unet_forward(gpu):
    return cost_of(unet_passes()[0], gpu)


def unet_both_passes(gpu):
    return cost_of(unet_passes()[1], gpu)


def solver_step(solve, gpu):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(300, 300))
    A = xs.asarray(scipy.sparse.kronsum(line, line, "csr").astype(np.float32), device=gpu.device)
    b = xs.ones(A.shape[0], dtype=xs.float32, device=gpu.device)
    fewer, more = (cost_of(functools.partial(solve, A, b, maxiter=n), gpu) for n in (100, 200))
    return (more - fewer) / 100


def layer_norm(gpu):
    program, *shapes = next(each for name, each in PROGRAMS.items() if "layer norm" in name)
    arrays = [xs.asarray(each, device=gpu.device) for each in inputs(*shapes)]
    return cost_of(functools.partial(compiled(program), xs, *arrays), gpu)


WORKLOADS = {
    "The demo": (demo, Cost(140, 24, 3000, 150)),
    "U-Net, forward": (unet_forward, Cost(410, 31, 10, 420)),
    "U-Net, forward and backward": (unet_both_passes, Cost(750, 31, 40, 1550)),
    "A step of `cg`": (functools.partial(solver_step, xs.solvers.cg), Cost(6.2, 0.2, 0.2, 10)),
    "A step of `minres`": (
        functools.partial(solver_step, xs.solvers.minres),
        Cost(8.2, 0.2, 0.2, 12),
    ),
    "Fused layer norm": (layer_norm, Cost(1, 0, 0, 33)),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_keeps_its_budget(gpu, name):
    measure, budget = WORKLOADS[name]
    cost = Cost(*measure(gpu).tolist())
    assert all(np.less_equal(cost, budget)), cost
    cells = (
        f"{round(n, 2 if n < 10 else 0):g} / {most:g}" for n, most in zip(cost, budget, strict=True)
    )
    assert f"| {name} | {' | '.join(cells)} |" in PAGE.read_text(encoding="utf-8")


def test_a_profile_misses_none_of_a_networks_waits(gpu):
    forward, _ = unet_passes()
    waits = cost_of(forward, gpu)[1]
    gpu.counts.clear()
    forward()
    assert gpu.counts["waits"] == waits


def test_every_layer_with_much_arithmetic_fills_the_card(monkeypatch):
    from xsparse.backends.xpu.ops import convolution

    def count_splits(plan, panel, tiles, panels, starts, depth, real=convolution.count_splits):
        splits = real(plan, panel, tiles, panels, starts, depth)
        layers.append((starts[-1] * depth * panels * panel.columns, tiles * panels * splits))
        return splits

    layers = []
    monkeypatch.setattr(convolution, "count_splits", count_splits)
    unet_passes(0.06)[0]()
    assert len(layers) == 46
    assert all(sub_groups >= 512 for products, sub_groups in layers if products > 10**8)
    assert sum(sub_groups < 512 for _, sub_groups in layers) <= 1
