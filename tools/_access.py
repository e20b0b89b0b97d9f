"""How the GPU's plan touches memory on real scans, and how much of a convolution's work is real."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unittest import mock

import numpy as np

import xsparse as xs
from array_api.backend import Pairs
from xsparse.backends.xpu._runtime.plans import Tiling, groups_plan
from xsparse.codegen import Kernel, Launch
from xsparse.codegen.eager import Eager
from xsparse.ops.convolution import gather_multiply_add
from xsparse.ops.gradients import weight_gradient
from xsparse.ops.rulebooks import swapped

from ._recording import cpu_backend
from ._tables import markdown
from ._tracing import Trace

if TYPE_CHECKING:
    from dpctl.program import SyclKernel

    from xsparse.backends.xpu._runtime.buffers import Buffer

SCANS = {"KITTI": ("kitti_000000.bin", None), "ScanNet": ("scannet_scene0000_00.bin", 6)}
_VOXEL_SIZE = 0.05
_LAYERS = (4, 16, 1), (32, 32, 1), (16, 32, 2), (20, 44, 1)  # Inputs, outputs and stride.
_MIN_USEFUL_SHARE = 0.6  # Of a layer whose channels need no padding.
# The lines of a copy's load of 8-byte words, if they are not aligned.
_MOST_LINES = {"count_digits_groups": 3, "move_digits_groups": 3, "scan_tiles_groups": 3}
_LISTED = (
    *("generated", "convolve", "weight_gradient", "find_neighbours", "spmm", "scan_tiles"),
    *("compact_u4", "count_digits", "move_digits", "merge"),
)

Counts = defaultdict[str, Counter[str]]  # By module.


class Measures(NamedTuple):
    """A scan's counts, and the useful share of each kernel's multiply-adds, by layer."""

    counts: Counts
    useful: dict[tuple[int, int, int], tuple[float, ...]]


@contextmanager
def traced() -> Iterator[Counts]:
    """Run the default device on a GPU's plan, and count what each module that is launched does."""
    from xsparse.backends.xpu._runtime.engine import SpirvEngine
    from xsparse.backends.xpu._runtime.launch import Launcher
    from xsparse.backends.xpu._runtime.modules import Modules

    backend, trace, counts = cpu_backend(), Trace(), Counts(Counter)

    class TracedModules(Modules):
        _cache = None

        def _compile_with_dpctl(self, name: str, spirv: bytes, options: str) -> SyclKernel:
            return super()._compile_with_dpctl(name, trace.instrumented(spirv), options)

    class TracedLauncher(Launcher):
        def __call__(
            self, kernel: str | tuple[str, ...], tiling: Tiling, *arguments: Buffer | int | None
        ) -> None:
            trace.begin(tiling.groups)
            super().__call__(kernel, tiling, *arguments)
            self.stream.wait()
            counts[self.module_name(kernel)].update(trace.counts())

    class TracedEngine(SpirvEngine):
        def compile(self, kernel: Kernel) -> Launch[Buffer]:
            launch = super().compile(kernel)

            def counted(
                groups: int, buffers: Sequence[Buffer], skips: Sequence[int], numbers: Sequence[int]
            ) -> None:
                trace.begin(groups)
                launch(groups, buffers, skips, numbers)
                stream.wait()
                counts["generated"].update(trace.counts())

            return counted

    stream = backend._stream
    modules, plan = TracedModules(stream), groups_plan(stream.device)
    run = TracedLauncher(stream, modules, plan)
    run.generated = Eager(TracedEngine(stream, modules, plan))
    launchers = mock.patch.dict(backend._launchers, {"groups": run})
    with launchers, backend.forcing("groups"), xs.default_device("xpu"):
        yield counts


