"""The 12-layer encoder of SECOND on a whole scan: forward, backward, and a step of training."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from types import ModuleType

import numpy as np

import xsparse as xs
from array_api.extend import HostArray, Shape

from .data import Data, Voxels
from .workload import PeerObject, Workload


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the rows for a whole network. Each forward pass builds its own rulebooks."""
    for name, job, target, passes in (
        ("forward", _forward, 3, 1),
        ("backward", _backward, 1.5, 2),
        ("training step", _training_step, None, 3),
    ):
        yield Workload(
            f"SECOND encoder, {name}, {data.source('outdoor')}",
            functools.partial(_inputs, data),
            dict.fromkeys(("xsparse", "spconv"), job),
            target,
            functools.partial(_flops, passes),
        )


def _inputs(data: Data) -> tuple[object, ...]:
    """Return features, sites, the grid, and a place for what each contender keeps between calls."""
    voxels = data.voxels("outdoor", 4)
    return voxels.features, voxels.indices.T.astype(np.int32, order="C"), voxels.grid, {}


def _flops(passes: int, features: HostArray, sites: HostArray, grid: Shape, _: object) -> float:
    """Count the convolutions' arithmetic, which is the same for each of their two gradients."""
    x, total = xs.coo(sites.T, features[:, :1], (*grid, 1), device="cpu"), 0
    for layer in importlib.import_module("examples.second_encoder").build_encoder().modules():
        if hasattr(layer, "subm"):
            size, window = layer.kernel_size, {"stride": layer.stride, "padding": layer.padding}
            book = xs.nn.build_rulebook(x, size, submanifold=layer.subm, **window)
            total += 2 * int(xs.sum(book.counts)) * layer.in_channels * layer.out_channels
            x = x if layer.subm else xs.nn.max_pool3d(x, size, **window)
    return passes * total


class _Network:
    """One contender's model and input."""

    def __init__(
        self, library: ModuleType, features: PeerObject, sites: PeerObject, grid: tuple[int, ...]
    ) -> None:
        self.torch = torch = importlib.import_module("torch")
        build = importlib.import_module("examples.second_encoder").build_encoder
        options = {}
        if library is xs:
            library, options = importlib.import_module("xsparse.torch"), {"device": features.device}
            features, sites = xs.to_torch(features), xs.to_torch(sites)
        else:
            # spconv's backward pass asks for a CUDA stream that it does not use on the CPU.
            library.ops.get_current_stream = lambda: 0
        self.input = functools.partial(
            library.SparseConvTensor, features, sites, list(grid[1:]), grid[0], **options
        )
        self.model = build(library)
        self.model.load_state_dict(_weights())
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)

    def loss(self) -> PeerObject:
        return self.model.train()(self.input()).features.square().mean()

    @functools.cached_property
    def kept_loss(self) -> PeerObject:
        return self.loss()


@functools.cache
def _weights() -> object:
    importlib.import_module("torch").manual_seed(0)
    return importlib.import_module("examples.second_encoder").build_encoder().state_dict()


def _network(
    library: ModuleType,
    features: PeerObject,
    sites: PeerObject,
    grid: Shape,
    kept: dict[object, _Network],
) -> _Network:
    key = library, str(features.device)
    if key not in kept:
        kept[key] = _Network(library, features, sites, grid)
    return kept[key]


def _forward(*inputs: PeerObject) -> Voxels:
    network = _network(*inputs)
    with network.torch.no_grad():
        y = network.model.eval()(network.input())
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
