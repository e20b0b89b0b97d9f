"""Whole networks on whole scans: the 12-layer encoder of SECOND, and a residual U-Net."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np

import xsparse as xs
from array_api.extend import HostArray, Shape

from .data import Data, Voxels
from .workload import PeerObject, Workload

_Build = Callable[[ModuleType], PeerObject]


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the rows for whole networks. Each forward pass builds its own rulebooks."""
    outdoor = functools.partial(_inputs, data, "outdoor", 0.05, _encoder)
    yield from _rows("SECOND encoder", data.source("outdoor"), outdoor, 3, 2, None)
    for size in (0.2, 0.06):  # About 4,400 and 29,000 sites.
        room = functools.partial(_inputs, data, "room", size, _unet)
        source = f"{data.source('room')} at {size * 100:.0f} cm"
        forward, _, training = _rows("residual U-Net", source, room, 1.5, None, 1.5)
        yield from (forward, training)


def _rows(
    network: str, source: str, make: Callable[[], tuple[object, ...]], *targets: float | None
) -> Iterator[Workload]:
    jobs = {"forward": _forward, "backward": _backward, "training step": _training_step}
    for passes, ((name, job), target) in enumerate(zip(jobs.items(), targets, strict=True), 1):
        calls = dict.fromkeys(("xsparse", "spconv"), job)
        flops = functools.partial(_flops, passes)
        yield Workload(f"{network}, {name}, {source}", make, calls, target, flops)


def _encoder(library: ModuleType) -> PeerObject:
    return importlib.import_module("examples.second_encoder").build_encoder(library)


def _unet(library: ModuleType) -> PeerObject:
    return importlib.import_module("benchmarks.unet").build_unet(library)


def _inputs(data: Data, kind: str, size: float, build: _Build) -> tuple[object, ...]:
    """Return a network, its input, and a place for what each contender keeps between calls."""
    voxels = data.voxels(kind, 4, size)
    sites = voxels.indices.T.astype(np.int32, order="C")
    # The U-Net halves its grid four times, and a site in an odd last voxel would be dropped.
    grid = voxels.grid if build is _encoder else (1, *(extent + 16 for extent in voxels.grid[1:]))
    return build, voxels.features, sites, grid, {}


def _flops(
    passes: int, build: _Build, features: HostArray, sites: HostArray, grid: Shape, _: object
) -> float:
    """Count the convolutions' arithmetic, which is the same for each of their two gradients."""
    rows, indices = (xs.asarray(each, device="cpu") for each in (features, sites))
    network, products = _Network(xs, build, rows, indices, grid), []

    def count(layer: PeerObject, given: PeerObject, output: PeerObject) -> None:
        if layer.inverse:  # The U-Net's have kernel 2 and stride 2: one pair for each output.
            pairs = len(output.indices)
        else:
            window = {"stride": layer.stride, "padding": layer.padding, "submanifold": layer.subm}
            book = xs.nn.build_rulebook(given[0].to_coo(), layer.kernel_size, **window)
            pairs = int(xs.sum(book.counts))
        products.append(pairs * layer.in_channels * layer.out_channels)

    for layer in network.model.modules():
        if hasattr(layer, "subm"):
            layer.register_forward_hook(count)
    network.predict()
    return 2 * passes * sum(products)


class _Network:
    """One contender's model and input."""

    def __init__(
        self,
        library: ModuleType,
        build: _Build,
        features: PeerObject,
        sites: PeerObject,
        grid: Shape,
    ) -> None:
        self.torch = torch = importlib.import_module("torch")
        options = {}
        if library is xs:
            library, options = importlib.import_module("xsparse.torch"), {"device": features.device}
            features, sites = xs.to_torch(features), xs.to_torch(sites)
        else:
            # spconv's backward pass asks for a CUDA stream that it does not use on the CPU.
            library.ops.get_current_stream = lambda: 0
        # A copy of the indices each time, since xsparse would know them and reuse their rulebooks.
        self.input: Callable[[], PeerObject] = lambda: library.SparseConvTensor(
            features, sites.clone(), list(grid[1:]), grid[0], **options
        )
        self.model = build(library)
        self.model.load_state_dict(_weights(build))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)

    def predict(self) -> PeerObject:
        with self.torch.no_grad():
            return self.model.eval()(self.input())

    def loss(self) -> PeerObject:
        return self.model.train()(self.input()).features.square().mean()

    @functools.cached_property
    def kept_loss(self) -> PeerObject:
        return self.loss()


@functools.cache
def _weights(build: _Build) -> object:
    importlib.import_module("torch").manual_seed(0)
    return build(importlib.import_module("xsparse.torch")).state_dict()


def _network(
    library: ModuleType,
    build: _Build,
    features: PeerObject,
    sites: PeerObject,
    grid: Shape,
    kept: dict[object, _Network],
) -> _Network:
    key = library, str(features.device)
    if key not in kept:
        kept[key] = _Network(library, build, features, sites, grid)
    return kept[key]


def _forward(*inputs: PeerObject) -> Voxels:
    y = _network(*inputs).predict()
    return Voxels(y.indices.numpy().T, y.features.numpy(), ())


def _backward(*inputs: PeerObject) -> object:
    """The forward pass runs once, before the timing."""
    network = _network(*inputs)
    parameters = list(network.model.parameters())
    gradients = network.torch.autograd.grad(network.kept_loss, parameters, retain_graph=True)
    # Only the last block's can be compared. Before it, each ReLU whose input rounds to the other
    # side of zero changes them by more than the tolerance.
    return np.concat([gradient.numpy().ravel() for gradient in gradients[-3:]])


def _training_step(*inputs: PeerObject) -> object:
    network = _network(*inputs)
    network.optimizer.zero_grad()
    loss = network.loss()
    loss.backward()
    network.optimizer.step()
    return loss.detach().numpy()