def measure(points: np.ndarray, counts: Counts) -> Measures:
    """Within `traced`, voxelise a scan, convolve it and use it as a matrix."""
    counts.clear()
    cloud = xs.asarray(points, dtype=xs.float32)
    x = xs.nn.voxelize(cloud, cloud, voxel_size=_VOXEL_SIZE)
    useful = {}
    for inputs, outputs, stride in _LAYERS:
        book = xs.nn.build_rulebook(x, 3, stride=stride, padding=1, submanifold=stride == 1)
        pairs, sites = book._pairs, book._outputs.nnz
        useful[inputs, outputs, stride] = useful_shares(
            pairs, x.nnz, sites, inputs, outputs, counts
        )
    pairs = xs.nn.build_rulebook(x, 3, padding=1, submanifold=True)._pairs
    ones = xs.ones(pairs.starts[-1], dtype=xs.float32)
    neighbours = xs.to_csr(xs.coo(xs.stack(pairs[:2]), ones, (x.nnz, x.nnz)))
    (neighbours + neighbours.mT * 2) @ ones[: x.nnz]
    ones[pairs.sources < pairs.targets]
    xs.asarray(xs.astype(pairs.sources, xs.int64), copy=True)
    return Measures(Counts(Counter, counts), useful)


def useful_shares(
    pairs: Pairs[xs.Array], sources: int, targets: int, inputs: int, outputs: int, counts: Counts
) -> tuple[float, ...]:
    """Run a layer and both its gradients, and divide the multiply-adds needed by those issued."""

    def ones(*shape: int) -> xs.Array:
        return xs.ones(shape, dtype=xs.float32)

    def issued() -> int:
        return sum(each["multiply-adds"] for each in counts.values())

    taps, x, y = len(pairs.starts) - 1, ones(sources, inputs), ones(targets, outputs)
    totals = [issued()]
    gather_multiply_add(x, ones(taps, inputs, outputs), None, pairs, targets)
    totals.append(issued())
    gather_multiply_add(y, ones(taps, outputs, inputs), None, swapped(pairs), sources)
    totals.append(issued())
    weight_gradient(x, y, False, pairs, 1)
    return tuple((pairs.starts[-1] * inputs * outputs / np.diff([*totals, issued()])).tolist())


def measure_scans(folder: Path) -> dict[str, Measures]:
    """Measure each scan, which may be anywhere under a folder."""
    found = {}
    with traced() as counts:
        for scan, (name, columns) in SCANS.items():
            path = next(folder.rglob(name), None) or sys.exit(f"there is no {name} in {folder}")
            found[scan] = measure(xs.io.read_points(path, columns=columns)[0], counts)
    return found


def faults(scans: dict[str, Measures]) -> Iterator[str]:
    """Say which budgets do not hold."""
    for scan, (counts, useful) in scans.items():
        for (inputs, outputs, _), shares in useful.items():
            if inputs % 16 == outputs % 16 == 0 and min(shares) < _MIN_USEFUL_SHARE:
                yield f"{inputs} to {outputs} channels on {scan} are {min(shares):.0%} useful"
        for module, most in _MOST_LINES.items():
            if (lines := counts[module]["load lines"] / counts[module]["loads"]) > most:
                yield f"a load of {module} on {scan} touches {lines:.1f} lines, more than {most}"


def tables(scans: dict[str, Measures]) -> str:
    """Lay the measures out in Markdown."""

    def lines(counts: Counter[str]) -> str:
        kinds = (kind for kind in ("load", "store") if counts[f"{kind}s"])
        return " / ".join(f"{counts[f'{kind} lines'] / counts[f'{kind}s']:.1f}" for kind in kinds)

    shares = [["Layer", *scans]]
    for layer in _LAYERS:
        label = "{} to {} channels, stride {}".format(*layer)
        cells = (" / ".join(f"{n:.0%}" for n in each.useful[layer]) for each in scans.values())
        shares.append([label, *cells])
    touched = [["Module", *scans]]
    for module in sorted(next(iter(scans.values())).counts):
        if module.startswith(_LISTED):
            label = f"`{module.removesuffix('_groups')}`"
            touched.append([label, *(lines(each.counts[module]) for each in scans.values())])
    return (
        "Multiply-adds that are for real pairs and channels, in the layer / its input gradient / "
        f"its weight gradient:\n\n{markdown(shares)}\n"
        f"Cache lines touched by a sub-group's load / store:\n\n{markdown(touched)}"
    )
