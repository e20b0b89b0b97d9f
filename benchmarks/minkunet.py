"""MinkUNet34C (Choy et al., 2019) on scans, by MinkowskiEngine and by what stands in for it."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace

import numpy as np

import xsparse as xs

from .data import Data
from .workload import PeerObject, Workload

_STEM = 32
# For each level: the channels on the way down, the blocks there, and the channels on the way up.
_LEVELS = (32, 2, 96), (64, 3, 96), (128, 4, 128), (256, 6, 256)


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the rows. Each pass makes its own tensor, and so its own kernel maps."""
    for kind, size in (("room", 0.2), ("room", 0.06), ("outdoor", 0.1)):
        make = functools.partial(_inputs, data, size, kind)
        source = f"{data.source(kind)} at {size * 100:.0f} cm"
        for name, job in (("forward", _forward), ("training step", _training_step)):
            calls = dict.fromkeys(("xsparse", "MinkowskiEngine"), job)
            yield Workload(f"MinkUNet34C, {name}, {source}", make, calls, 3)


def _inputs(data: Data, size: float, kind: str) -> tuple[object, ...]:
    """Return rows in no order about the origin, and a place for each contender's network."""
    voxels = data.voxels(kind, 4, size)
    order = np.random.default_rng(0).permutation(len(voxels.features))
    sites = voxels.indices.T - np.array(voxels.grid) // 2
    return voxels.features[order], sites[order].astype(np.int32), {}


class _Network:
    """One contender's layers, for 4 channels and 20 classes."""

    def __init__(self, engine: PeerObject, block: PeerObject) -> None:
        self.torch = torch = importlib.import_module("torch")
        self.engine, self.block = engine, block
        torch.manual_seed(0)
        conv, back = engine.MinkowskiConvolution, engine.MinkowskiConvolutionTranspose
        self.stem, self.downs, self.ups, self.joins = self._unit(conv, 4, _STEM, 5, 1), [], [], []
        widths = [_STEM]
        for width, blocks, _ in _LEVELS:
            halve = self._unit(conv, widths[-1], widths[-1], 2, 2)
            self.downs.append(halve + self._blocks(widths[-1], width, blocks))
            widths.append(width)
        inputs = widths.pop()
        for _, _, width in reversed(_LEVELS):
            self.ups.append(self._unit(back, inputs, width, 2, 2))
            self.joins.append(self._blocks(width + widths.pop(), width, 2))
            inputs = width
        self.head = conv(inputs, 20, 1, bias=True, dimension=3)
        self.model = torch.nn.ModuleList(
            [self.stem, *self.downs, *self.ups, *self.joins, self.head]
        )
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)

    def __call__(self, features: PeerObject, sites: PeerObject) -> PeerObject:
        skips = [self.stem(self.engine.SparseTensor(features, sites))]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up, join in zip(self.ups, self.joins, strict=True):
            x = join(self.engine.cat(up(x), skips.pop()))
        return self.head(x).F

    def _unit(self, kind: PeerObject, inputs: int, outputs: int, *window: int) -> PeerObject:
        norm, relu = self.engine.MinkowskiBatchNorm(outputs), self.engine.MinkowskiReLU(True)
        return self.torch.nn.Sequential(kind(inputs, outputs, *window, dimension=3), norm, relu)

    def _blocks(self, inputs: int, outputs: int, count: int) -> PeerObject:
        conv = self.engine.MinkowskiConvolution
        shortcut = None if inputs == outputs else self._unit(conv, inputs, outputs, 1)[:2]
        first = self.block(inputs, outputs, downsample=shortcut, dimension=3)
        rest = (self.block(outputs, outputs, dimension=3) for _ in range(count - 1))
        return self.torch.nn.Sequential(first, *rest)


def _run(
    is_training: bool,
    library: ModuleType,
    features: PeerObject,
    sites: PeerObject,
    kept: dict[object, _Network],
) -> tuple[_Network, PeerObject]:
    key = library, str(features.device)
    if key not in kept:
        kept[key] = _Network(*_names(library))
    network, device = kept[key], features.device if library is xs else "cpu"
    if library is xs:
        features, sites = xs.to_torch(features), xs.to_torch(sites)
    network.model.train(is_training)
    with xs.default_device(device), network.torch.set_grad_enabled(is_training):
        return network, network(features, sites)


def _names(library: ModuleType) -> tuple[object, object]:
    """Return the package and its residual block. Ours stay unpublished, beside the real ones."""
    blocks = "MinkowskiEngine.modules.resnet_block"
    if library is not xs:
        return library, importlib.import_module(blocks).BasicBlock
    ours = importlib.import_module("xsparse.torch.stand_ins.minkowski.names").MODULES
    return SimpleNamespace(**ours["MinkowskiEngine"]), ours[blocks]["BasicBlock"]


def _forward(*inputs: PeerObject) -> object:
    return _run(False, *inputs)[1].numpy()


def _training_step(*inputs: PeerObject) -> object:
    network, scores = _run(True, *inputs)
    network.optimizer.zero_grad()
    loss = scores.square().mean()
    loss.backward()
    network.optimizer.step()
    return loss.detach().numpy()
